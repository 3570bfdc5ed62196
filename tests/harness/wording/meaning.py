"""Turns parsed phrases into the steps of an intent. It shares no code with the generator."""

import re
from datetime import date, timedelta
from typing import Any

from slotproof._families.workspace.intent import IntentStep
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._zones import zone_named
from slotproof_oracle.families.workspace.generator.phrases import MONTHS, WEEKDAYS
from tests.harness.wording.parser import STEPS, Tree

_ACTIONS = {"create_linked": "create", "shift": "reschedule"}
_CONSTANTS: dict[str, object] = {
    "tomorrow": {"unit": "day", "ahead": 1},
    "in_two_days": {"unit": "day", "ahead": 2},
    "next_month": {"unit": "month", "ahead": 1},
    "half_hour": 30,
    "hour": 60,
    "hour_and_half": 90,
    "quarter_hours": 15,
    "half_hours": 30,
    "weekly": 1,
    "fortnightly": 2,
    "own_calendar": None,
    "earliest": None,
    **{basis: [{"basis": basis}] for basis in ("their_manager", "decliner")},
    **{rule: {"basis": "previous"} for rule in ("new_calendar", "same_calendar")},
    "right_after": {"basis": "after"},
    "freed": {"basis": "freed"},
}
_NTH = {"first": 1, "second": 2, "third": 3, "fourth": 4, "last": -1}


class Reader:
    """Is told today's date, and the IANA name of the zone of each city that the task has."""

    def __init__(self, task: WorkspaceTask) -> None:
        [zone] = (each.time_zone for each in task.world.people if each.email == task.world.user)
        self._today = task.world.now.astimezone(zone_named(str(zone))).date()
        zones = re.findall(r'"time_zone":"([^"]+)"', task.model_dump_json())
        self._zones = {each.split("/")[-1].replace("_", " "): each for each in zones}

    def read(self, sentences: list[Tree]) -> tuple[tuple[IntentStep, ...], bool | None]:
        """The steps, and whether guests are to get mail."""
        steps: list[dict[str, Any]] = []
        notify = None
        for each in sentences:
            if each.rule in STEPS:
                steps.append(self._step(each))
            elif each.rule in ("mail", "no_mail"):
                notify = each.rule == "mail"
            elif steps:
                steps[-1][each.rule] = True
        return tuple(map(IntentStep.model_validate, steps)), notify

    def _step(self, tree: Tree) -> dict[str, Any]:
        rule, facts = tree.rule, self._facts(tree)
        step = {name: facts.get(name) for name in ("event", "time", "count", "title")} | {
            "action": _ACTIONS.get(rule, rule),
            "calendar": facts.get("calendar") or facts.get("home"),
            "people": facts.get("people", ()),
            "minutes": facts.get("length"),
            "interval_weeks": facts.get("rhythm"),
            "role": facts.get("need"),
        }
        if rule.startswith("ask_"):
            step |= {"action": "answer", "question": rule.removeprefix("ask_")}
        if rule == "ask_count":
            step["event"] = facts["event"] | {"day": facts["day"]}
        if rule == "shift":
            minutes = facts["length"] * (1 if facts["direction"] == "later" else -1)
            step |= {"minutes": None, "time": {"basis": "shifted", "minutes": minutes}}
        if "grid" in facts:
            search = {"step_minutes": facts["grid"], "costs": facts["best"]}
            step["search"] = search | facts.get("window", {}) | {"building": facts.get("building")}
            step["day"] = facts.get("day")
        return step

    def _facts(self, tree: Tree) -> dict[str, Any]:
        return {
            name: self._value(value) if isinstance(value, Tree) else _text(name, value)
            for name, value in tree.facts
        }

    def _value(self, tree: Tree) -> Any:
        rule, f = tree.rule, self._facts(tree)
        match rule:
            case "named" | "in_team" | "listed_in_team":
                return [{"basis": "named", **f}]
            case "team":
                return [{"basis": "team", "name": f["team"]}]
            case "two" | "more":
                return f["head"] + f["tail"]
            case "named_calendar":
                return {"basis": "named", "name": f["label"]}
            case "persons_calendar" | "calendar_of":
                return {"basis": "person", "person": f["person"][0]}
            case "titled" | "titled_near" | "whole_series" | "counted_series":
                return {"basis": "titled", "title": f["subject"], "day": f.get("day")}
            case "one_to_one":
                return {"basis": "one_to_one", "person": f["person"][0], "day": f["day"]}
            case "clock_time":
                zone = self._zones.get(f["city"], "UTC") if "city" in f else None
                return {"basis": "clock", "day": f["day"], "clock": f["clock"], "time_zone": zone}
            case "pause_after":
                return {"basis": "after", "minutes": f["length"]}
            case "minutes" | "hours":
                return f["count"] * (60 if rule == "hours" else 1)
            case "day_number":
                return f.get("digits") or f["ordinal"]
            case "near_day" | "near_week" | "far_day" | "far_week":
                ahead = ("this", "next", "").index(f.get("which", "").lower())
                return {"unit": "week", "ahead": ahead, "weekday": f.get("weekday")}
            case "nth_day":
                return {"unit": "month", "ahead": 1, "weekday": f["weekday"], "ordinal": f["nth"]}
            case "date" | "dated_week":
                return self._dated(f, is_week=rule == "dated_week")
            case "window":
                return {"first_day": f["first"], "last_day": f["last"]}
            case "costs":
                return {
                    "preferred_hours": {"start": f["start"], "end": f["end"]},
                    "early_per_hour": f["early"],
                    "late_per_hour": f["late"],
                    "back_to_back": f.get("touch", 0),
                    "per_day": f["daily"],
                }
        return _CONSTANTS.get(rule, rule)

    def _dated(self, facts: dict[str, Any], *, is_week: bool) -> dict[str, object]:
        """The next such date. A week is named by its Monday, and a weekday must be the date's."""
        ahead = (self._today + timedelta(days=n) for n in range(366))
        day: date = next(d for d in ahead if (d.month, d.day) == (facts["month"], facts["number"]))
        if facts.get("weekday", 1 if is_week else day.isoweekday()) != day.isoweekday():
            raise ValueError(f"{day} does not fall on the weekday that the request gives")
        if is_week:
            return {"unit": "week", "ahead": ((day - self._today).days + 6) // 7}
        return {"unit": "date", "date": day}


def _text(name: str, text: str) -> object:
    match name:
        case "clock" | "start" | "end":
            hour, minute, *_ = *map(int, re.findall(r"\d+", text) or ["12"]), 0
            hour += 12 * (hour < 12 and bool(re.search("pm|PM|afternoon|evening", text)))
            return f"{hour:02}:{30 if 'half' in text else minute:02}"
        case "weekday" | "month":
            names = WEEKDAYS if name == "weekday" else MONTHS
            return [each[:3] for each in names].index(text[:3]) + 1
        case "nth":
            return _NTH[text]
    return int(re.sub(r"\D", "", text)) if text[0].isdigit() else text.strip('"')
