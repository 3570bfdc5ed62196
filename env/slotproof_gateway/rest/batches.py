"""Reads and writes Google's batches: `multipart/mixed`, with an HTTP message in each part.

The standard library's mail parser would follow nested parts to any depth, at the sender's will.
"""

import re
import secrets
from collections.abc import Iterable
from http import HTTPStatus
from itertools import islice, pairwise
from typing import NamedTuple

from slotproof_gateway.rest.replies import Reply, RequestError
from slotproof_gateway.rest.requests import Request

MAX_PARTS = 1_000
_MAX_HEADER_LINES = 50
_SHARED = ("authorization", "if-match", "slotproof-messages")
_MULTIPART = re.compile(
    r'multipart/mixed\s*;(?:[^;]*;){0,5}?\s*boundary=(?:"([ !#-~]{1,70})"|([!#-:<-~]{1,70}))',
    re.IGNORECASE | re.ASCII,
)
_EMPTY_LINE = re.compile(rb"^\r?\n", re.MULTILINE)
_FOLD = re.compile(rb"\r?\n(?=[ \t])")
_REQUEST_LINE = re.compile(r"([A-Z]{1,10}) (?:https?://[^/ ]*)?(/[^ ]*)(?: HTTP/[0-9.]+)?")


class Part(NamedTuple):
    content_id: str | None
    content: bytes


def split(batch: Request) -> list[Part]:
    """Refuses the whole of a batch that is cut short, so that none of it runs."""
    if (given := _MULTIPART.match(batch.headers.get("content-type", ""))) is None:
        raise RequestError(400, "A batch needs `Content-Type: multipart/mixed; boundary=...`.")
    boundary = re.escape((given[1] or given[2]).encode())
    delimiter = re.compile(rb"^--%b(--)?[ \t]*\r?$\n?" % boundary, re.MULTILINE)
    parts: list[Part] = []
    for opening, closing in islice(pairwise(delimiter.finditer(batch.body)), MAX_PARTS):
        if opening[1]:
            break
        head, content = _head_and_rest(batch.body[opening.end() : closing.start()])
        parts.append(Part(_headers(head).get("content-id"), content))
        if closing[1]:
            return parts
    message = f"A batch has 1 to {MAX_PARTS:,} parts, and ends with `--BOUNDARY--`."
    raise RequestError(400, message)


def request_in(part: Part, batch: Request) -> Request:
    """A part that does not say otherwise has the headers of its batch."""
    head, body = _head_and_rest(part.content.lstrip())
    first, _, rest = head.partition(b"\n")
    if (line := _REQUEST_LINE.fullmatch(first.decode(errors="replace").strip())) is None:
        raise RequestError(400, "A part must start like `GET /calendar/v3/colors HTTP/1.1`.")
    path, _, query = line[2].partition("?")
    shared = {name: batch.headers[name] for name in _SHARED if name in batch.headers}
    return Request(line[1], path, query, shared | _headers(rest), body)


def joined(answers: Iterable[tuple[Part, Reply]]) -> Reply:
    # It is random, so that no event's text can hold it.
    boundary = f"batch_{secrets.token_hex(16)}"
    pieces = []
    for part, reply in answers:
        lines = [f"--{boundary}", "Content-Type: application/http"]
        if part.content_id is not None:
            lines.append(f"Content-ID: <response-{part.content_id.strip('<>')}>")
        lines += ("", f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}")
        lines += (f"{name}: {value}" for name, value in reply.headers.items())
        lines += (f"Content-Length: {len(reply.body)}", "", "")
        pieces += ["\r\n".join(lines).encode(), reply.body, b"\r\n"]
    body = b"".join(pieces) + f"--{boundary}--\r\n".encode()
    return Reply(200, {"Content-Type": f"multipart/mixed; boundary={boundary}"}, body)


def _head_and_rest(message: bytes) -> tuple[bytes, bytes]:
    head, *rest = _EMPTY_LINE.split(message, maxsplit=1)
    return head, b"".join(rest)


def _headers(head: bytes) -> dict[str, str]:
    if head.count(b"\n") + head.count(b"\r") > 2 * _MAX_HEADER_LINES:
        raise RequestError(400, "A part of a batch has too many headers.")
    fields = (line.partition(b":") for line in _FOLD.sub(b"", head).splitlines())
    return {
        name.decode(errors="replace").strip().lower(): value.decode(errors="replace").strip()
        for name, _, value in fields
    }
