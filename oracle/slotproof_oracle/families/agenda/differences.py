"""Compares a valid schedule with the best one, and says which meetings cost more, and why."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from slotproof._families.agenda.answers import AgendaProposal, Placement
from slotproof._families.agenda.task import AgendaMeeting, AgendaTask
from slotproof._text import counted, quoted
from slotproof.v1 import agenda_pb2
from slotproof.v1 import task_pb2 as pb
from slotproof_oracle.core.family import Answer
from slotproof_oracle.core.rewards import TIE
from slotproof_oracle.families.agenda.scorer import Scorer
from slotproof_oracle.families.agenda.scorer.calendars import Span, seconds
from slotproof_oracle.families.agenda.wording import listed, periods

_MAX_DIFFERENCES = 3
# An explanation is stored with its episode, and a meeting may have thousands of attendees.
_MAX_NAMES, _MAX_REASON_CHARACTERS = 4, 400


class Cost(NamedTuple):
    """What one meeting costs where a schedule has it, and who pays that for what."""

    amount: float
    reasons: str = ""


class Costed(NamedTuple):
    """A valid schedule. A meeting that both schedules place alike may be left out of `costs`."""

    schedule: Sequence[Placement]
    # The schedule's points or its score, whichever the comparison is in.
    total: float
    costs: Mapping[str, Cost]


def as_answer(schedule: Sequence[agenda_pb2.Placement]) -> pb.Proposal | None:
    """A solution's schedule in the form that is kept with its proof, if it has one."""
    return pb.Proposal(agenda=agenda_pb2.AgendaProposal(schedule=schedule)) if schedule else None


def missed_optimum(
    task: AgendaTask,
    scorer: Scorer,
    submitted: Answer[AgendaProposal],
    best: Answer[AgendaProposal],
) -> pb.MissedOptimum:
    """Gives times in the zone that most of the task's people are in."""
    alike = set(submitted.proposal.schedule) & set(best.proposal.schedule)

    def costed(answer: Answer[AgendaProposal]) -> Costed:
        schedule = answer.proposal.schedule
        costs = score_costs(task, scorer, [each for each in schedule if each not in alike])
        return Costed(schedule, answer.score, costs)

    ((zone, _),) = Counter(person.time_zone for person in task.people).most_common(1)
    return Comparison(task, zone, "score").explain(costed(submitted), costed(best))


def score_costs(task: AgendaTask, scorer: Scorer, placed: Sequence[Placement]) -> dict[str, Cost]:
    """What each of these meetings takes from a score of 1."""
    names = {person.person_id: person.display_name or person.person_id for person in task.people}
    weights = {(m.meeting_id, w.person_id): w.weight for m in task.meetings for w in m.attendees}
    chosen = sum(pool.count for meeting in task.meetings for pool in meeting.pools)
    total = math.fsum(weights.values()) + chosen
    lost = dict.fromkeys((each.meeting_id for each in placed), 0.0)
    payers: dict[str, defaultdict[str, list[str]]] = {name: defaultdict(list) for name in lost}
    for part in scorer.verdict(AgendaProposal(schedule=tuple(placed))).agenda.participations:
        # Only someone who is chosen from a pool has no invitation.
        if loss := weights.get((part.meeting_id, part.person_id), 1.0) * (1 - part.utility):
            lost[part.meeting_id] += loss / total
            why = f"it {listed(part.notes)} for {{}}" if part.present else "it is held without {}"
            payers[part.meeting_id][why].append(names[part.person_id])
    return {
        name: Cost(amount, "; ".join(why.format(_few(who)) for why, who in payers[name].items()))
        for name, amount in lost.items()
    }


