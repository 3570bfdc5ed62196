"""A company's week, of any size, in which each person has about seven meetings, or three."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from slotproof import AgendaTask

# Europe's clocks change on the Sunday of this week.
_START = datetime(2027, 3, 25, tzinfo=UTC)
_WORKDAYS = ("2027-03-25", "2027-03-26", "2027-03-29", "2027-03-30", "2027-03-31")
_ZONES = ("Europe/London", "Europe/Madrid", "Europe/Helsinki", "Africa/Lagos", "Africa/Nairobi")


def company(meetings: int, seed: int, *, light: bool = False) -> AgendaTask:
    """Attendees and rooms are drawn from the whole company, so it has no independent parts."""
    draw = Random(seed)
    headcount = max(6, meetings * 7 // 6 if light else meetings // 2)
    people = [_person(draw, f"p{n}") for n in range(headcount)]
    rooms = [
        {"room_id": f"r{n}", "capacity": draw.choice((4, 6, 10)), "busy": _busy(draw, 14)}
        for n in range(2 + meetings // 10)
    ]
    pairs = [sorted(draw.sample(range(meetings), 2)) for _ in range(meetings // 5)]
    return AgendaTask.model_validate(
        {
            "task_id": f"{'light-' * light}company-{meetings}-{seed}",
            "start_time": _START,
            "end_time": _START + timedelta(days=7),
            "step_minutes": 30,
            "people": people,
            "rooms": rooms,
            "meetings": [_meeting(draw, f"m{n}", people, rooms) for n in range(meetings)],
            "gaps": [
                {
                    "first_meeting_id": f"m{first}",
                    "second_meeting_id": f"m{second}",
                    "minutes": draw.choice((0, 30, 60)),
                    "ordered": draw.random() < 0.5,
                }
                for first, second in pairs
            ],
        }
    )


def side_by_side(teams: Sequence[AgendaTask]) -> AgendaTask:
    """One task, with the first's bounds and step, in which the teams share nobody and no room."""
    whole = teams[0].model_dump() | {"task_id": f"{len(teams)}-teams"}
    apart = [_renamed(team.model_dump(), f"t{n}-") for n, team in enumerate(teams)]
    for field in ("people", "rooms", "meetings", "gaps"):
        whole[field] = [each for team in apart for each in team[field]]
    return AgendaTask.model_validate(whole)


def _renamed(value: Any, prefix: str, field: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _renamed(each, prefix, key) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_renamed(each, prefix, field) for each in value]
    return prefix + value if field.endswith(("_id", "_ids")) else value


def _person(draw: Random, person_id: str) -> dict[str, Any]:
    opens, prefers = draw.randint(7, 9), draw.randint(9, 13)
    bumpable = [busy | {"bump_penalty": draw.randint(5, 50) / 100} for busy in _busy(draw, 7)]
    return {
        "person_id": person_id,
        "time_zone": draw.choice(_ZONES),
        "working_hours": [
            {"weekdays": [1, 2, 3, 4, 5], "start": f"{opens}:00", "end": f"{opens + 10}:00"}
        ],
        "preferred_hours": {"start": f"{prefers}:00", "end": f"{prefers + 4}:00"},
        "early_penalty_per_hour": draw.randint(2, 20) / 100,
        "late_penalty_per_hour": draw.randint(2, 20) / 100,
        "back_to_back_penalty": draw.randint(0, 10) / 100,
        "busy": _busy(draw, 20) + bumpable,
    }


def _busy(draw: Random, count: int) -> list[dict[str, Any]]:
    starts = [_START + timedelta(minutes=15 * draw.randrange(7 * 96)) for _ in range(count)]
    return [
        {"start_time": at, "end_time": at + timedelta(minutes=draw.choice((25, 30, 60, 90, 120)))}
        for at in starts
    ]


def _meeting(
    draw: Random, meeting_id: str, people: list[dict[str, Any]], rooms: list[dict[str, Any]]
) -> dict[str, Any]:
    attendees = [
        {
            "person_id": person["person_id"],
            "weight": draw.randint(1, 3),
            "optional": place > 1 and draw.random() < 0.25,
        }
        for place, person in enumerate(draw.sample(people, draw.randint(2, 5)))
    ]
    fitting = [room["room_id"] for room in rooms if room["capacity"] >= len(attendees) - 1]
    choices = draw.sample(fitting, min(2, len(fitting))) if draw.random() < 0.7 else []
    return {
        "meeting_id": meeting_id,
        "duration_minutes": draw.choice((30, 45, 60, 60, 90)),
        "attendees": attendees,
        "room_ids": choices if len(attendees) < 5 else [],
        "preferred_date": draw.choice(_WORKDAYS),
        "day_penalty_per_day": draw.randint(0, 10) / 100,
    }
