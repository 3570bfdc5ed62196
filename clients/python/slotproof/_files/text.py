"""Opening a user's text file, whatever saved it."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._text import printable

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip file or a workbook; save or unpack it as text",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as text",
    b"\x1f\x8b": "compressed; unpack it, or pipe it in with zcat and -",
    b"PAR1": "a Parquet file; export it as JSON Lines",
}


def display_name(path: str) -> str:
    return "standard input" if path == "-" else printable(path)


def file_error(path: str, problem: str, line: int | None = None) -> SlotproofError:
    place = display_name(path) + ("" if line is None else f", line {line}")
    return SlotproofError(StatusCode.INVALID_ARGUMENT, f"{place}: {problem}")


@contextmanager
def open_text(path: str) -> Iterator[TextIO]:
    """The file, or standard input for `-`, with every line ending read as a newline.

    A byte that is not UTF-8 is read as a lone surrogate, so that its line can be named.
    """
    with ExitStack() as stack:
        try:
            source = sys.stdin.fileno() if path == "-" else path
            binary = stack.enter_context(open(source, "rb", closefd=path != "-"))
            head = binary.peek(4)[:4]
        except OSError as error:
            raise file_error(path, f"cannot be read ({error.strerror}); check the path") from None
        for mark, what in _NOT_TEXT.items():
            if head.startswith(mark):
                raise file_error(path, f"is {what}")
        try:
            yield io.TextIOWrapper(binary, _encoding(head), errors="surrogateescape")
        except UnicodeError:
            raise file_error(path, "is cut short or damaged; save it again as UTF-8") from None


def is_utf8(text: str) -> bool:
    """Whether text from `open_text` was decoded without loss."""
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if head[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if head[:1] == b"\0" else "utf-8-sig"
