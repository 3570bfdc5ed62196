"""Paginates by key, so that a write between pages makes no item repeat or vanish."""

import base64
from collections.abc import Callable, Iterable
from itertools import dropwhile
from typing import TypeVar

import pydantic_core

from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import errors, faults
from slotproof_env.families.workspace.api_call import ApiCall, fingerprint
from slotproof_env.families.workspace.arguments import ADDED, Paged, Synced

Item = TypeVar("Item")

# A page ends early once it is this large, which Google's API allows.
MAX_PAGE_BYTES = 200_000
_CHECK_LENGTH = 4
_NOT_THE_QUERY = frozenset({*Paged.model_fields, "fields", "hold_messages"})


def page(
    call: ApiCall,
    items: Iterable[Item],
    key: Callable[[Item], str],
    view: Callable[[Item], Reply],
    arguments: Paged,
    default_size: int = 100,
) -> Reply:
    """`items` come in the order of their keys, and a key holds nothing that the view hides."""
    if arguments.page_token:
        after = _read_token(arguments.page_token.partition(".")[0], arguments)
        items = dropwhile(lambda item: key(item) <= after, items)
    elif faults.is_page_empty(call, getattr(arguments, "calendar_id", None)):
        # Every key comes after the empty one.
        return {"items": [], "nextPageToken": _next_token(call, "", arguments)}
    shown: list[Reply] = []
    size, most = 0, arguments.max_results or default_size
    last: list[Item] = []
    for item in items:
        if len(shown) == most or size > MAX_PAGE_BYTES:
            return {"items": shown, "nextPageToken": _next_token(call, key(last[0]), arguments)}
        shown.append(view(item))
        size += len(pydantic_core.to_json(shown[-1]))
        last = [item]
    return {"items": shown}


def first_page_position(call: ApiCall, arguments: Paged) -> int:
    """The length of the log when the first page was read, which each page's token passes on."""
    if not arguments.page_token:
        return len(call.workspace.log)
    digits = arguments.page_token.partition(".")[2][:9]
    return min(int(digits), len(call.workspace.log)) if digits.isdecimal() else 0


def _next_token(call: ApiCall, key: str, arguments: Paged) -> str:
    position = first_page_position(call, arguments) if isinstance(arguments, Synced) else 0
    return _token(key, arguments) + (f".{position}" if position else "")


def _token(key: str, arguments: Paged) -> str:
    # Stored transcripts hold tokens, so a newer argument that is not given must not change one.
    fields = type(arguments).model_fields
    query = [
        value
        for name, value in arguments
        if name not in _NOT_THE_QUERY
        and value != ()
        and not (value is None and ADDED in fields[name].metadata)
    ]
    check = fingerprint(key, *query)[:_CHECK_LENGTH]
    return base64.urlsafe_b64encode(check + key.encode()).decode().rstrip("=")


def _read_token(token: str, arguments: Paged) -> str:
    try:
        key = base64.urlsafe_b64decode(token + "==")[_CHECK_LENGTH:].decode()
        if _token(key, arguments) == token:
            return key
    except ValueError:
        pass
    advice = "Send the last reply's nextPageToken with the same other arguments, or leave it out."
    raise errors.invalid("pageToken", "does not belong to this query", advice)
