"""Tracks who is busy as a request's steps are done, and chooses times by the house policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from slotproof_common.workspace.slot_search import Span, overlap
from slotproof_oracle.families.workspace.generator.dates import in_office_hours
from slotproof_oracle.families.workspace.generator.house_policy import ends_at_night
from slotproof_oracle.families.workspace.generator.scene import Scene
from slotproof_oracle.families.workspace.generator.world import RejectedError

Breach = Literal["clash", "outside_hours"]


@dataclass(frozen=True)
class Attendance:
    """Readers of the policy may differ on who counts, so a time must be right for all of them."""

    # Those who count on any reading. Only they are a reason to refuse.
    certain: Sequence[str]
    # Those, the user, doubtful guests and all look-alikes. A time must suit each of them.
    possible: Sequence[str]


class Timetable:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._people = scene, scene.workspace.base.people
        # The times that steps have filled or invited someone to, and any that they must avoid.
        self.taken: list[Span] = []
        # Each event that a step has moved or cancelled, and when it no longer meets.
        self.freed: list[tuple[str, Span]] = []

    def is_taken(self, spans: Iterable[Span]) -> bool:
        return any(overlap(span, other) for span in spans for other in self.taken)

    def gone(self, span: Span) -> list[str]:
        """The ids of the events that no longer meet then."""
        return [event_id for event_id, when in self.freed if overlap(span, when)]

    def first(
        self, options: Iterable[list[Span]], people: Attendance, breach: Breach | None
    ) -> list[Span]:
        """Takes the first option that breaks just that rule, or with None no rule."""
        for spans in options:
            if self._is_usable(spans) and self._matches(spans, people, breach):
                self.taken += spans
                return spans
        raise RejectedError("free_time")

    def suits(self, spans: Sequence[Span], email: str) -> bool:
        """Whether these times break no rule for one more guest."""
        return self._matches(list(spans), Attendance([email], [email]), None)

    def latest(self, span: Span, step: timedelta, people: Attendance) -> Span | None:
        """The first free time on that day, going back from `span` by steps.

        It is None if that depends on who counts, or on which of the steps have been done.
        """
        while self._is_usable([span]) and not self.gone(span):
            if not self._is_busy([span], people.certain):
                return span if self._matches([span], people, None) else None
            span = (span[0] - step, span[1] - step)
        return None

    def _is_usable(self, spans: list[Span]) -> bool:
        world = self._scene.builder
        is_ahead = world.local(spans[0][0]).date() > world.org.today
        return is_ahead and in_office_hours(world, spans[0]) and not self.is_taken(spans)

    def _matches(self, spans: list[Span], people: Attendance, breach: Breach | None) -> bool:
        if breach == "outside_hours":
            by_night = self._night(spans, people.certain) == 2
        else:
            by_night = self._night(spans, people.possible) == 0
        if breach == "clash":
            return by_night and self._is_busy(spans, people.certain)
        return by_night and not self._is_busy(spans, people.possible)

    def _night(self, spans: list[Span], people: Sequence[str]) -> int:
        zones = {self._people[email].time_zone or self._scene.org.zone for email in people}
        return max((ends_at_night(span, zone) for span in spans for zone in zones), default=0)

    def _is_busy(self, spans: list[Span], people: Sequence[str]) -> bool:
        for span in spans:
            gone = self.gone(span)
            if any(self._scene.workspace.busy(email, *span, gone) for email in people):
                return True
        return False
