"""Sends one request to an OpenAI-compatible endpoint. Only this module imports `openai`."""

import asyncio
import base64
import json
import re
import ssl
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from slotproof._errors import invalid_field
from slotproof._text import printable
from slotproof._transport.addresses import is_local
from slotproof_eval.chat import responses
from slotproof_eval.chat.errors import (
    ErrorKind,
    RequestError,
    classify_choice,
    classify_status,
    retry_after,
)
from slotproof_eval.chat.messages import Message

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Api = Literal["chat", "responses"]

_PATHS = {"chat": "/chat/completions", "responses": "/responses"}
_CONNECT_SECONDS = 5
_MAX_DETAIL_LENGTH = 400
_MIN_SECRET_LENGTH = 4
# The size of the official client's pool. A request that queued for it would seem to be slow.
MAX_CONNECTIONS = 1_000


class Completion(NamedTuple):
    message: Message
    usage: object
    finish_reason: object


class Endpoint:
    """No error that it raises holds the key, or the URL's user, password or query."""

    def __init__(self, url: SplitResult, key: str | None, api: Api) -> None:
        # This import takes half a second, which only a run with a model should pay.
        import openai

        self.api = api
        # The lowest limit on a response that the API takes.
        self.least_tokens = responses.LEAST_TOKENS if api == "responses" else 1
        self._encrypts_reasoning = True
        host = url.netloc.rpartition("@")[2]
        self.url = f"{url.scheme}://{host}{url.path.removesuffix(_PATHS[api])}"
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        secrets = [key, *query.values(), *re.findall("=([^&]+)", url.query)]
        headers = {}
        if url.username or url.password:
            login = [unquote(part or "") for part in (url.username, url.password)]
            basic = base64.b64encode(":".join(login).encode()).decode()
            headers["Authorization"] = f"Basic {basic}"
            secrets += [basic, url.username, url.password, *login]
        long_enough = {secret for secret in secrets if secret and len(secret) >= _MIN_SECRET_LENGTH}
        self._secrets = sorted(long_enough, key=len, reverse=True)
        self._connections = asyncio.Semaphore(MAX_CONNECTIONS)
        is_here = is_local(f"{url.hostname}:0")
        # Loading the trusted certificates is slow, and under verifiers each rollout gets here.
        is_plain = is_here and url.scheme == "http"
        self._new_client: Callable[[], AsyncOpenAI] = lambda: openai.AsyncOpenAI(
            base_url=self.url,
            # The client demands a key, even for an endpoint that does not.
            api_key=key or "none",
            default_headers=headers,
            default_query=query,
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(
                # A proxy has no business with this machine's own ports.
                mounts={f"all://{host}": None} if is_here else None,
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,
            ),
        )
        self._client = self._new_client()

    @cached_property
    def _client(self) -> "AsyncOpenAI":
        return self._new_client()

    async def close(self) -> None:
        """Drops all that is bound to this event loop. A later request connects again."""
        self._connections = asyncio.Semaphore(MAX_CONNECTIONS)
        if client := vars(self).pop("_client", None):
            await client.close()

    async def complete(
        self, request: Mapping[str, Any], sampling: Mapping[str, Any], seconds: float
    ) -> Completion:
        """`request` is that of a chat completion, whichever API the endpoint speaks."""
        if self.api == "chat":
            create = self._client.chat.completions.with_raw_response.create
            return await self._post(create, request, sampling, seconds)
        fields, extra = responses.request_of(request), responses.sampling_of(sampling)
        respond = self._client.responses.with_raw_response.create
        if self._encrypts_reasoning:
            try:
                include = {"include": ["reasoning.encrypted_content"]}
                return await self._post(respond, fields | include, extra, seconds)
            except RequestError as error:
                # A model that does not reason may refuse to be asked for its reasoning.
                if "Encrypted content is not supported" not in error.problem:
                    raise
        completion = await self._post(respond, fields, extra, seconds)
        self._encrypts_reasoning = False
        return completion

    async def _post(
        self,
        create: Callable[..., Awaitable[Any]],
        request: Mapping[str, Any],
        sampling: Mapping[str, Any],
        seconds: float,
    ) -> Completion:
        """The raw body is read here, since the client's own types assume a faultless endpoint."""
        import openai

        try:
            # The client's time-out is for each read, so a trickle of bytes would defeat it.
            async with self._connections, asyncio.timeout(seconds):
                response = (await create(**request, extra_body=dict(sampling))).http_response
        except TimeoutError:
            problem = f"gave no answer in {seconds:g} seconds"
            raise RequestError(ErrorKind.SLOW, problem, timed_out=True) from None
        except openai.APIStatusError as error:
            raise self._error(
                error.status_code, error.response.text, error.response.headers
            ) from None
        except openai.APIConnectionError as error:
            # By name, because the client's HTTP library differs between its versions.
            cause = type(error.__cause__).__name__
            detail = self._redacted(str(error.__cause__ or "") or cause)
            if cause in ("ConnectError", "ConnectTimeout", "ProxyError", "TooManyRedirects"):
                problem, timed_out = f"cannot be reached ({detail})", cause == "ConnectTimeout"
                raise RequestError(ErrorKind.UNREACHABLE, problem, timed_out=timed_out) from None
            raise RequestError(ErrorKind.BUSY, f"dropped the connection ({detail})") from None
        return self._completion(response)

    def _completion(self, response: Any) -> Completion:
        body = _json_object(response.text)
        if self.api == "responses":
            body = responses.as_chat_completion(body)
        choices = body.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices else None
        choice = choice if isinstance(choice, dict) else {}
        # A gateway that has already sent its 200 puts the real status in the body.
        if error := body.get("error") or choice.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else 500
            # A failed response repeats what the model wrote, which must not decide the blame.
            text = json.dumps(body) if self.api == "responses" else response.text
            raise self._error(status, text, response.headers)
        reason = choice.get("finish_reason")
        if kind := classify_choice(choice):
            problem = f"broke off a response (finish_reason {self._redacted(str(reason))})"
            raise RequestError(kind, problem)
        if "message" in choice:
            message = choice["message"] if isinstance(choice["message"], dict) else {}
            return Completion(message, body.get("usage"), reason)
        # Something that does not even look like a completion may come from a wrong URL.
        is_api = "choices" in body or "json" in response.headers.get("content-type", "")
        wanted = "chat completion" if self.api == "chat" else "response"
        detail = f"sent no {wanted}: {self._redacted(_error_message(response.text))}"
        raise RequestError(ErrorKind.BROKEN, detail, None if is_api else response.status_code)

    def _error(self, status: int, text: str, headers: Mapping[str, str]) -> RequestError:
        # Endpoints quote a part of a wrong key, which no search for the whole would find.
        detail = "" if status == 401 else self._redacted(_error_message(text))
        wait = retry_after(headers)
        return RequestError(
            classify_status(status, text, wait),
            f"answered {status}: {detail}" if detail else f"answered {status}",
            status,
            wait,
        )

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return printable(" ".join(text.split())[:_MAX_DETAIL_LENGTH])


