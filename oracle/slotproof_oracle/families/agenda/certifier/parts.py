"""Splits an agenda into parts that share nothing, and has a tree built for each."""

import math
from collections.abc import Collection
from decimal import localcontext
from fractions import Fraction

import slotproof.checker as checker
from slotproof._families.agenda.task import AgendaTask, model_size
from slotproof.checker import AgendaRules, Json, Option, Work
from slotproof_oracle.core.certificates import Certifier
from slotproof_oracle.families.agenda.certifier.tree import tree_of

# An agenda that is past any of these may go without a certificate.
VERY_LARGE_MEETINGS = 70
VERY_LARGE_CELLS = 250_000
VERY_LARGE_BUSY_RANGES = 5_000
_LEAST_SCALE = 10**11


def certifier(task: AgendaTask) -> Certifier:
    data = task.model_dump(mode="json")

    def make(solution: Json, work: Work) -> Json:
        if solution["status"] == "OPTIMAL":
            return of_optimum(data, solution["schedule"], work)
        named = {name for member in solution["conflict"] for name in member["meeting_ids"]}
        return of_conflict(data, named, work)

    busy = sum(len(each.busy) for each in task.people) + sum(len(each.busy) for each in task.rooms)
    is_very_large = (
        len(task.meetings) > VERY_LARGE_MEETINGS
        or math.prod(model_size(task)) > VERY_LARGE_CELLS
        or busy > VERY_LARGE_BUSY_RANGES
    )
    return Certifier(data, make, is_very_large)


def of_optimum(task: Json, schedule: Json, work: Work) -> Json:
    """The fields of a certificate which shows that no schedule is better than this one."""
    with localcontext(checker.EXACT):
        rules, answer = AgendaRules(task, work), {"schedule": schedule}
        checker.require(rules.score(answer) is not None, "the best schedule is not valid")
        scale, placed = _scale(rules), {entry["meeting_id"]: entry for entry in schedule}
        seats = {n: len(m.required) + len(m.optional) + m.chosen for n, m in rules.meetings.items()}
        # Each seat gets its share of the tolerance, less what rounding twice may take.
        rounding = sum(len(meeting.weights) for meeting in rules.meetings.values())
        spare = max(0, math.floor((rules.tolerance * scale - rounding) / sum(seats.values())))
        parts = []
        for names in _components(rules):
            options = {name: checker.options_of(rules, name, scale) for name in names}
            bound = sum(_value(rules, options[n], placed[n]) + spare * seats[n] for n in names)
            tree = tree_of(rules, list(options.values()), bound)
            parts.append({"meeting_ids": names, "bound": bound, **tree})
    return {"answer": answer, "scale": scale, "parts": parts}


def of_conflict(task: Json, meeting_ids: Collection[str], work: Work) -> Json:
    """The fields of a certificate which shows that these meetings cannot all be held."""
    with localcontext(checker.EXACT):
        rules = AgendaRules(task, work)
        if rules.has_cycle():
            return {"answer": None}
        names = [name for name in rules.meetings if name in meeting_ids]
        # At a scale of 1 the values round to almost nothing, so only the rules shape the LP.
        tree = tree_of(rules, [checker.options_of(rules, name, 1) for name in names], -1)
    return {"answer": None, "scale": 1, "parts": [{"meeting_ids": names, "bound": -1, **tree}]}


def _scale(rules: AgendaRules) -> int:
    """Short decimal weights and rates then give values that have a large common divisor."""
    scale = 6 * Fraction(rules.full_marks) / checker.FULL
    while scale >= _LEAST_SCALE:
        scale /= 10
    while scale < _LEAST_SCALE:
        scale *= 10
    return round(scale)


def _value(rules: AgendaRules, options: list[Option], entry: Json) -> int:
    """What one entry of a valid schedule is worth."""
    name, room = entry["meeting_id"], entry.get("room_id")
    step = (checker.instant(entry["start_time"]) - rules.grid.start) // rules.grid.seconds
    [option] = (each for each in options if each.cells[-1] == (name, step, room, None))
    guests = set(rules.meetings[name].optional) - set(entry.get("absent_person_ids", ()))
    present = guests.union(entry.get("chosen_person_ids", ()))
    people = (pair for choice in option.choices for pair in choice.people)
    return option.value + sum(value for value, cell in people if cell[3] in present)


def _components(rules: AgendaRules) -> list[list[str]]:
    """The groups of meetings that share no person, room or gap."""
    groups: list[tuple[set[tuple[str, ...]], list[str]]] = []
    for name, meeting in rules.meetings.items():
        held = rules.takes(name, None, meeting.weights)
        held |= {("room", room) for room in meeting.rooms if room is not None}
        joined = [group for group in groups if not held.isdisjoint(group[0])]
        groups = [group for group in groups if held.isdisjoint(group[0])]
        names = [other for _, others in joined for other in others]
        groups.append((held.union(*(each for each, _ in joined)), [*names, name]))
    return [names for _, names in groups]
