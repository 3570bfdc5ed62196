"""Reads the samples of an Inspect log, in either of its formats, as rows of transcripts."""

import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

from slotproof._files.json_records import MAX_RECORD_CHARACTERS, Record
from slotproof._files.text import file_error
from slotproof._nesting import loads
from slotproof._text import quoted

_CONVERT = "convert it with `inspect log convert --to json`"
_DAMAGE = (zlib.error, EOFError, OSError, ValueError, RuntimeError)


def is_archive(file: IO[bytes], path: str) -> bool:
    """A workbook is a ZIP archive too, so a log is told by its own name or its first member's."""
    head = file.peek(64)[:64] if isinstance(file, io.BufferedReader) else b""
    has_log_member = head[30:].startswith((b"_journal/", b"samples/", b"header.json"))
    return head.startswith(b"PK\x03\x04") and (has_log_member or path.endswith(".eval"))


def read_archive(file: IO[bytes], path: str) -> Iterator[Record]:
    """Reads a `.eval` log, which is a ZIP archive with a member for each sample and epoch."""
    # Inspect compresses with Zstandard. No other command should wait for it to load.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    if not file.seekable():
        raise file_error(path, "is an archive, which a pipe cannot give; name the file")
    try:
        with zipfile.ZipFile(file) as archive:
            # A sample that was run again has two members, and the later one counts.
            members = {m.filename: m for m in archive.infolist() if not m.is_dir()}
            samples = [m for name, m in members.items() if name.startswith("samples/")]
            if not samples:
                problem = "is an archive with no samples; give an Inspect log that has them"
                raise file_error(path, problem)
            for number, member in enumerate(samples, 1):
                name = quoted(member.filename, 120)
                if member.filename.count("/") > 1 and member.filename.endswith("/sample.json"):
                    raise file_error(path, f"keeps {name} in chunks; {_CONVERT}")
                if member.file_size > MAX_RECORD_CHARACTERS:
                    problem = f"has more than {MAX_RECORD_CHARACTERS:,} bytes in {name}"
                    raise file_error(path, f"{problem}; write its messages as JSON Lines")
                with archive.open(member) as sample:
                    text = sample.read(MAX_RECORD_CHARACTERS)
                yield Record(number, _row(loads(text)), "")
    except (zipfile.BadZipFile, ZstdError, *_DAMAGE):
        raise file_error(path, "is a damaged archive, or no Inspect log; save it again") from None


def with_samples(records: Iterable[Record], path: str) -> Iterator[Record]:
    """Puts its samples in the place of a `.json` log. A sample may also be a record of its own."""
    for record in records:
        match record.value:
            case {"task_id": _}:
                yield record
            case {"eval": dict(), "samples": [_, *_] as samples} if not record.problem:
                yield from (Record(n, _row(sample), "") for n, sample in enumerate(samples, 1))
            case {"eval": dict(), "plan": _} if not record.problem:
                raise file_error(path, "is a log with no samples; run it without --no-log-samples")
            case {"id": _, "epoch": _}:
                yield record._replace(value=_row(record.value))
            case _:
                yield record


def _row(sample: Any) -> Any:
    if not isinstance(sample, dict):
        return sample
    row = {"task_id": sample.get("id"), "messages": sample.get("messages")}
    match sample:
        # Slotproof's own tasks keep the episode's record, with the settings that it had.
        case {"store": {"SlotproofState:result": {"task_id": _} as played}}:
            row |= {k: played.get(k) for k in ("task_id", "version", "settings", "outcome")}
        case {"metadata": {"task_id": task_id}}:
            row["task_id"] = task_id
    return row | {"outcome": "failed"} if sample.get("error") else row