def checked_url(text: str, field: str) -> SplitResult:
    """The error does not repeat the URL, which may be secret."""
    try:
        url = urlsplit(text)
        has_host = re.fullmatch(r"[\w.:-]+", url.hostname or "") and url.port != 0
        # An @ after the host means that an unescaped character cut the password short.
        is_whole = "@" not in url.fragment + url.query and not re.search(r"[^/]@", url.path)
        if url.scheme in ("http", "https") and has_host and is_whole and _is_plain(text):
            return url._replace(path=url.path.rstrip("/"))
    except ValueError:
        pass
    example = "such as http://localhost:8000/v1 or https://api.openai.com/v1"
    problem = f"must be a URL {example}, with any special characters percent-encoded"
    raise invalid_field(field, problem)


def checked_key(text: str, field: str) -> str | None:
    if not _is_plain(text):
        raise invalid_field(field, "must be ASCII, with no space; set it again")
    return text or None


def _is_plain(text: str) -> bool:
    return re.fullmatch("[!-~]*", text) is not None


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _error_message(text: str) -> str:
    """Returns the part of an error's body that is meant for a person."""
    if text.lstrip().startswith("<"):
        title = re.search(r"<title>([^<]*)</title>", text, re.IGNORECASE)
        return f"a web page ({title[1]})" if title else "a web page"
    body = _json_object(text)
    error = body.get("error") or body
    message = error.get("message") or error.get("detail") if isinstance(error, dict) else error
    return message if isinstance(message, str) else text
