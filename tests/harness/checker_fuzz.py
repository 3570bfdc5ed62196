"""Fuzzes the certificates' checker. Whatever it accepts, the plain scorers must agree with.

    ./run python -m tests.harness.checker_fuzz [SEEDS]

Each target takes a seed, fails by an assertion, and counts what became of its inputs.
"""

import json
import math
import sys
import time
from collections import Counter
from copy import deepcopy
from datetime import datetime, timedelta
from functools import cache
from itertools import product
from random import Random

from pydantic import ValidationError

from slotproof import AgendaTask, GeneratorSettings, MeetingTask, checker, verify
from slotproof_oracle.families.registry import FAMILIES
from tests.support import plain_agenda, plain_meeting
from tests.support.agendas import planning_agenda
from tests.support.certificates import certified
from tests.support.meetings import window_json

_STEPS = 2_000_000
_ODD_VALUES = (
    *(None, True, False, "", "0", [], {}, [[]], [0, 0], "9999-12-31T23:59:59Z"),
    *(-1, 0, 1, 0.5, 1.0, 5e-324, 2**53, -(2**53), 10**400, math.inf, math.nan),
)


def mutated(data, draw, times):
    """A copy in which some values are dropped, repeated, nudged, swapped or made odd."""
    holder = [deepcopy(data)]
    for _ in range(times):
        if not (places := list(_places(holder[0]))):
            break
        # Each field is as likely as another, however many values it has.
        field = draw.choice(sorted({name for name, _, _ in places}))
        alike = [(parent, key) for name, parent, key in places if name == field]
        (parent, key), (other, other_key) = draw.choice(alike), draw.choice(alike)
        match draw.randrange(8):
            case 0 | 1:
                del parent[key]
            case 2 if isinstance(parent, list):
                parent.insert(key, deepcopy(parent[key]))
            case 3:
                parent[key] = deepcopy(draw.choice(_ODD_VALUES))
            case 4:
                parent[key] = deepcopy(other[other_key])
            case _:
                parent[key] = _nudged(parent[key], draw)
    return holder[0]


def _places(data, path=""):
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            name = f"{path}.{key if isinstance(data, dict) else ''}"
            yield name, data, key
            yield from _places(value, name)


def _nudged(value, draw):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return draw.choice([value + 1, value - 1, value * 2, -value, value * 0])
    if isinstance(value, str) and value.startswith("20") and value.endswith("Z"):
        shift = timedelta(seconds=draw.choice([-3600, -1800, -1, 1, 1800, 3600]))
        return (datetime.fromisoformat(value) + shift).isoformat().replace("+00:00", "Z")
    return value[::-1] if isinstance(value, list) else value


@cache
def _generated(number, **settings):
    settings = GeneratorSettings(**settings)
    [(task, _)] = FAMILIES[settings.family].generate(settings, range(number, number + 1))
    return certified(task)


def _plain_optimum(task):
    if task["family"] == "agenda":
        return plain_agenda.optimum(task)
    return max(plain_meeting.valid_scores(task).values(), default=None)


def _accepted(task, certificate):
    try:
        return checker.check_certificate(task, certificate, _STEPS)
    except checker.RejectedError:
        return None


def _assert_true(proof, optimum, *inputs):
    if optimum is None or proof.bound is None:
        is_true = optimum is None and proof.bound is None
    else:
        is_true = optimum - 1e-6 <= proof.best_score <= optimum + 1e-12 <= proof.bound + 2e-12
    assert is_true, f"{proof[:2]} is accepted, but the optimum is {optimum}: {json.dumps(inputs)}"


def _ways(task):
    """For each meeting, its entries: all of them, and those that are valid alone."""
    entries = [list(plain_agenda.entries(task, meeting)) for meeting in task["meetings"]]
    valid = [[e for e in each if plain_agenda.Held(task, e).is_valid_alone()] for each in entries]
    return entries, valid


def scores(seed):
    """The checker scores answers, valid or not, as the plain scorers do."""
    draw, counts = Random(seed), Counter()
    task = planning_agenda(seed).model_dump(mode="json")
    with checker.strictly():
        rules = checker.AgendaRules(task, checker.Work(_STEPS))
    entries, valid = _ways(task)
    for _ in range(30):
        pools = (draw.choice([e, *[v or e] * 5]) for e, v in zip(entries, valid, strict=True))
        schedule = [draw.choice(pool) for pool in pools]
        with checker.strictly():
            score = rules.score({"schedule": schedule})
        plain = plain_agenda.score(task, schedule)
        assert plain == (score if score is None else float(score)), json.dumps([task, schedule])
        counts["invalid" if plain is None else "valid"] += 1
    return counts


def meeting_scores(task):
    """The same for every window of a meeting, within the search hours or not."""
    with checker.strictly():
        rules = checker.MeetingRules(task, checker.Work(_STEPS))
    minutes, rooms = 30 * task["meeting_duration_slots"], [r["room_id"] for r in task["rooms"]]
    for day, minute, room in product(range(-1, task["num_days"] + 1), range(0, 1440, 30), rooms):
        score = rules.score(window_json(f"{minute // 60:02}:{minute % 60:02}", day, minutes, room))
        plain = plain_meeting.score(task, day, minute, minutes, room)
        assert (score is None) == (plain is None)
        assert score is None or abs(score - plain) < 1e-11


