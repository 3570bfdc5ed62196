"""Defines the flags of `eval -m`. No message repeats the URL or the key, which may be secret."""

import argparse
import json
import math
import os
from typing import Any, get_args

import pydantic_core

from slotproof._errors import invalid_field
from slotproof._files.output import InputPath
from slotproof._files.text import file_error, is_utf8, open_text
from slotproof_cli.flags.common import number, seconds, whole_number
from slotproof_cli.output.terminal import note
from slotproof_eval.chat.agent import ModelAgent
from slotproof_eval.chat.endpoint import MAX_CONNECTIONS, Api

_KEY_VARIABLE, _URL_VARIABLE = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_TEMPERATURE = number(float, lambda value: 0 <= value < math.inf, "a number from 0, such as 0.7")
_FLAGS = (
    *("base_url", "api_key_var", "max_tokens", "temperature"),
    *("extra_body", "request_timeout", "max_retries"),
    *("api", "system_prompt", "system_prompt_file"),
)
_LABELS = {
    "model": "-m",
    "api": "--api",
    "base_url": "--base-url",
    "sampling": "--extra-body",
    "max_tokens": "--max-tokens",
    "request_timeout": "--request-timeout",
}


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("models (with -m)")
    add = group.add_argument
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
    add("--api", choices=get_args(Api), help="chat completions (the default), or the Responses API")
    prompt = group.add_mutually_exclusive_group()
    prompt.add_argument("--system-prompt", metavar="TEXT", help="a system message to send first")
    prompt.add_argument(
        "--system-prompt-file", type=InputPath, metavar="FILE", help="the same, from a text file"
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
        api=options.api or "chat",
        base_url=url,
        api_key=key,
        sampling=_sampling(options),
        system_prompt=_system_prompt(options),
        request_timeout=options.request_timeout,
        max_retries=options.max_retries,
        on_warning=lambda text: note(f"slotproof: {text}"),
        _labels=_LABELS | {"api_key": f"${variable}"},
    )


def _system_prompt(options: argparse.Namespace) -> str | None:
    text: str | None = options.system_prompt
    if (path := options.system_prompt_file) is not None:
        if path == options.tasks == "-":
            problem = "standard input already gives the tasks; name a file"
            raise invalid_field("--system-prompt-file", problem)
        with open_text(path) as file:
            text = file.read().strip()
        if not text or not is_utf8(text):
            raise file_error(path, "is empty or is not UTF-8; save the prompt as UTF-8 text")
    elif text is not None and not (text.strip() and is_utf8(text)):
        raise invalid_field("--system-prompt", "is empty or is not UTF-8; give the prompt's text")
    elif text and os.path.isfile(text):
        raise invalid_field("--system-prompt", "names a file; give it as --system-prompt-file")
    return text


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
