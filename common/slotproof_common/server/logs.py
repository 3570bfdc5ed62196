"""Writes the log to standard error, one JSON object a line, with secrets redacted."""

import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import pydantic_core
import structlog

from slotproof._errors import invalid_field
from slotproof._text import quoted, suggest
from slotproof._transport.addresses import LOG_LEVEL_VARIABLE, is_local
from slotproof._transport.tokens import server_token
from slotproof_common.server.redaction import without_secrets

_LEVELS = ("debug", "info", "warning", "error")
_STANDARD_ERROR = 2

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def configure_logs(service: str) -> None:
    level = os.environ.get(LOG_LEVEL_VARIABLE, "").lower() or "info"
    if level not in _LEVELS:
        advice = suggest(level, _LEVELS)
        raise invalid_field(LOG_LEVEL_VARIABLE, f"there is no level {quoted(level)}; {advice}")
    # Every line is searched for the token, so a bad one is refused before the first.
    server_token()
    _WRITER.service = service if level in ("debug", "info") else None

    def render(_: Any, method: str, event: structlog.typing.EventDict) -> bytes:
        fields = {name: _redacted(value) for name, value in event.items()}
        return pydantic_core.to_json({"service": service, "level": method, **fields})

    structlog.configure(
        processors=[
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda: _WRITER,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()])


def log_listening(address: str) -> None:
    """`address` has a scheme only if it has TLS."""
    log.info("listening", address=address)
    if "://" not in address and not is_local(address):
        risk = "tokens cross the network in the clear; give --tls-cert and --tls-key"
        log.warning("listening without TLS", address=address, risk=risk)


def log_success(method: str, request_id: str, seconds: float) -> None:
    """The usual "rpc" line. Through structlog, it would be a tenth of the cost of a check."""
    if _WRITER.service:
        line = {
            "service": _WRITER.service,
            "level": "info",
            "method": method,
            "request_id": _redacted(request_id),
            "code": "OK",
            "ms": round(1000 * seconds, 3),
            "event": "rpc",
            "time": datetime.now(UTC),
        }
        _WRITER.write(pydantic_core.to_json(line))


def _redacted(value: object) -> object:
    if isinstance(value, str):
        text = value if value.isascii() else value.encode(errors="backslashreplace").decode()
        return without_secrets(text)
    if value is None or isinstance(value, int | float):
        return value
    return _redacted(repr(value))


class _LineWriter:
    def __init__(self) -> None:
        # This is set only if lines of the level "info" are wanted.
        self.service: str | None = None

    def write(self, line: bytes) -> None:
        """A line that a full disk or a closed pipe cannot take is lost, and its call goes on."""
        rest = line + b"\n"
        with suppress(OSError):
            while rest:
                rest = rest[os.write(_STANDARD_ERROR, rest) :]

    debug = info = warning = error = write


_WRITER = _LineWriter()


class _LibraryLogs(logging.Handler):
    """Puts what asyncio, gRPC, uvicorn and the rest report into our own log."""

    def emit(self, record: logging.LogRecord) -> None:
        log.log(min(record.levelno, logging.ERROR), self.format(record), logger=record.name)
