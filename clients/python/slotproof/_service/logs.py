"""One JSON object a line, on standard error."""

import os
import sys
from typing import Any

import pydantic_core
import structlog

from slotproof._addresses import LOG_LEVEL_VARIABLE
from slotproof._errors import invalid_field
from slotproof._text import quoted, suggest

_LEVELS = ("debug", "info", "warning", "error")

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def configure_logs(service: str) -> None:
    level = os.environ.get(LOG_LEVEL_VARIABLE, "").lower() or "info"
    if level not in _LEVELS:
        advice = suggest(level, _LEVELS)
        raise invalid_field(LOG_LEVEL_VARIABLE, f"there is no level {quoted(level)}; {advice}")

    def render(_: Any, method: str, event: structlog.typing.EventDict) -> bytes:
        return pydantic_core.to_json({"service": service, "level": method, **event}, fallback=repr)

    structlog.configure(
        processors=[
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