def cliques(seed):
    """Two terms that hold together in some placement are never taken for a clique."""
    draw, counts = Random(seed), Counter()
    task = planning_agenda(seed).model_dump(mode="json")
    with checker.strictly():
        rules = checker.AgendaRules(task, checker.Work(_STEPS))
    ways = [plain_agenda.Held(task, entry) for each in _ways(task)[1] for entry in each]

    def term(held):
        step = (int(held.start.timestamp()) - rules.grid.start) // rules.grid.seconds
        guests = sorted(held.present - rules.meetings[held.id].required)
        takes = draw.choice([(None, None), (held.room_id, None), *((None, who) for who in guests)])
        before, after = draw.choices([0, 0, 0, 1, 2], k=2)
        return [held.id, max(0, step - before), step + after, *takes]

    for _ in range(100 if ways else 0):
        one, other = draw.choices(ways, k=2)
        other = one if one.id == other.id else other
        terms = [term(one), term(other)]
        try:
            checker.read_clique(rules, terms, rules.meetings)
        except checker.RejectedError:
            counts["rejected"] += 1
            continue
        assert one is not other, json.dumps([task, terms])
        assert not plain_agenda.fit_together(task, one, other), json.dumps([task, terms])
        counts["accepted"] += 1
    return counts


def changed_tasks(seed):
    """A true certificate passes for a changed task only if it is true of that one too."""
    draw, counts = Random(seed), Counter()
    is_meeting = seed % 4 == 0
    original, solution = _generated(seed % 20) if is_meeting else certified(planning_agenda(seed))
    certificate = solution["certificate"]
    _assert_true(_accepted(original, certificate), _plain_optimum(original), original)
    for _ in range(12):
        task = mutated(original, draw, draw.randint(1, 3))
        if (proof := _accepted(task, certificate)) is None:
            counts["rejected"] += 1
            continue
        try:
            model = (MeetingTask if is_meeting else AgendaTask).model_validate(task)
        except ValidationError:
            counts["not a task"] += 1
            continue
        _assert_true(proof, _plain_optimum(model.model_dump(mode="json")), task, certificate)
        counts["accepted and true"] += 1
    return counts


def false_claims(seed):
    """No change to a certificate makes a poorer schedule, or a claim that none is valid, pass."""
    draw, counts = Random(seed), Counter()
    if seed % 2:
        task, solution = certified(planning_agenda(seed))
    else:
        task, solution = _generated(seed // 2 % 5, family="agenda", difficulty="medium")
    true = solution["certificate"]
    if (proof := _accepted(task, true)).bound is None:
        return counts
    answers = (mutated(true["answer"], draw, 1) for _ in range(40))
    poorer = [
        (score, answer)
        for answer in answers
        if (score := _score(proof, answer)) is not None and score < proof.best_score - 2e-6
    ]
    # The best of them is the smallest lie.
    lies = [(None, None), *sorted(poorer, key=lambda each: each[0])[-2:]]
    for (score, answer), _ in product(lies, range(8)):
        forged = deepcopy(true) | {"answer": answer}
        part = draw.choice(forged["parts"])
        drop = part["bound"] + 1 if answer is None else (proof.best_score - score) * true["scale"]
        part["bound"] = max(-1, part["bound"] - math.ceil(drop))
        forged = mutated(forged | {"answer": None}, draw, draw.randint(0, 4)) | {"answer": answer}
        assert _accepted(task, forged) is None, json.dumps([task, forged])
        counts["rejected"] += 1
    return counts


def _score(proof, answer):
    try:
        return proof.score(answer)
    except checker.RejectedError:
        return None


def lines(seed):
    """`verify` has a finding for any solution and grade, and never confirms a changed optimum."""
    draw, counts = Random(seed), Counter()
    task, solution = _generated(seed % 20) if seed % 2 else certified(planning_agenda(seed))
    grade = {
        "task_digest": solution["task_digest"],
        "reward": 1.0,
        "end_reason": "submitted",
        "settings": {"reward_mode": "gain"},
        "proposal": solution["certificate"]["answer"] or {"infeasible": True},
    }
    assert verify(task, solution, [grade]).holds
    for _ in range(12):
        line, grades = mutated(solution, draw, draw.randint(0, 2)), [mutated(grade, draw, 2)]
        found = verify(task, line, grades)
        counts[found.solution.result] += 1
        if found.solution.result == "holds":
            assert line["status"] == solution["status"], json.dumps([task, line])
            assert abs(line["best_score"] - solution["best_score"]) <= 1e-6, json.dumps(
                [task, line]
            )
    return counts


TARGETS = (scores, cliques, changed_tasks, false_claims, lines)


def main(seeds):
    for target in TARGETS:
        counts, began = Counter(), time.process_time()
        for seed in range(seeds):
            counts += target(seed)
        print(
            f"{target.__name__}: {dict(counts)} in {time.process_time() - began:.1f} s", flush=True
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
