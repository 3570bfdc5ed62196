"""Gives the verdict on one proposal: every violation, and each attendee's utility."""

from collections.abc import Iterator

from slotproof._families.meeting.answers import MeetingProposal
from slotproof._families.meeting.slots import (
    SLOT_MINUTES,
    SLOTS_PER_DAY,
    SLOTS_PER_HOUR,
    clock,
    describe_block,
    parse_start,
)
from slotproof._families.meeting.task import MeetingTask
from slotproof._text import quoted
from slotproof.v1 import task_pb2 as pb
from slotproof_oracle.core.rewards import TIE, Optimum
from slotproof_oracle.families.meeting.scorer.scores import AttendeeMasks, StartMasks, StartScorer

_LOSS_NAMES = (
    "starts before their preferred hours",
    "ends after their preferred hours",
    "is not on their preferred day",
    "is back to back with a busy block",
)


class MeetingScorer:
    def __init__(self, task: MeetingTask) -> None:
        self._task = task
        self._scorer = StartScorer(task)
        self._room_numbers = {room.room_id: number for number, room in enumerate(task.rooms)}

    def verdict(self, proposal: MeetingProposal, *, explain: bool = True) -> pb.Verdict:
        """With `explain`, it also says what the window means for each attendee."""
        task, scorer = self._task, self._scorer
        start = start_slot_of(proposal)
        length = proposal.duration_minutes // SLOT_MINUTES
        if length != task.meeting_duration_slots or not 0 <= proposal.day_index < task.num_days:
            scorer = StartScorer(task, StartMasks(task, start, 1, length))

        violations = [
            *self._time_violations(start, length),
            *self._room_violations(scorer, start, proposal.room_id),
        ]
        verdict = pb.Verdict(violations=violations)
        verdict.meeting.SetInParent()
        _add_attendees(verdict, scorer, start, explain)
        if not verdict.violations:
            verdict.valid, verdict.score = True, scorer.score(start)
        return verdict

    def _time_violations(self, start: int, length: int) -> Iterator[pb.Violation]:
        task = self._task
        day, slot = divmod(start, SLOTS_PER_DAY)
        begins, ends = slot * SLOT_MINUTES, (slot + length) * SLOT_MINUTES
        opens, closes = 60 * task.search_start_hour, 60 * task.search_end_hour
        if not 0 <= day < task.num_days:
            yield pb.Violation(
                kind=pb.VIOLATION_KIND_DAY_OUT_OF_RANGE,
                message=f"Day {day} is outside the days 0 to {task.num_days - 1}.",
            )
        if length != task.meeting_duration_slots:
            yield pb.Violation(
                kind=pb.VIOLATION_KIND_WRONG_DURATION,
                message=f"The meeting must last {task.meeting_duration_slots * SLOT_MINUTES} "
                f"minutes, not {length * SLOT_MINUTES}.",
            )
        if begins < opens:
            yield pb.Violation(
                kind=pb.VIOLATION_KIND_STARTS_TOO_EARLY,
                message=f"The meeting starts at {clock(begins)} UTC, before {clock(opens)} UTC.",
            )
        if ends > closes:
            yield pb.Violation(
                kind=pb.VIOLATION_KIND_ENDS_TOO_LATE,
                message=f"The meeting ends at {clock(ends)} UTC, after {clock(closes)} UTC.",
            )
        if start + length > task.num_days * SLOTS_PER_DAY:
            yield pb.Violation(
                kind=pb.VIOLATION_KIND_PAST_HORIZON,
                message=f"The meeting ends after the last day, day {task.num_days - 1}.",
            )

    def _room_violations(
        self, scorer: StartScorer, start: int, room_id: str
    ) -> Iterator[pb.Violation]:
        number = self._room_numbers.get(room_id)
        if number is None:
            yield pb.Violation(
                kind=pb.VIOLATION_KIND_UNKNOWN_ROOM,
                message=f"There is no room {quoted(room_id)}. "
                f"The rooms are {', '.join(self._room_numbers)}.",
                room_id=room_id,
            )
        elif scorer.has(scorer.rooms_taken[number], start):
            room = self._task.rooms[number]
            clash = _first_clash(room.unavailable_blocks, start, scorer.masks.length)
            yield pb.Violation(
                kind=pb.VIOLATION_KIND_ROOM_UNAVAILABLE,
                message=f"The room {room.display_name} ({room_id}) is taken on {clash}.",
                room_id=room_id,
            )


def optimum_of(solution: pb.Solution) -> Optimum:
    """The baseline is the mean score of the valid windows."""
    counts = solution.meeting
    total_score = counts.random_baseline_score * counts.total_candidates
    return Optimum.of(solution, total_score / max(1, counts.valid_candidates), TIE)


def start_slot_of(proposal: MeetingProposal) -> int:
    return SLOTS_PER_DAY * proposal.day_index + parse_start(proposal.start_time_utc) // SLOT_MINUTES


def _add_attendees(verdict: pb.Verdict, scorer: StartScorer, start: int, explain: bool) -> None:
    for person in scorer.people:
        who, absent = person.who, scorer.has(person.absent, start)
        if not (explain or (absent and who.required)):
            continue
        if absent:
            notes = list(_reasons_for_absence(scorer, person, start))
        else:
            losses = zip(_LOSS_NAMES, scorer.losses(person, start), strict=True)
            notes = [f"{name} (-{loss:.6g})" for name, loss in losses if loss]
        if absent and who.required:
            verdict.violations.add(
                kind=pb.VIOLATION_KIND_ATTENDEE_UNAVAILABLE,
                message=f"{who.display_name} ({who.attendee_id}) is required and cannot attend: "
                f"{'; '.join(notes)}.",
                attendee_id=who.attendee_id,
            )
        if explain:
            utility = scorer.utility(person, start)
            verdict.meeting.attendances.add(
                attendee_id=who.attendee_id, can_attend=not absent, utility=utility, notes=notes
            )


def _reasons_for_absence(scorer: StartScorer, person: AttendeeMasks, start: int) -> Iterator[str]:
    who, blocked, length = person.who, person.blocked, scorer.masks.length
    day, slot = divmod(start + SLOTS_PER_HOUR * who.timezone_offset_hours, SLOTS_PER_DAY)
    if scorer.has(blocked.busy, start):
        yield f"busy on {_first_clash(who.busy_blocks, start, length)}"
    if scorer.has(blocked.past_midnight, start):
        yield "the meeting does not end before their local midnight"
    if scorer.has(blocked.outside_days, start):
        yield f"their local day is {day}, outside the days 0 to {scorer.task.num_days - 1}"
    if scorer.has(blocked.before_hard_start, start):
        hour = slot / SLOTS_PER_HOUR
        yield f"it starts at local hour {hour}, before their hard start of {who.hard_start_hour}"
    if scorer.has(blocked.after_hard_end, start):
        hour = (slot + length) / SLOTS_PER_HOUR
        yield f"it ends at local hour {hour}, after their hard end of {who.hard_end_hour}"


def _first_clash(blocks: tuple[tuple[int, int], ...], start: int, length: int) -> str:
    return describe_block(*next(b for b in blocks if start < b[1] and b[0] < start + length))
