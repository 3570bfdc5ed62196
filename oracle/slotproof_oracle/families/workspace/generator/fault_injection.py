"""Draws the API faults of a task: token expiry, missing scopes and rate limits."""

from collections.abc import Sequence

from slotproof._families.workspace.script import RateLimit
from slotproof._families.workspace.world import Scope, Token
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.presets import WorkspaceConfig

_READING: tuple[Scope, ...] = ("calendar.readonly", "calendar.acls.readonly")
_WRITING: tuple[Scope, ...] = ("calendar.events", "calendar.acls", "calendar.calendars")
_SUBSCRIBING: Scope = "calendar.calendarlist"


def scope_for(action: str) -> Scope | None:
    if action == "answer":
        return None
    if action in ("share", "revoke"):
        return "calendar.acls"
    return "calendar.calendars" if action == "create_calendar" else "calendar.events"


def draw_missing_scope(config: WorkspaceConfig, rng: KeyedRng) -> Scope | None:
    """The scope that the token lacks. It is drawn with the world, before any request."""
    if not rng.chance("narrow", config.detour_probability):
        return None
    return rng.choice("missing", ("calendar.events", *_WRITING))


def draw_token(
    config: WorkspaceConfig, missing: Scope | None, allowed: Sequence[str], rng: KeyedRng
) -> Token:
    """`allowed` has the actions whose scopes the user will grant."""
    life = None
    if rng.chance("expires", config.token_expiry_probability):
        life = rng.integer("life", (1, 3 * config.chain_length_range[1]))
    if missing is None:
        return Token(expires_after_calls=life)
    # The user grants no more than the work needs, so a refused renewal gives no answer away.
    needed = missing in map(scope_for, allowed)
    return Token(
        scopes=(*_READING, *(scope for scope in _WRITING if scope != missing)),
        grantable_scopes=(_SUBSCRIBING, missing) if needed else (_SUBSCRIBING,),
        expires_after_calls=life,
    )


def draw_rate_limits(config: WorkspaceConfig, steps: int, rng: KeyedRng) -> tuple[RateLimit, ...]:
    if not rng.chance("limited", config.rate_limit_probability):
        return ()
    after, calls = rng.integer("after", (1, 3 * steps)), rng.integer("calls", (1, 2))
    return (RateLimit(after_calls=after, calls=calls),)
