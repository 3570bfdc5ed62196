"""Classifies an endpoint's failures by their status code and by providers' known wordings."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any


class ErrorKind(Enum):
    UNREACHABLE = auto()  # No connection was made.
    BUSY = auto()  # It is overloaded or restarting, whatever was asked.
    THROTTLED = auto()  # It is rate-limiting or paused, which may last for minutes.
    NO_QUOTA = auto()  # The account's credit or quota is used up, so waiting cannot help.
    DENIED = auto()  # The key, the model's name or the URL is wrong.
    OVERFLOW = auto()  # The conversation does not fit the context.
    UNREADABLE = auto()  # It could not parse what the model wrote.
    # Each of the rest may be the endpoint's fault or the model's.
    REFUSED = auto()
    BROKEN = auto()
    SLOW = auto()


@dataclass
class RequestError(Exception):
    kind: ErrorKind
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
    "context (length|window)",  # OpenAI, vLLM, SGLang and Ollama
    "longer than the maximum model length",  # vLLM
    "too long to fit into the model",
    "is too long and exceeds limit",
    "max_tokens must be at least 1, got -",
    "exceed_context_size_error",  # llama.cpp
    "exceeds the available context size",
    "than the max context size",
    "exceeds the maximum allowed length",  # SGLang
    "`max_new_tokens` must be <=",  # TGI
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
    "tool_use_failed|output_parse_failed",  # Groq
    "HarmonyError",  # vLLM
    "while expecting start token",
)
_NO_CREDIT = _any_of(
    "insufficient.(quota|balance|credit|funds)",  # OpenAI, DeepSeek and others
    "exceeded_current_quota",  # Moonshot
    "credit balance is too low",  # Anthropic
    "spending limit",
)
# Gemini words a limit for each minute as an exceeded quota too, so that phrase tells nothing.
_LASTING_LIMIT = _any_of(r"limit: 0\b", "per.?(day|month)", "(daily|monthly) (quota|limit)")
_DENIED_STATUSES = (401, 403, 404, 405, 407)
_SLOW_STATUSES = (408, 504, 524)
# The finish reasons of SGLang, vLLM and DeepSeek when they stop a response themselves.
_INTERRUPTED = _any_of("abort", "cancel", "interrupt", "insufficient_system_resource")
_LENGTH_REASONS = ("length", "max_tokens", "model_length", "model_context_window_exceeded")


def classify_status(status: int, body: str, retry_after: float = 0.0) -> ErrorKind:
    if status == 402:
        return ErrorKind.NO_QUOTA
    if status == 429:
        # More tokens than the account may use in a minute, so waiting cannot help.
        if "Request too large" in body:
            return ErrorKind.OVERFLOW
        is_lasting = _NO_CREDIT.search(body) or (not retry_after and _LASTING_LIMIT.search(body))
        return ErrorKind.NO_QUOTA if is_lasting else ErrorKind.THROTTLED
    # This comes first because such an error quotes the model, which may have written anything.
    if _UNREADABLE.search(body):
        return ErrorKind.UNREADABLE
    if status == 413 or _OVERFLOW.search(body):
        return ErrorKind.OVERFLOW
    # The Responses API says this of reasoning that it did not store, which can be left out.
    if status == 404 and "Item with id" in body:
        return ErrorKind.REFUSED
    # Such a body may quote the model, so it counts only once a control request confirms it.
    if status in _DENIED_STATUSES or (status == 400 and _NO_CREDIT.search(body)):
        return ErrorKind.DENIED
    if status in _SLOW_STATUSES:
        return ErrorKind.SLOW
    if status > 501 or status in (409, 425):
        return ErrorKind.BUSY
    return ErrorKind.REFUSED if 300 <= status < 500 or status == 501 else ErrorKind.BROKEN


def classify_choice(choice: Mapping[str, Any]) -> ErrorKind | None:
    """Returns what is wrong with a response that came with the status 200, if anything is."""
    reason = str(choice.get("finish_reason")).lower()
    # Gemini's reason for a call that it could not parse, which OpenRouter passes on as an error.
    if "malformed_function_call" in f"{reason} {choice.get('native_finish_reason')}".lower():
        return ErrorKind.UNREADABLE
    if _INTERRUPTED.search(reason):
        return ErrorKind.THROTTLED
    return ErrorKind.BROKEN if "error" in reason else None


def is_truncated(finish_reason: object) -> bool:
    """Returns whether the response was cut off at the token limit or the end of the context."""
    return str(finish_reason).lower() in _LENGTH_REASONS


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that a response asks us to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0
