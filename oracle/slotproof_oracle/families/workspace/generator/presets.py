"""Defines the generator's settings, which docs/families/workspace-tasks.md explains."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from slotproof._families.workspace.intent import MAX_STEPS
from slotproof._models.base import MAX_LEVEL, Flag, Model, Whole, refusal
from slotproof._models.times import Instant
from slotproof._text import quoted, suggest
from slotproof_oracle.core.generation.presets import Presets, Range, Share
from slotproof_oracle.families.agenda.generator.scenarios.levels import TOP_LEVELS, LevelRange
from slotproof_oracle.families.agenda.generator.scenarios.scenario import Kind

CHAIN_KINDS = (
    *("create", "create_calendar", "create_series", "reschedule", "cancel_one"),
    *("cancel_following", "add_guest", "share", "revoke", "answer", "best_time", "clear_day"),
    *("refuse", "ask"),
)
PlanningKind: TypeAlias = Kind | Literal["negotiate"]
# The top level of each kind of planning request.
PLANNING_LEVELS = dict[PlanningKind, int]((*TOP_LEVELS.items(), ("negotiate", MAX_LEVEL)))
KINDS = (*CHAIN_KINDS, *PLANNING_LEVELS)
# Planning needs zones that are whole hours apart, and a world reaches a year or so either way.
_YEARS = range(2020, 2101)


def _in_years(now: datetime) -> datetime:
    if now.year not in _YEARS:
        raise refusal(f"must be in a year from {_YEARS[0]} to {_YEARS[-1]}, not {now.year}")
    return now


def _known_kinds(value: object) -> tuple[str, ...]:
    value = [value] if isinstance(value, str) else value
    if not isinstance(value, list | tuple) or not value:
        raise refusal(f'must be a list such as ["share", "revoke"], not {quoted(value)}')
    for position, kind in enumerate(value):
        if kind not in KINDS:
            raise refusal(f"there is no kind {quoted(kind)}; {suggest(str(kind), KINDS)}", position)
    return tuple(kind for kind in KINDS if kind in value)


class WorkspaceConfig(Model):
    """A preset with its overrides. Ranges include both ends."""

    kinds: Annotated[tuple[str, ...], PlainValidator(_known_kinds)] = KINDS
    level: LevelRange | None = None
    phrasing: Literal["both", "explicit", "natural"] | None = None
    sandbox: Flag = False
    now: Annotated[Instant, AfterValidator(_in_years)] | None = None
    planning_share: Share
    planning_level_range: LevelRange
    chain_length_range: Range[Annotated[int, Whole(1, MAX_STEPS)]]
    people_range: Range[Annotated[int, Whole(6, 1_000)]]
    zone_count_range: Range[Annotated[int, Whole(1, 3)]]
    calendar_count_range: Range[Annotated[int, Whole(0, 16)]]
    events_per_person: Annotated[int, Whole(0, 20)]
    attendee_count_range: Range[Annotated[int, Whole(1, 6)]]
    meetings_to_move_range: Range[Annotated[int, Whole(1, 5)]]
    look_alike_probability: Share
    unlisted_probability: Share
    detour_probability: Share
    token_expiry_probability: Share
    rate_limit_probability: Share
    reply_probability: Share
    room_taken_probability: Share
    follow_up_probability: Share
    planted_probability: Share
    timeout_probability: Share
    stale_etag_probability: Share
    empty_page_probability: Share
    mail_probability: Share
    hide_workarounds: Flag
    max_generation_attempts: Annotated[int, Field(strict=True, ge=1, le=100_000)] = 500

    @property
    def chain_kinds(self) -> list[str]:
        """Those that may be drawn. A `level` leaves none."""
        return [] if self.level else [kind for kind in self.kinds if kind in CHAIN_KINDS]

    @property
    def planning_kinds(self) -> list[PlanningKind]:
        return [kind for kind in PLANNING_LEVELS if kind in self.kinds]

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        planning = self.planning_kinds
        if self.level and self.sandbox:
            raise refusal("is for requests, and a sandbox has none; remove one of the two", "level")
        if self.level and not planning:
            kinds = ", ".join(PLANNING_LEVELS)
            raise refusal(f"needs a planning kind; add one of {kinds}", "level")
        if self.kinds != KINDS and planning and self.chain_kinds and not self.planning_share:
            problem = f"is 0, so {planning[0]} would never be drawn; raise it, for example to 0.5"
            raise refusal(problem, "planning_share")
        return self


# The columns are easy, medium, hard and expert.
_TABLE: dict[str, tuple[Any, ...]] = {
    "planning_share": (0.0, 0.0, 0.5, 0.5),
    "planning_level_range": ((1, 1), (2, 3), (3, 5), (6, 8)),
    "chain_length_range": ((1, 1), (1, 3), (3, 5), (5, 8)),
    "people_range": ((8, 12), (16, 24), (30, 45), (60, 80)),
    "zone_count_range": ((1, 2), (2, 2), (2, 3), (3, 3)),
    "calendar_count_range": ((1, 2), (2, 4), (4, 6), (6, 9)),
    "events_per_person": (3, 3, 3, 3),
    "attendee_count_range": ((1, 2), (2, 3), (2, 4), (3, 5)),
    "meetings_to_move_range": ((2, 2), (2, 3), (3, 4), (4, 5)),
    "look_alike_probability": (0.0, 0.4, 0.7, 0.9),
    "unlisted_probability": (0.0, 0.0, 0.15, 0.25),
    "detour_probability": (0.1, 0.2, 0.3, 0.4),
    "token_expiry_probability": (0.0, 0.15, 0.3, 0.5),
    "rate_limit_probability": (0.0, 0.15, 0.3, 0.5),
    "reply_probability": (0.0, 0.2, 0.35, 0.5),
    "room_taken_probability": (0.0, 0.3, 0.6, 0.8),
    "follow_up_probability": (0.0, 0.3, 0.5, 0.6),
    "planted_probability": (0.0, 0.15, 0.3, 0.4),
    "timeout_probability": (0.0, 0.1, 0.25, 0.4),
    "stale_etag_probability": (0.0, 0.15, 0.35, 0.5),
    "empty_page_probability": (0.0, 0.1, 0.25, 0.4),
    "mail_probability": (0.0, 0.2, 0.3, 0.3),
    "hide_workarounds": (False, False, True, True),
}
PRESETS = Presets(WorkspaceConfig, _TABLE)
