"""Paginates by key, so that a write between pages makes no item repeat or vanish."""

import base64
from collections.abc import Callable, Iterable
from itertools import dropwhile
from typing import TypeVar

import pydantic_core

from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import errors, faults
from slotproof_env.families.workspace.api_call import ApiCall, fingerprint
from slotproof_env.families.workspace.arguments import Paged

Item = TypeVar("Item")

# A page ends early once it is this large, which Google's API allows.
MAX_PAGE_BYTES = 200_000
_CHECK_LENGTH = 4
_NOT_THE_QUERY = frozenset({*Paged.model_fields, "fields"})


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
        after = _read_token(arguments.page_token, arguments)
        items = dropwhile(lambda item: key(item) <= after, items)
    elif faults.is_page_empty(call, getattr(arguments, "calendar_id", None)):
        # Every key comes after the empty one.
        return {"items": [], "nextPageToken": _token("", arguments)}
    shown: list[Reply] = []
    size, most = 0, arguments.max_results or default_size
    last: list[Item] = []
    for item in items:
        if len(shown) == most or size > MAX_PAGE_BYTES:
            return {"items": shown, "nextPageToken": _token(key(last[0]), arguments)}
        shown.append(view(item))
        size += len(pydantic_core.to_json(shown[-1]))
        last = [item]
    return {"items": shown}


def _token(key: str, arguments: Paged) -> str:
    # Stored transcripts hold tokens, so a list of filters that is empty must not change one.
    query = [value for name, value in arguments if name not in _NOT_THE_QUERY and value != ()]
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
