"""Writes what the user asks for. The explicit phrasing has ISO dates, and ends with the ids."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, TypeAlias

from slotproof._families.workspace.intent import PlanFact
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.scenario import USER
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.generator.phrases import dated, ordinal
from slotproof_oracle.families.workspace.generator.planning.names import Names
from slotproof_oracle.families.workspace.generator.planning.writer import (
    Writer,
    length,
    spelt,
    weekday,
)

_DayStyle: TypeAlias = Literal["next", "next_week", "ordinal", "date", "iso"]

_NATURAL_STYLES: tuple[_DayStyle, ...] = ("next", "next_week", "ordinal", "date")
_WORKING_DAYS = 5
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def write_request(names: Names, writer: Writer, rng: KeyedRng, *, explicit: bool) -> str:
    scenario = names.scenario
    style = "iso" if explicit else rng.choice("day style", _NATURAL_STYLES)
    parts = day_phrases([names.date_of(day) for day in scenario.days], style) | {
        "calendar": f"the {names.calendar} calendar",
        "client": writer.say("client"),
        "me": names.people[USER].given,
        "name": names.colleague.given,
        "project": names.project,
        "team": names.team,
    }
    match scenario.kind:
        case "interview_day":
            count = sum(person.role == "candidate" for person in scenario.people)
            parts["candidates"] = f"{spelt(count)} candidates" if count > 1 else "a candidate"
        case "absence":
            away = day_phrases([names.date_of(day) for day in scenario.days_away], style)
            parts |= {"away": away["during"], "days_away": away["days"]}
        case "room_closed":
            floor = scenario.closed_floor
            assert floor is not None
            parts["floor"] = names.floor(floor) if explicit else f"the {_ORDINALS[floor - 1]} floor"
            parts["room"] = names.rooms[_closed_room_in_use(names)]
        case "make_room":
            parts["event"] = (
                f'"{names.titles[0]}"' if explicit else f"the {names.titles[0].lower()}"
            )
            parts["length"] = length(scenario.meetings[0].hours)
        case "weekly_slot":
            last = names.date_of(7 * (scenario.weeks - 1))
            parts["weeks"] = spelt(scenario.weeks)
            parts["start"] = f"the week of {scenario.monday}" if explicit else "next week"
            parts["last_week"] = f"the week of {last if explicit else _day_and_month(last)}"
    message = writer.say(scenario.kind, **parts)
    return f"{message}\n\n{_ids(names)}" if explicit else message


def requested_facts(names: Names) -> Iterator[PlanFact]:
    """What the request states, besides its days and its calendar."""
    scenario = names.scenario
    if away := scenario.days_away:
        start, end = scenario.instant(24 * away[0]), scenario.instant(24 * away[-1] + 24)
        yield PlanFact(kind="away", start_time=start, end_time=end)
    if scenario.closed_floor is not None:
        start, end = map(scenario.instant, scenario.span)
        floor = names.floor(scenario.closed_floor)
        yield PlanFact(kind="closed", name=floor, start_time=start, end_time=end)
    if scenario.weeks > 1:
        yield PlanFact(kind="weekly", count=scenario.weeks)


def day_phrases(days: Sequence[date], style: _DayStyle) -> dict[str, str]:
    """Consecutive days of next week, as nouns and as adverbs, for all of them and for any one."""
    if len(days) == _WORKING_DAYS and style != "iso":
        return dict.fromkeys(("days", "either", "during", "sometime"), "next week")
    words = _day_words(days if len(days) <= 2 else (days[0], days[-1]), style)
    if len(days) > 2:
        span = " to ".join(words)
        between = f"between {listed(words)}"
        during = span if style == "next" else f"from {span}"
        return {
            "days": span,
            "either": f"some time {between}",
            "during": during,
            "sometime": between,
        }
    on, every, either = "" if style == "next" else "on ", listed(words), listed(words, "or")
    return {"days": every, "either": either, "during": on + every, "sometime": on + either}


def _day_words(days: Sequence[date], style: _DayStyle) -> list[str]:
    """One or two days. What the two share, such as their month, is said once."""
    first, last = days[0], days[-1]
    match style:
        case "iso":
            return [str(day) for day in days]
        case "next":
            return [f"next {weekday(first)}", *map(weekday, days[1:])]
        case "next_week":
            return [*map(weekday, days[:-1]), f"{weekday(last)} next week"]
        case "ordinal":
            numbers = [ordinal(day.day) for day in days]
            lead = "the" if days[1:] else f"{weekday(first)} the"
            return [f"{lead} {numbers[0]}", *numbers[1:]]
        case "date" if not days[1:]:
            return [dated(first)]
        case _:
            lead = str(first.day) if first.month == last.month else _day_and_month(first)
            return [lead, _day_and_month(last)]


def _day_and_month(day: date) -> str:
    return dated(day).partition(" ")[2]


def _closed_room_in_use(names: Names) -> int:
    """The closed room that has the most meetings."""
    scenario = names.scenario
    used = [each.current.room for each in scenario.meetings if each.current]
    closed = (n for n, room in enumerate(scenario.rooms) if room.floor == scenario.closed_floor)
    return max(closed, key=used.count)


def _ids(names: Names) -> str:
    text = f"The calendar is {names.calendar_id}."
    if ids := [each.event_id for each in names.lists]:
        text += f" The details are in event{'s' * (len(ids) > 1)} {listed(ids)}."
    return text