class Comparison:
    def __init__(self, task: AgendaTask, zone: str, unit: Literal["points", "score"]) -> None:
        self._zone, self._unit = zone, unit
        self._meetings = {meeting.meeting_id: meeting for meeting in task.meetings}
        self._people = {who.person_id: who.display_name or who.person_id for who in task.people}
        self._rooms = {room.room_id: room.display_name or room.room_id for room in task.rooms}

    def explain(self, submitted: Costed, best: Costed) -> pb.MissedOptimum:
        losses = {
            name: round(submitted.costs[name].amount - best.costs[name].amount, 12)
            for name in self._meetings
            if name in submitted.costs
        }
        dearer = sorted((n for n in losses if losses[n] > TIE), key=lambda n: -losses[n])
        cheaper = sum(loss < -TIE for loss in losses.values())
        verb = "costs" if len(dearer) == 1 else "cost"
        counts = f"{counted(len(dearer), 'meeting')} {verb} more than in the best"
        counts += f", and {cheaper:,} less" * bool(cheaper)
        missed = pb.MissedOptimum()
        if self._unit == "points":
            missed.cost, missed.least_cost = submitted.total, best.total
            totals = f"costs {_points(submitted.total)}, and the best {_points(best.total)}"
        else:
            totals = f"scores {submitted.total:.6f}, and the best {best.total:.6f}"
        missed.message = f"This schedule {totals}. {counts}."
        for name in dearer[:_MAX_DIFFERENCES]:
            words = " ".join(self._sentences(self._meetings[name], submitted, best))
            missed.differences.add(meeting_id=name, loss=losses[name], message=words)
        return missed

    def _sentences(self, meeting: AgendaMeeting, submitted: Costed, best: Costed) -> Iterator[str]:
        name = meeting.meeting_id
        was, ideal = (
            next(each for each in side.schedule if each.meeting_id == name)
            for side in (submitted, best)
        )
        yield f"{self._title(was)} is {self._where(was)}, {self._price(submitted.costs[name])}."
        now = meeting.current
        stays = now and (now.start_time, now.room_id) == (ideal.start_time, ideal.room_id)
        verb = "leaves it where it was," if stays else "has it"
        yield f"The best {verb} {self._where(ideal)}, {self._price(best.costs[name])}."
        if others := [self._title(each) for each in submitted.schedule if self._bars(each, ideal)]:
            yield f"That needs {_few(others)} out of the way."

    def _bars(self, other: Placement, wanted: Placement) -> bool:
        """Whether another meeting holds a person or the room that this placement needs."""
        one, two = self._span(other), self._span(wanted)
        if other.meeting_id == wanted.meeting_id or one.end <= two.start or two.end <= one.start:
            return False
        same_room = wanted.room_id is not None and other.room_id == wanted.room_id
        return same_room or not self._present(other).isdisjoint(self._present(wanted))

    def _present(self, placed: Placement) -> set[str]:
        invited = {who.person_id for who in self._meetings[placed.meeting_id].attendees}
        return invited.union(placed.chosen_person_ids).difference(placed.absent_person_ids)

    def _span(self, placed: Placement) -> Span:
        start = seconds(placed.start_time)
        return Span(start, start + 60 * self._meetings[placed.meeting_id].duration_minutes)

    def _title(self, placed: Placement) -> str:
        return quoted(self._meetings[placed.meeting_id].display_name or placed.meeting_id)

    def _where(self, placed: Placement) -> str:
        text = f"on {periods([self._span(placed)], self._zone)}"
        if placed.room_id:
            text += f" in {self._rooms[placed.room_id]}"
        if chosen := [self._people[each] for each in dict.fromkeys(placed.chosen_person_ids)]:
            text += f" with {_few(chosen)}"
        return text

    def _price(self, cost: Cost) -> str:
        if cost.amount <= TIE:
            return "at no cost"
        amount = _points(cost.amount) if self._unit == "points" else f"{cost.amount:.3g} in score"
        reasons = cost.reasons[:_MAX_REASON_CHARACTERS]
        reasons += "..." * (reasons != cost.reasons)
        return f"at a cost of {amount}" + f": {reasons}" * bool(reasons)


def _points(amount: float) -> str:
    return f"{amount:,.10g} point" + "s" * (amount != 1)


def _few(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMES + 1:
        names = [*names[:_MAX_NAMES], f"{len(names) - _MAX_NAMES:,} others"]
    return listed(names)
