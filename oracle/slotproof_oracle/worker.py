"""A worker process: runs one job at a time for the pool that started it."""

import os
import pickle
import socket
import struct
import sys
import traceback
from typing import BinaryIO, cast

from slotproof._service.parent import exit_with_parent
from slotproof._start import lasting_imports

# Each message is a pickle after its length. Both ends are ours, on a socket that has no name.
LENGTH = struct.Struct("!Q")
# In place of a length, says that the next message is a report from a job that is still running.
REPORT = LENGTH.pack(0)


def _work(pipe: BinaryIO) -> None:
    with lasting_imports():
        # The pool starts its first worker early, so these load while the service itself starts.
        import slotproof_oracle.jobs  # noqa: F401
        from slotproof._errors import SlotproofError

    def report(news: object) -> None:
        payload = pickle.dumps(news)
        pipe.write(REPORT + LENGTH.pack(len(payload)) + payload)
        pipe.flush()

    while header := pipe.read(LENGTH.size):
        function, arguments, reporting = pickle.loads(pipe.read(*LENGTH.unpack(header)))
        try:
            outcome = function(*arguments, report) if reporting else function(*arguments)
        except SlotproofError as error:
            outcome = error
        except Exception:
            outcome = RuntimeError(traceback.format_exc())
        payload = pickle.dumps(outcome)
        pipe.write(LENGTH.pack(len(payload)) + payload)
        pipe.flush()


if __name__ == "__main__":
    descriptor, parent_pid = map(int, sys.argv[1:])
    exit_with_parent(parent_pid)
    try:
        _work(cast(BinaryIO, socket.socket(fileno=descriptor).makefile("rwb")))
    except ConnectionError:
        os._exit(1)
