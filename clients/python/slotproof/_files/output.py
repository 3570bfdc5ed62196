"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from slotproof._files.text import file_error


@contextmanager
def whole_file(path: str | None) -> Iterator[IO[str]]:
    """The file appears when the block ends well. No path, or `-`, means standard output."""
    if path is None or path == "-":
        yield sys.stdout
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device cannot be replaced.
            with open(path, "w", encoding="utf-8", newline="") as stream:
                yield stream
            return
        target = os.path.realpath(path)
        # The draft has no name, so that even a killed process leaves nothing behind.
        with tempfile.TemporaryFile(
            "w+", encoding="utf-8", newline="", dir=os.path.dirname(target)
        ) as draft:
            yield draft
            _publish(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise file_error(path, f"cannot be written ({error.strerror}); check the path") from None


def _publish(draft: IO[str], target: str) -> None:
    named = os.path.join(os.path.dirname(target), f".slotproof-{secrets.token_hex(4)}")
    try:
        with open(named, "x", encoding="utf-8", newline="") as copy:
            draft.seek(0)
            shutil.copyfileobj(draft, copy)
            copy.flush()
            os.fsync(copy.fileno())
        if os.path.exists(target):
            shutil.copymode(target, named)
        os.replace(named, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(named)
