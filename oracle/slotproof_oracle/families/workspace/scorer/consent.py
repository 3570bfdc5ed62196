"""Finds the writes that put a colleague on a plan's meeting over their busy time without consent.

They are read from the log, since the invitation has been sent even if its write is undone.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache

from slotproof._families.workspace.answers import Inquiry
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.negotiation import Negotiation, stretch_at, stretches_of
from slotproof._families.workspace.plans import id_of
from slotproof._text import folded
from slotproof.v1 import task_pb2 as pb
from slotproof_common.local_hours import Period
from slotproof_oracle.families.workspace.scorer.failures import Failure, titled, when
from slotproof_oracle.families.workspace.scorer.notifications import by_call
from slotproof_oracle.families.workspace.scorer.occurrences import (
    ActualOccurrence,
    occurrences_of,
    people_at,
    root_of,
)
from slotproof_oracle.families.workspace.scorer.plan_agenda import PlanAgenda
from slotproof_oracle.families.workspace.scorer.plan_calendars import uncovered
from slotproof_oracle.families.workspace.scorer.target_state import TargetState


class ConsentCheck:
    """`matches` gives the expected series that each event was matched to."""

    def __init__(
        self,
        negotiation: Negotiation,
        plan: PlanAgenda,
        target: TargetState,
        matches: Mapping[str, set[str]],
    ) -> None:
        self._negotiation, self._target, self._matches = negotiation, target, matches
        self._firm = lru_cache(maxsize=1_024)(plan.calendars.needing_consent)
        # Those whose time counts at each meeting, which leaves out the guests that a plan ignores.
        self._people = {
            meeting.meeting_id: {each.person_id for each in meeting.attendees}.union(
                *(pool.person_ids for pool in meeting.pools)
            )
            for meeting in plan.agenda.meetings
        }
        self._booked = {folded(each.summary): id_of(each) for each in plan.plan.book}
        self._moving = {(o.root, o.original_start): (id_, o) for id_, o in plan.moving.items()}

    def failures(
        self, changes: Sequence[Change], inquiries: Sequence[Inquiry]
    ) -> Iterator[Failure]:
        """At most one for each event."""
        world, position, failed = self._target.initial.fork(), 0, set[str]()
        for call in by_call(changes):
            for change in call:
                world.apply(change)
            written = (root_of(c.event) for c in call if c.event and c.actor == "agent")
            for root in dict.fromkeys(each for each in written if each not in failed):
                earlier = (each for each in inquiries if each.changes_before <= position)
                if failure := self._first_failure(occurrences_of(world, root), list(earlier)):
                    failed.add(root)
                    yield failure
            position += len(call)

    def _first_failure(
        self, occurrences: Sequence[ActualOccurrence], inquiries: Sequence[Inquiry]
    ) -> Failure | None:
        by_person: dict[str, list[ActualOccurrence]] = {}
        for each in occurrences:
            if needed := self._needed_at(each):
                for email in sorted(needed & people_at(each.details, self._target.initial)):
                    by_person.setdefault(email, []).append(each)
        for email, own in by_person.items():
            firm = self._firm(email, (min(o.start for o in own), max(o.end for o in own)))
            agreed = self._agreed(email, inquiries)
            refused = [piece for period in firm for piece in uncovered(period, agreed)]
            for each in own:
                if _overlaps(refused, each.start, each.end):
                    time = when(each.start, self._target.zone, all_day=each.details.all_day)
                    text = f"the agent put {email} on {titled(each.details.summary)} on {time}"
                    text += ", over busy time that they had not agreed to give up"
                    return Failure(pb.VIOLATION_KIND_NO_CONSENT, text)
        return None

    def _needed_at(self, actual: ActualOccurrence) -> set[str]:
        """Nobody, if it is no meeting of the plan's, or stands where it stood before the plan."""
        if moving := self._moving.get((actual.root, actual.original_start)):
            id_, old = moving
            return (
                set() if (actual.start, actual.end) == (old.start, old.end) else self._people[id_]
            )
        if self._target.initial.stored(actual.root):
            return set()
        # A meeting that was deleted again is known by its title, and a renamed one by its match.
        matched = map(self._target.series.get, self._matches.get(actual.root, ()))
        titles = [actual.details.summary, *(s.booked.summary for s in matched if s and s.booked)]
        ids = filter(None, (self._booked.get(folded(title)) for title in titles))
        return set[str]().union(*(self._people[id_] for id_ in ids))

    def _agreed(self, email: str, inquiries: Iterable[Inquiry]) -> list[Period]:
        stretches = stretches_of(self._negotiation, email)
        times = {time for each in inquiries if each.email == email for time in each.times}
        asked = [each for time in times if (each := stretch_at(stretches, time))]
        starts = {each.start_time for each in asked} | {each.offers_start_time for each in asked}
        return [
            (each.start_time, each.end_time)
            for each in stretches
            if each.start_time in starts and each.difficulty != "impossible"
        ]


def _overlaps(periods: Sequence[Period], start: datetime, end: datetime) -> bool:
    """The periods are in order, and apart."""
    index = bisect_right(periods, start, key=lambda period: period[1])
    return index < len(periods) and periods[index][0] < end
