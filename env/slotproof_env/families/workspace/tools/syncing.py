"""Gives a list its etag and sync token, and finds what has changed since such a token.

A token is a position in the episode's log, so the earlier state is rebuilt and never stored.
"""

from collections.abc import Callable, Iterable
from copy import copy

from pydantic.alias_generators import to_camel

from slotproof_common.workspace.state import Workspace
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import ApiCall, etag, fingerprint
from slotproof_env.families.workspace.arguments import Synced
from slotproof_env.families.workspace.tools.paging import first_page_position

_CHECK_LENGTH = 8


def with_etag(page: Reply) -> Reply:
    return {"etag": etag(*(item.get("etag", item["id"]) for item in page["items"]))} | page


def synced(call: ApiCall, arguments: Synced, resource: str, page: Reply) -> Reply:
    """The last page's token dates from the first, so a write between pages is not missed."""
    if "nextPageToken" not in page:
        page = page | {"nextSyncToken": _token(resource, first_page_position(call, arguments))}
    return with_etag(page)


def at_last_sync(
    call: ApiCall, arguments: Synced, resource: str, filters: Iterable[str] = ()
) -> ApiCall | None:
    """The call as it would have been when its sync token was given, if it has one."""
    if not (token := arguments.sync_token):
        return None
    for name in filters:
        if name in arguments.model_fields_set and getattr(arguments, name) != ():
            field = type(arguments).model_fields[name].alias or to_camel(name)
            raise errors.invalid(field, "cannot be sent with syncToken", "Leave it out.")
    for name in {"show_deleted", "show_hidden"} & arguments.model_fields_set:
        if not getattr(arguments, name):
            raise errors.invalid(to_camel(name), "cannot be false with syncToken", "Leave it out.")
    digits, log = token[_CHECK_LENGTH:][:9], call.workspace.log
    if not digits.isdecimal() or int(digits) > len(log) or token != _token(resource, int(digits)):
        raise errors.stale_sync_token()
    return at_position(call, int(digits))


def at_position(call: ApiCall, position: int) -> ApiCall:
    earlier, now = copy(call), call.workspace
    now.meter(position)
    earlier.workspace = Workspace(call.base, now.log[:position], meter=now.meter)
    return earlier


def changed(before: list[Reply], now: list[Reply], gone: Callable[[Reply], Reply]) -> list[Reply]:
    """The items that are new or differ, and what `gone` makes of each that has left the list."""
    etags, ids = {each["etag"] for each in before}, {each["id"] for each in now}
    left = [gone(each) for each in before if each["id"] not in ids]
    return [each for each in now if each["etag"] not in etags] + left


def _token(resource: str, position: int) -> str:
    return f"{fingerprint(resource, position).hex()[:_CHECK_LENGTH]}{position}"
