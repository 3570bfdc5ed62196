"""What an endpoint's failure means. Status codes alone do not say, so some wordings are known."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto


class Fault(Enum):
    UNREACHABLE = auto()  # No connection was made.
    BUSY = auto()  # It is overloaded or restarting, whatever was asked.
    DENIED = auto()  # The key, the account, the model's name or the URL is wrong.
    OVERFLOW = auto()  # The conversation does not fit the context.
    UNREADABLE = auto()  # It could not parse what the model wrote.
    # Each of the rest may be the endpoint's fault or the model's.
    REFUSED = auto()
    BROKEN = auto()
    SLOW = auto()


@dataclass
class RequestError(Exception):
    fault: Fault
    # Follows the words "the endpoint".
    problem: str
    status: int | None = None
    retry_after: float = 0.0
    timed_out: bool = False

    def __str__(self) -> str:
        return self.problem


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


_OVERFLOW = _any_of(
    "context_length_exceeded",  # OpenAI
    "exceeds the context window",
    "maximum context length",  # OpenAI and vLLM
    "longer than the maximum model length",  # vLLM
    "too long to fit into the model",
    "is too long and exceeds limit",
    "max_tokens must be at least 1, got -",
    "exceed_context_size_error",  # llama.cpp
    "exceeds the available context size",
    r"than the (model's|max) context (length|size)",  # SGLang and llama.cpp
    r"(prompt|input) is too long",  # Anthropic and Bedrock
    "exceed context limit",
    "exceeds the maximum number of tokens",  # Gemini
    "maximum prompt length",  # xAI
    "reduce the length of the messages",  # Groq
)
_UNREADABLE = _any_of(
    "failed to parse input at pos",  # llama.cpp
    "model produced (output that does not match|invalid content)",
    r"(failed to parse|error parsing|could not parse) (the )?(tool.call|model(.s)? output)",
    "tool_use_failed",  # Groq
    "HarmonyError",  # vLLM
    "while expecting start token",
)
_DENIED_STATUSES = (401, 402, 403, 404, 405, 407)
_SLOW_STATUSES = (408, 504, 524)


def fault_of(status: int, body: str) -> Fault:
    if status == 429:
        if "insufficient_quota" in body:
            return Fault.DENIED
        # More tokens than the account may use in a minute, so waiting cannot help.
        return Fault.OVERFLOW if "Request too large" in body else Fault.BUSY
    # This comes first because such an error quotes the model, which may have written anything.
    if _UNREADABLE.search(body):
        return Fault.UNREADABLE
    if status == 413 or _OVERFLOW.search(body):
        return Fault.OVERFLOW
    if status in _DENIED_STATUSES:
        return Fault.DENIED
    if status in _SLOW_STATUSES:
        return Fault.SLOW
    if status > 501 or status in (409, 425):
        return Fault.BUSY
    return Fault.REFUSED if 300 <= status < 500 or status == 501 else Fault.BROKEN


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks us to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0
