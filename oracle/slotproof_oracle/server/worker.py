"""Runs a worker process, which takes one job at a time from the pool that started it."""

import os
import pickle
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from slotproof_common.processes import exit_with_parent, gc_frozen_imports

# Each message is a pickle after a header: its length, and whether it only reports a running job's
# progress. Both ends are ours, on a socket that has no name.
HEADER = struct.Struct("!Q?")


def framed(value: object, *, is_report: bool = False) -> bytes:
    payload = pickle.dumps(value)
    return HEADER.pack(len(payload), is_report) + payload


def _work(pipe: BinaryIO) -> None:
    with gc_frozen_imports():
        # The pool starts its first worker early, so these load while the service itself starts.
        import slotproof_oracle.server.jobs  # noqa: F401
        from slotproof._errors import SlotproofError
        from slotproof_oracle.server.supervision import RUNNER

    def send(value: object, *, is_report: bool = True) -> None:
        pipe.write(framed(value, is_report=is_report))
        pipe.flush()

    def outcome_of(function: Callable[..., object], *arguments: object) -> object:
        try:
            return function(*arguments)
        except SlotproofError as error:
            return error
        except MemoryError:
            # What is left of this process cannot be trusted, so it counts as a crash.
            os._exit(1)
        except Exception:
            return RuntimeError(traceback.format_exc())

    while header := pipe.read(HEADER.size):
        function, arguments, reporting = pickle.loads(pipe.read(HEADER.unpack(header)[0]))
        job = partial(outcome_of, function, *arguments, *([send] if reporting else []))
        send(RUNNER.run(job), is_report=False)


if __name__ == "__main__":
    descriptor, parent_pid = map(int, sys.argv[1:])
    exit_with_parent(parent_pid)
    with suppress(OSError):
        # When memory runs out, Linux should end a worker and not a service.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        _work(cast(BinaryIO, socket.socket(fileno=descriptor).makefile("rwb")))
    except ConnectionError:
        os._exit(1)
