"""Checks the access token: its expiry, and the OAuth scopes that Google's API requires."""

from collections.abc import Collection
from typing import get_args

from slotproof._families.workspace.world import Scope
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import ApiCall

SCOPES: tuple[Scope, ...] = get_args(Scope)
_OWN_CALENDARS_ONLY = frozenset({"calendar.events.owned", "calendar.events.owned.readonly"})

# The first of each is the one that a tool's description names. "calendar" allows every call.
Needs = tuple[Scope, ...]
WRITE_EVENTS: Needs = ("calendar.events", "calendar.events.owned")
READ_EVENTS: Needs = (
    "calendar.events.readonly",
    "calendar.events.owned.readonly",
    "calendar.readonly",
    *WRITE_EVENTS,
)
WRITE_CALENDARS: Needs = ("calendar.calendars",)
READ_CALENDARS: Needs = ("calendar.calendars.readonly", "calendar.readonly", *WRITE_CALENDARS)
WRITE_LIST: Needs = ("calendar.calendarlist",)
READ_LIST: Needs = ("calendar.calendarlist.readonly", "calendar.readonly", *WRITE_LIST)
WRITE_ACL: Needs = ("calendar.acls",)
LIST_ACL: Needs = ("calendar.acls.readonly", *WRITE_ACL)
GET_ACL: Needs = (*LIST_ACL, "calendar.readonly")
FREE_BUSY: Needs = ("calendar.freebusy", "calendar.readonly")
SETTINGS: Needs = ("calendar.settings.readonly", "calendar.settings", "calendar.readonly")
COLORS: Needs = (*READ_LIST, "calendar.events.owned", "calendar.events.owned.readonly")
CHANNELS: Needs = (*READ_EVENTS, *LIST_ACL, *READ_LIST, *SETTINGS)
ANY_TOKEN: Needs = ()
# Neither reading nor subscribing needs one of these.
WRITE_SCOPES = frozenset({*WRITE_EVENTS, *WRITE_CALENDARS, *WRITE_ACL})


def covers(held: Collection[Scope], wanted: Scope) -> bool:
    """Whether the held scopes already allow everything that `wanted` does."""
    return (
        any(wanted == scope or wanted.startswith(f"{scope}.") for scope in held)
        or (
            "calendar.readonly" in held
            and wanted.endswith((".readonly", ".freebusy"))
            and wanted != "calendar.acls.readonly"
        )
        or ("calendar.events.readonly" in held and wanted == "calendar.events.owned.readonly")
    )


def held_scopes(call: ApiCall) -> tuple[Scope, ...]:
    return (*call.task.world.token.scopes, *call.state.progress.added_scopes)


def name_scopes(call: ApiCall, *needed: Scope) -> None:
    """Records that a reply has shown the token's scopes, and perhaps one that it lacks."""
    progress = call.state.progress
    named = (*progress.named_scopes, *held_scopes(call), *needed)
    progress.named_scopes = tuple(dict.fromkeys(named))


def check_token(call: ApiCall, needs: Needs) -> None:
    progress, life = call.state.progress, call.task.world.token.expires_after_calls
    if life is not None and not progress.renewed:
        if progress.token_calls >= life:
            advice = ["Call token_renew, and then repeat this call."]
            message = "The access token has expired."
            raise errors.forbidden("authError", message, advice, http_status=401)
        progress.token_calls += 1
    held = held_scopes(call)
    if not needs or "calendar" in held:
        return
    useful = set(needs).intersection(held)
    if useful - _OWN_CALENDARS_ONLY or (useful and needs is COLORS):
        return
    refusal = errors.forbidden(
        "insufficientPermissions",
        f"The token lacks the scope {needs[0]}, which this call needs.",
        [f'Call token_renew with {{"scopes": ["{needs[0]}"]}}. The user may or may not agree.'],
        required_scope=needs[0],
        granted_scopes=list(held),
    )
    if not useful:
        raise refusal
    call.error_unless_owner = refusal
