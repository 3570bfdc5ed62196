"""The flags of `eval -m`. No message here repeats the URL or the key, which may be secret."""

import argparse
import json
import math
import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

import pydantic_core

from slotproof._cli.options import seconds, whole_number
from slotproof._cli.terminal import note
from slotproof._errors import invalid_field
from slotproof._text import quoted

if TYPE_CHECKING:
    from slotproof._agents.model import ModelAgent

_KEY_VARIABLE, _URL_VARIABLE = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_TIMEOUT_SECONDS, _RETRIES = 600.0, 7
# The size of the official client's pool. A request that queued for it would seem to be slow.
_MOST_AT_ONCE = 1_000
_FLAGS = (
    *("base_url", "api_key_var", "max_tokens", "temperature"),
    *("extra_body", "request_timeout", "max_retries"),
)
_OUR_FIELDS = ("model", "messages", "tools", "stream", "n")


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
    add("--temperature", type=_temperature, metavar="T", help="(default: the endpoint's)")
    add("--extra-body", metavar="JSON", help="more fields for each request, as in '{\"seed\": 1}'")
    add(
        "--request-timeout",
        type=seconds(86400),
        metavar="SECONDS",
        help=f"the longest wait for one response (default: {_TIMEOUT_SECONDS:g})",
    )
    add(
        "--max-retries",
        type=whole_number(0, 100),
        metavar="N",
        help=f"after 429, 5xx or a lost connection (default: {_RETRIES})",
    )


def read_model(options: argparse.Namespace) -> "ModelAgent | None":
    if options.model is None:
        for name in _FLAGS:
            if getattr(options, name) is not None:
                flag = "--" + name.replace("_", "-")
                raise invalid_field(flag, "applies only to a model; name one with -m")
        return None
    if not options.model.strip() or not options.model.isprintable():
        raise invalid_field("-m", f"must be a model's name, not {quoted(options.model)}")
    if options.concurrency > _MOST_AT_ONCE:
        raise invalid_field("-c", f"must be at most {_MOST_AT_ONCE:,} for a model")
    url, key, sampling = _url(options.base_url), _key(options.api_key_var), _sampling(options)

    from slotproof._agents.endpoint import Endpoint
    from slotproof._agents.exchange import ModelSettings
    from slotproof._agents.model import ModelAgent

    settings = ModelSettings(
        name=options.model,
        sampling=sampling,
        timeout_seconds=options.request_timeout or _TIMEOUT_SECONDS,
        max_retries=_RETRIES if options.max_retries is None else options.max_retries,
        key_variable=options.api_key_var or _KEY_VARIABLE,
    )
    return ModelAgent(Endpoint(url, key), settings, lambda text: note(f"slotproof: {text}"))


def _url(given: str | None) -> SplitResult:
    example = "such as http://localhost:8000/v1 or https://api.openai.com/v1"
    text = (os.environ.get(_URL_VARIABLE, "") if given is None else given).strip()
    if not text:
        raise invalid_field("--base-url", f"is needed with -m; give the endpoint's URL, {example}")
    try:
        url = urlsplit(text)
        has_host = re.fullmatch(r"[\w.:-]+", url.hostname or "") and url.port != 0
        # An @ after the host means that an unescaped character cut the password short.
        is_whole = "@" not in url.fragment + url.query and not re.search(r"[^/]@", url.path)
        if url.scheme in ("http", "https") and has_host and is_whole and _is_plain(text):
            return url._replace(path=url.path.rstrip("/").removesuffix("/chat/completions"))
    except ValueError:
        pass
    problem = f"must be a URL {example}, with any special characters percent-encoded"
    raise invalid_field("--base-url", problem)


def _key(variable: str | None) -> str | None:
    key = os.environ.get(variable or _KEY_VARIABLE, "").strip()
    if variable is not None and not key:
        problem = "names no variable that is set; give the variable's name, not the key itself"
        raise invalid_field("--api-key-var", problem)
    if not _is_plain(key):
        raise invalid_field(variable or _KEY_VARIABLE, "must be ASCII, with no space; set it again")
    return key or None


def _is_plain(text: str) -> bool:
    return re.fullmatch("[!-~]*", text) is not None


def _sampling(options: argparse.Namespace) -> dict[str, Any]:
    advice = "write it like '{\"top_p\": 0.9}'"
    try:
        extra = pydantic_core.from_json((options.extra_body or "{}").encode(errors="replace"))
        json.dumps(extra, allow_nan=False)
    except ValueError as error:
        raise invalid_field("--extra-body", f"is not JSON ({error}); {advice}") from None
    if not isinstance(extra, dict):
        raise invalid_field("--extra-body", f"must be a JSON object; {advice}")
    for name in _OUR_FIELDS:
        if name in extra:
            raise invalid_field("--extra-body", f"cannot set {quoted(name)}; leave it out")
    flags = {"max_tokens": options.max_tokens, "temperature": options.temperature}
    return extra | {name: value for name, value in flags.items() if value is not None}


def _temperature(text: str) -> float:
    try:
        if 0 <= (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number from 0, such as 0.7, not {quoted(text)}")
