"""Implements the agenda family's built-in agents, which see only the prompt and the replies."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any, Self, cast

from slotproof._families.agenda.answers import AgendaSolution, Placement
from slotproof._families.agenda.task import AgendaMeeting, AgendaTask, Invitee, Person
from slotproof._models.episodes import ToolCall
from slotproof_eval.agents.agenda_views import read_meeting, read_person, read_room
from slotproof_eval.agents.base import Agent, Rollout

_Json = dict[str, Any]
_KINDS = ("meeting", "person", "room")
_MAX_PROBES = 1_000


@dataclass(frozen=True)
class _AgendaPrompt:
    """Holds the facts in the prompt."""

    start: datetime
    end: datetime
    step_minutes: int
    calls: int
    checks: int
    ids: dict[str, list[str]]

    @classmethod
    def read(cls, prompt: str) -> Self:
        def text(pattern: str) -> str:
            return str(re.findall(pattern, prompt, re.MULTILINE)[0])

        listed = [json.loads(line) for line in prompt.split("\n") if line.startswith("{")]
        return cls(
            start=datetime.fromisoformat(text(r"^Start: (\S+)")),
            end=datetime.fromisoformat(text(r"^End: (\S+)")),
            step_minutes=int(text(r"^Step: (\d+)")),
            calls=int(text(r"^You have .*?, ([\d,]+) tool call").replace(",", "")),
            checks=int(text(r"^You have .*? and ([\d,]+) score check").replace(",", "")),
            ids={k: [each[f"{k}_id"] for each in listed if f"{k}_id" in each] for k in _KINDS},
        )

    def random_placement(self, meeting: AgendaMeeting, random: Random) -> Placement:
        """Draws a start within the meeting's bounds, a room and people, ignoring busy time."""
        step = timedelta(minutes=self.step_minutes)
        earliest = max(self.start, meeting.earliest_start_time or self.start)
        latest = min(self.end, meeting.latest_end_time or self.end)
        first = -((self.start - earliest) // step)
        last = (latest - timedelta(minutes=meeting.duration_minutes) - self.start) // step
        return Placement(
            meeting_id=meeting.meeting_id,
            start_time=self.start + step * (random.randint(first, last) if first <= last else 0),
            room_id=random.choice(meeting.room_ids) if meeting.room_ids else None,
            chosen_person_ids=tuple(
                who for pool in meeting.pools for who in random.sample(pool.person_ids, pool.count)
            ),
        )


async def _random(rollout: Rollout) -> None:
    await _guess(rollout, probes=0)


async def _prober(rollout: Rollout) -> None:
    await _guess(rollout, probes=_MAX_PROBES)


async def _guess(rollout: Rollout, probes: int) -> None:
    """Starts from a random schedule, and redraws the meetings that each check finds invalid."""
    handle, facts = rollout.handle, _AgendaPrompt.read(rollout.handle.prompt)
    views = await _view(rollout, facts, ["meeting"])
    if views is None:
        return
    meetings = [read_meeting(view) for view in views["meeting"]]
    schedule = best = [facts.random_placement(meeting, rollout.random) for meeting in meetings]
    best_score = -1.0
    spare_calls = min(handle.remaining_turns, facts.calls - len(meetings)) - 1
    for _ in range(min(probes, facts.checks, spare_calls)):
        reply = await handle.call("check_schedule", schedule=_as_json(schedule))
        if not reply["ok"]:
            break
        if not reply["valid"] and best_score < 0:
            to_redraw = {name for each in reply["hard_violations"] for name in each["meeting_ids"]}
        else:
            if reply["valid"] and reply["score"] > best_score:
                best, best_score = schedule, reply["score"]
            schedule, to_redraw = best, {rollout.random.choice(meetings).meeting_id}
        schedule = [
            facts.random_placement(meeting, rollout.random)
            if meeting.meeting_id in to_redraw
            else old
            for meeting, old in zip(meetings, schedule, strict=True)
        ]
    await _submit(rollout, best if best_score >= 0 else schedule)


async def _greedy(rollout: Rollout) -> None:
    """Gives each meeting in turn its best free slot, and declares infeasibility when stuck."""
    if (task := await _read_task(rollout)) is None:
        return
    schedule: list[Placement] = []
    pinned: list[AgendaMeeting] = []
    for meeting in task.meetings:
        solution = await _solve(rollout, _next_step(task, pinned, meeting))
        if not solution.schedule:
            await rollout.handle.call("declare_infeasible")
            return
        schedule.append(solution.schedule[-1])
        pinned.append(_pinned(meeting, schedule[-1]))
    await _submit(rollout, schedule)


async def _planner(rollout: Rollout) -> None:
    if (task := await _read_task(rollout)) is None:
        return
    solution = await _solve(rollout, task)
    if solution.status == "INFEASIBLE":
        await rollout.handle.call("declare_infeasible")
    elif solution.schedule:
        await _submit(rollout, solution.schedule)


def _pinned(meeting: AgendaMeeting, placement: Placement) -> AgendaMeeting:
    """Returns the meeting fixed at its placement, with no weight in the score."""
    invited = (*(each.person_id for each in meeting.attendees), *placement.chosen_person_ids)
    return AgendaMeeting(
        meeting_id=meeting.meeting_id,
        duration_minutes=meeting.duration_minutes,
        attendees=tuple(
            Invitee(person_id=person_id, weight=0)
            for person_id in invited
            if person_id not in placement.absent_person_ids
        ),
        room_ids=(placement.room_id,) if placement.room_id else (),
        earliest_start_time=placement.start_time,
        latest_end_time=placement.start_time + timedelta(minutes=meeting.duration_minutes),
    )


def _next_step(task: AgendaTask, pinned: list[AgendaMeeting], meeting: AgendaMeeting) -> AgendaTask:
    """Returns the task of adding one meeting to those that are placed."""
    # A task needs some weight, so a meeting with none gains a guest who is always free.
    guest = Person(person_id=_unused_id({person.person_id for person in task.people}))
    if not meeting.pools and not any(each.weight for each in meeting.attendees):
        guests = (*meeting.attendees, Invitee(person_id=guest.person_id, optional=True))
        meeting = meeting.model_copy(update={"attendees": guests})
    meetings = (*pinned, meeting)
    names = {each.meeting_id for each in meetings}
    invited = {each.person_id for placed in meetings for each in placed.attendees}
    invited.update(*(pool.person_ids for pool in meeting.pools))
    people = tuple(person for person in (*task.people, guest) if person.person_id in invited)
    gaps = tuple(gap for gap in task.gaps if {gap.first_meeting_id, gap.second_meeting_id} <= names)
    return task.model_copy(update={"people": people, "meetings": meetings, "gaps": gaps})


def _unused_id(used: set[str]) -> str:
    return next(name for n in range(len(used) + 1) if (name := f"guest-{n}") not in used)


async def _solve(rollout: Rollout, task: AgendaTask) -> AgendaSolution:
    return cast(AgendaSolution, await rollout.solve(task))


async def _submit(rollout: Rollout, schedule: Iterable[Placement]) -> None:
    await rollout.handle.call("submit_schedule", schedule=_as_json(schedule))


def _as_json(schedule: Iterable[Placement]) -> list[_Json]:
    return [placement.model_dump(mode="json", exclude_defaults=True) for placement in schedule]


async def _view(
    rollout: Rollout, facts: _AgendaPrompt, kinds: Iterable[str]
) -> dict[str, list[_Json]] | None:
    """Reads in one turn. Returns None if the budgets leave no room to answer after that."""
    replies = await rollout.handle.turn(
        ToolCall(tool=f"view_{kind}", arguments={f"{kind}_id": name})
        for kind in kinds
        for name in facts.ids[kind]
    )
    if rollout.handle.done:
        return None
    return {kind: [reply[kind] for reply in replies if kind in reply] for kind in _KINDS}


async def _read_task(rollout: Rollout) -> AgendaTask | None:
    facts = _AgendaPrompt.read(rollout.handle.prompt)
    if (views := await _view(rollout, facts, _KINDS)) is None:
        return None
    return AgendaTask.model_validate(
        {
            "task_id": "as read by an agent",
            "start_time": facts.start,
            "end_time": facts.end,
            "step_minutes": facts.step_minutes,
            "people": [read_person(view, (facts.start, facts.end)) for view in views["person"]],
            "rooms": [read_room(view) for view in views["room"]],
            "meetings": [read_meeting(view) for view in views["meeting"]],
            # Both of its meetings show a gap.
            "gaps": [
                gap
                for view in views["meeting"]
                for gap in view.get("gaps", ())
                if gap["first_meeting_id"] == view["meeting_id"]
            ],
        }
    )


def labels(task: AgendaTask) -> dict[str, str | int]:
    return task.model_dump(include={"kind", "level"}, exclude_none=True)


AGENTS: dict[str, Agent] = {
    "random": _random,
    "prober": _prober,
    "greedy": _greedy,
    "planner": _planner,
}
