"""Writes the log to standard error, one JSON object a line, with secrets redacted."""

import logging
import os
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import partialmethod

import pydantic_core

from slotproof._errors import invalid_field
from slotproof._text import quoted, suggest
from slotproof._transport.addresses import LOG_LEVEL_VARIABLE, is_local
from slotproof._transport.tokens import server_token
from slotproof_common.server.redaction import without_secrets

_LEVELS = ("debug", "info", "warning", "error")
_STANDARD_ERROR = 2


class _Log:
    """Writes nothing until `configure_logs` has been called."""

    service = ""
    levels: tuple[str, ...] = ()

    def write(
        self, level: str, event: str, exc_info: BaseException | None = None, **fields: object
    ) -> None:
        if level in self.levels:
            if exc_info:
                fields["exception"] = "".join(traceback.format_exception(exc_info)).rstrip()
            fields["event"] = event
            safe = {name: _redacted(value) for name, value in fields.items()}
            line = {"service": self.service, "level": level, **safe, "time": datetime.now(UTC)}
            _write_line(pydantic_core.to_json(line))

    info = partialmethod(write, "info")
    warning = partialmethod(write, "warning")
    error = partialmethod(write, "error")


log = _Log()


def configure_logs(service: str) -> None:
    level = os.environ.get(LOG_LEVEL_VARIABLE, "").lower() or "info"
    if level not in _LEVELS:
        advice = suggest(level, _LEVELS)
        raise invalid_field(LOG_LEVEL_VARIABLE, f"there is no level {quoted(level)}; {advice}")
    # Every line is searched for the token, so a bad one is refused before the first.
    server_token()
    log.service, log.levels = service, _LEVELS[_LEVELS.index(level) :]
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()])


def log_listening(address: str) -> None:
    """`address` has a scheme only if it has TLS."""
    log.info("listening", address=address)
    if "://" not in address and not is_local(address):
        risk = "tokens cross the network in the clear; give --tls-cert and --tls-key"
        log.warning("listening without TLS", address=address, risk=risk)


def _redacted(value: object) -> object:
    if isinstance(value, str):
        text = value if value.isascii() else value.encode(errors="backslashreplace").decode()
        return without_secrets(text)
    if value is None or isinstance(value, int | float):
        return value
    return _redacted(repr(value))


def _write_line(line: bytes) -> None:
    """A line that a full disk or a closed pipe cannot take is lost, and its call goes on."""
    rest = line + b"\n"
    with suppress(OSError):
        while rest:
            rest = rest[os.write(_STANDARD_ERROR, rest) :]


class _LibraryLogs(logging.Handler):
    """Puts what asyncio, gRPC, uvicorn and the rest report into our own log."""

    def emit(self, record: logging.LogRecord) -> None:
        level = "error" if record.levelno >= logging.ERROR else record.levelname.lower()
        log.write(level, self.format(record), logger=record.name)
