"""The records of a JSON file, one at a time: lines, an array, or objects laid out over lines."""

import json
import re
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import chain
from typing import Any, NamedTuple, TextIO

from slotproof._files.text import is_utf8
from slotproof._nesting import TOO_DEEP, check_nesting
from slotproof._text import quoted

MAX_RECORD_CHARACTERS = 32 * 2**20
_CHUNK = 2**16
# Files that were joined end to end keep their byte order marks, and DOS ends a file with Ctrl-Z.
_BLANK = " \t\n\r\ufeff\x1a"
_GAP = re.compile(f"[{_BLANK}]*")
_FIRST_KEY = re.compile(r'\{\s*("\w+")\s*:')
_DEEPEST_INDENT = 8
_PUNCTUATION = re.compile(r"[\s,:]*")


class _RepeatedKeyError(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        seen: set[str] = set()
        key = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise _RepeatedKeyError(f"the key {quoted(key)} appears twice in one object; keep one")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
_LAX_DECODER = json.JSONDecoder()


class Record(NamedTuple):
    """A value and where it starts, or why it could not be read."""

    line: int
    value: Any
    text: str
    problem: str | None = None

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of the value at `path`, or of the deepest part of it that exists."""
        position = 0
        for part in path if "\n" in self.text.rstrip() else ():
            if (found := _member(self.text, position, part)) is None:
                break
            position = found
        return self.line + self.text.count("\n", 0, position)


def read_records(file: TextIO, head: str = "") -> Iterator[Record]:
    """`head` is what the caller has read already. Memory does not grow with the file."""
    head += file.read(_CHUNK)
    if not head.lstrip(_BLANK).startswith("["):
        head += file.readline(MAX_RECORD_CHARACTERS)
    if _one_record_a_line(head):
        rest = iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), "")
        return _lines(chain(head.removesuffix("\n").split("\n"), rest))
    return _Document(file, head).records()


def _one_record_a_line(head: str) -> bool:
    first, *others = [line for line in head.split("\n") if line.strip(_BLANK)][:3] or [""]
    first = first.strip(_BLANK)
    if first == "{" or (first.startswith("[") and not (first.endswith("]") and others)):
        return False
    return not others or _parse_line(1, first).problem is None or others[0].startswith("{")


def _lines(lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            yield _too_long(number)
            return
        if text := line.strip(_BLANK):
            yield _parse_line(number, text)


def _parse_line(number: int, text: str) -> Record:
    try:
        return _checked(Record(number, _DECODER.decode(text), text))
    except (ValueError, RecursionError) as error:
        return _broken(number, text, error)


def _checked(record: Record) -> Record:
    try:
        check_nesting(record.value, len(record.text))
    except RecursionError:
        return record._replace(problem=f"{TOO_DEEP}; simplify it")
    if is_utf8(record.text):
        return record
    lines = record.text.split("\n")
    line = record.line + next(n for n, text in enumerate(lines) if not is_utf8(text))
    return Record(line, record.value, record.text, "is not UTF-8; save the file as UTF-8")


def _broken(line: int, text: str, error: Exception) -> Record:
    if isinstance(error, json.JSONDecodeError):
        found = text[error.pos : error.pos + 12]
        where = f"at column {error.colno}, {quoted(found)}" if found else "where the text ends"
        problem = f"is not JSON ({error.msg.removesuffix(' at')} {where}); mend the syntax"
        return Record(line + error.lineno - 1, None, text, problem)
    if isinstance(error, _RepeatedKeyError):
        return Record(line, None, text, str(error))
    if isinstance(error, RecursionError):
        return Record(line, None, text, f"{TOO_DEEP}; simplify it")
    return Record(line, None, text, "holds a number of thousands of digits; shorten it")


def _too_long(line: int) -> Record:
    return Record(line, None, "", f"is longer than {MAX_RECORD_CHARACTERS:,} characters; split it")


class _Document:
    """Values that may span lines. Arrays at the top are opened, and their elements are records."""

    def __init__(self, file: TextIO, head: str) -> None:
        self._file = file
        self._buffer = head
        self._unread = StringIO()
        self._position = 0
        self._line = 1
        self._column = 0

    def records(self) -> Iterator[Record]:
        in_array = False
        while character := self._peek():
            if character in (",]" if in_array else "["):
                in_array = character != "]"
                self._advance(self._position + 1)
                continue
            record = self._value()
            if not record.problem or record.value is not None:
                yield record
                continue
            skipped, found_more = self._skip_to_next_record()
            after = f"goes on at line {self._line}" if found_more else "cannot go on after it"
            yield record._replace(text=skipped, problem=f"{record.problem}. Reading {after}")
            if not found_more:
                return
        if in_array:
            yield Record(self._line, None, "", "the file ends inside its array; it is cut short")

    def _skip_to_next_record(self) -> tuple[str, bool]:
        """The next is laid out like the broken one: as far indented, or with the same first key."""
        likenesses = []
        if self._column <= _DEEPEST_INDENT:
            likenesses.append(rf"\n[ \t,]{{0,{self._column}}}(?=\{{)")
        if first_key := _FIRST_KEY.match(self._buffer, self._position):
            likenesses.append(rf"[,}}]\s*(?=\{{\s*{first_key[1]}\s*:)")
        start = re.compile("|".join(likenesses) or "(?!)")
        while not (found := start.search(self._buffer, self._position + 1)):
            if len(self._buffer) - self._position > MAX_RECORD_CHARACTERS or not self._read_more():
                return self._buffer[self._position :], False
        skipped = self._buffer[self._position : found.end()]
        self._advance(found.end())
        return skipped, True

    def _peek(self) -> str:
        while True:
            self._advance(_GAP.match(self._buffer, self._position).end())  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def _value(self) -> Record:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except (ValueError, RecursionError) as error:
                if len(self._buffer) - self._position > MAX_RECORD_CHARACTERS:
                    return self._failure(error) if _is_settled(error) else _too_long(self._line)
                if _is_settled(error) or not self._read_more():
                    return self._failure(error)
            else:
                record = Record(self._line, value, self._buffer[self._position : end])
                self._advance(end)
                return _checked(record)

    def _failure(self, error: Exception) -> Record:
        if not isinstance(error, json.JSONDecodeError):
            return _broken(self._line, "", error)
        # The error counts its lines from the start of the buffer that it was met in.
        lines_before = self._buffer.count("\n", 0, self._position)
        return _broken(self._line - lines_before, error.doc, error)

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        newline = self._buffer.rfind("\n", self._position, position)
        self._column += position - self._position
        if newline >= 0:
            self._column = position - newline - 1
        self._position = position
        # Each fault costs a scan from the buffer's start, so a long record leaves none behind.
        if position > 2 * _CHUNK:
            self._unread = StringIO(self._buffer[position:] + self._unread.read())
            self._buffer, self._position = "", 0

    def _read_more(self) -> bool:
        wanted = max(_CHUNK, len(self._buffer) - self._position)
        more = self._unread.read(wanted) or self._file.read(wanted)
        if more:
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)


def _is_settled(error: Exception) -> bool:
    """Whether more text could not mend the error, as it can when a chunk ends within a token."""
    if not isinstance(error, json.JSONDecodeError):
        return True
    return len(error.doc) - error.pos > 20 and not error.msg.startswith("Unterminated string")


def _member(text: str, position: int, wanted: str | int) -> int | None:
    """Where a member of the object or array at `position` starts."""
    if text[position] not in "[{":
        return None
    is_object, index = text[position] == "{", 0
    position = _skip(text, position + 1)
    while text[position] not in "]}":
        key: str | int = index
        if is_object:
            key, position = _LAX_DECODER.raw_decode(text, position)
            position = _skip(text, position)
        if key == wanted:
            return position
        position, index = _skip(text, _LAX_DECODER.raw_decode(text, position)[1]), index + 1
    return None


def _skip(text: str, position: int) -> int:
    return _PUNCTUATION.match(text, position).end()  # type: ignore[union-attr]
