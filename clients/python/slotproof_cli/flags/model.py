"""Defines the flags of `eval -m`. No message repeats the URL or the key, which may be secret."""

import argparse
import json
import math
import os
from typing import Any

import pydantic_core

from slotproof._errors import invalid_field
from slotproof_cli.flags.common import number, seconds, whole_number
from slotproof_cli.output.terminal import note
from slotproof_eval.chat.agent import ModelAgent
from slotproof_eval.chat.endpoint import MAX_CONNECTIONS

_KEY_VARIABLE, _URL_VARIABLE = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_TEMPERATURE = number(float, lambda value: 0 <= value < math.inf, "a number from 0, such as 0.7")
_FLAGS = (
    *("base_url", "api_key_var", "max_tokens", "temperature"),
    *("extra_body", "request_timeout", "max_retries"),
)
_LABELS = {
    "model": "-m",
    "base_url": "--base-url",
    "sampling": "--extra-body",
    "max_tokens": "--max-tokens",
    "request_timeout": "--request-timeout",
}


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("models (with -m)").add_argument
    add(
        "--base-url",
        metavar="URL",
        help=f"the endpoint, such as http://localhost:8000/v1 (default: ${_URL_VARIABLE})",
    )
    add(
        "--api-key-var",
        metavar="NAME",
        help=f"the environment variable that holds the key (default: {_KEY_VARIABLE}, if set)",
    )
    add("--max-tokens", type=whole_number(1, 10**9), metavar="N", help="the longest response")
    add("--temperature", type=_TEMPERATURE, metavar="T", help="(default: the endpoint's)")
    add("--extra-body", metavar="JSON", help="more fields for each request, as in '{\"seed\": 1}'")
    add(
        "--request-timeout",
        type=seconds(86400),
        metavar="SECONDS",
        help="the longest wait for one response (default: 600)",
    )
    add(
        "--max-retries",
        type=whole_number(0, 100),
        metavar="N",
        help="after 429, 5xx or a lost connection (default: 7, and a 429 is retried for 5 minutes)",
    )


def read_model(options: argparse.Namespace) -> ModelAgent | None:
    if options.model is None:
        for name in _FLAGS:
            if getattr(options, name) is not None:
                flag = "--" + name.replace("_", "-")
                raise invalid_field(flag, "applies only to a model; name one with -m")
        return None

    if options.concurrency > MAX_CONNECTIONS:
        raise invalid_field("-c", f"must be at most {MAX_CONNECTIONS:,} for a model")
    url = os.environ.get(_URL_VARIABLE, "") if options.base_url is None else options.base_url
    if not url.strip():
        problem = "is needed with -m; give the endpoint's URL, such as http://localhost:8000/v1"
        raise invalid_field("--base-url", problem)
    variable = options.api_key_var or _KEY_VARIABLE
    key = os.environ.get(variable, "").strip()
    if options.api_key_var is not None and not key:
        problem = "names no variable that is set; give the variable's name, not the key itself"
        raise invalid_field("--api-key-var", problem)
    return ModelAgent(
        options.model,
        base_url=url,
        api_key=key,
        sampling=_sampling(options),
        request_timeout=options.request_timeout,
        max_retries=options.max_retries,
        on_warning=lambda text: note(f"slotproof: {text}"),
        _labels=_LABELS | {"api_key": f"${variable}"},
    )


def _sampling(options: argparse.Namespace) -> dict[str, Any]:
    advice = "write it like '{\"top_p\": 0.9}'"
    try:
        extra = pydantic_core.from_json((options.extra_body or "{}").encode(errors="replace"))
        json.dumps(extra, allow_nan=False)
    except ValueError as error:
        raise invalid_field("--extra-body", f"is not JSON ({error}); {advice}") from None
    if not isinstance(extra, dict):
        raise invalid_field("--extra-body", f"must be a JSON object; {advice}")
    flags = {"max_tokens": options.max_tokens, "temperature": options.temperature}
    return extra | {name: value for name, value in flags.items() if value is not None}
