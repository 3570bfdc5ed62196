"""No certificate passes unless what it claims is true."""

from copy import deepcopy
from functools import cache
from itertools import product

import pytest

from slotproof import checker
from tests.support import meetings, plain_agenda
from tests.support.agendas import agenda, at, contested, gap, meeting, person, planning_agenda
from tests.support.certificates import certified


def ring():
    """Five meetings, of which neighbours share a person, and two hours that suit them.

    The LP holds half of each meeting in each hour, and no clique forbids that, so it takes a split.
    """
    likes = {"preferred_hours": {"start": "09:00", "end": "11:00"}, "late_penalty_per_hour": 0.5}
    held = [meeting(f"m{n}", f"p{n}", f"p{(n + 1) % 5}") for n in range(5)]
    return agenda(*held, people=[person(f"p{n}", **likes) for n in range(5)], step_minutes=60)


@cache
def _true_claim():
    return certified(ring())


@pytest.fixture
def claim():
    task, solution = deepcopy(_true_claim())
    assert float(checker.check_solution(task, solution).best_score) == 0.9
    [part] = solution["certificate"]["parts"]
    assert "split" in part["nodes"][0]
    return task, solution, part


def assert_rejected(task, solution, why):
    with pytest.raises(checker.RejectedError, match=why):
        checker.check_solution(task, solution)


def restated(task, solution, hours):
    """The solution with another valid schedule, and every score to match."""
    schedule = [
        {"meeting_id": f"m{n}", "start_time": at(f"{h:02}:00")} for n, h in enumerate(hours)
    ]
    score = plain_agenda.score(task, schedule)
    certificate = solution["certificate"] | {"answer": {"schedule": schedule}}
    scores = {"best_score": score, "best_bound": score}
    return solution | scores | {"schedule": schedule, "certificate": certificate}


def test_a_poorer_schedule_with_its_score_restated(claim):
    task, solution, part = claim
    poorer = restated(task, solution, [11, 9, 11, 9, 10])
    assert poorer["best_score"] == 0.8
    assert_rejected(task, poorer, "another answer may score higher")
    assert_rejected(task, poorer | {"certificate": solution["certificate"]}, "is not the best")
    part["bound"] = solution["certificate"]["scale"] * 8 // 10
    assert_rejected(task, poorer, "leaves a case open")


def test_each_dropped_node(claim):
    task, solution, part = claim
    nodes = part["nodes"]
    for dropped in range(1, len(nodes)):
        part["nodes"] = nodes[:dropped] + nodes[dropped + 1 :]
        assert_rejected(task, solution, "leaves a case open")
    part["nodes"] = []
    assert_rejected(task, solution, "leaves a case open")
    part["nodes"] = [*nodes, nodes[-1]]
    assert_rejected(task, solution, "more nodes than cases")


def test_a_branch_cannot_be_used_outside_its_case(claim):
    task, solution, part = claim
    del part["nodes"][0]["split"]
    assert_rejected(task, solution, "a row must be")


@pytest.mark.parametrize("number", [-1, 1.0, 0.5, True, None, "1", float("nan"), 2**53 + 1])
@pytest.mark.parametrize(("place", "name"), [(0, "a row"), (1, "a multiplier")])
def test_a_multiplier_or_row_that_is_no_natural_number(claim, number, place, name):
    task, solution, part = claim
    part["nodes"][-1]["multipliers"][0][place] = number
    assert_rejected(task, solution, f"{name} must be a whole number")


@pytest.mark.parametrize(
    ("clique", "why"),
    [
        ([["m0", 0, 0], ["m2", 0, 0]], "clique is false"),
        ([["m0", 0, 0], ["m1", 1, 1]], "clique is false"),
        ([["m0", 0, 0], ["m1", 0, 1]], "clique is false"),
        ([["m0", 0, 1], ["m1", 1, 1]], "clique is false"),
        ([["m0", 0, 0], ["m0", 0, 0]], "clique is false"),
        ([["m0", 0, 1], ["m0", 1, 2]], "clique is false"),
        ([["m0", 0, 0], ["m2", 0, 0, None, "p0"]], "no choice"),
        ([["m0", 0, 0, None, "p0"]], "no choice"),
        ([["m0", 0, 0, "oak"], ["m2", 0, 0, "oak"]], "room of no use"),
        ([["m0", 1, 0], ["m1", 1, 0]], "last step"),
        ([["m0", -1, 0]], "first step"),
        ([["m9", 0, 0]], "outside its part"),
    ],
)
def test_a_false_clique(claim, clique, why):
    task, solution, part = claim
    part["cuts"][0] = {"clique": clique}
    assert_rejected(task, solution, why)


def test_a_daily_limit_that_the_task_lacks(claim):
    task, solution, part = claim
    part["cuts"][0] = {"person_id": "p0", "date": "2027-03-15"}
    assert_rejected(task, solution, "daily limit that the task lacks")


def test_two_terms_that_pass_as_a_clique_never_hold_in_one_valid_schedule():
    passed = 0
    for seed in range(12):
        task = planning_agenda(seed, steps=4).model_dump(mode="json")
        for who in task["people"]:
            who.pop("max_meetings_per_day", None)
        task["meetings"] = task["meetings"][:2]
        names = [each["meeting_id"] for each in task["meetings"]]
        task["gaps"] = (
            [gap(*names, 15, ordered=seed % 4 == 0)] if names[1:] and seed % 2 == 0 else []
        )
        with checker.strictly():
            rules = checker.AgendaRules(task, checker.Work(10**9))
            entries = (plain_agenda.entries(task, each) for each in task["meetings"])
            valid = (s for s in product(*entries) if plain_agenda.score(task, s) is not None)
            together = {pair for s in valid for pair in product(cells_in(rules, s), repeat=2)}
            terms = [
                (name, first, first + width, room, who)
                for name, held in rules.meetings.items()
                for room, who in [(None, None), *choices_of(held)]
                for first, width in product(range(3), (0, 1))
            ]
            for pair in product(terms, repeat=2):
                try:
                    checker.read_clique(rules, pair, names)
                except checker.RejectedError:
                    continue
                cells = (checker.cells_of([checker.Term(*term)]) for term in pair)
                assert together.isdisjoint(product(*cells)), (seed, pair)
                passed += bool(together)
    assert passed > 500


def choices_of(held):
    people = sorted(held.weights.keys() - held.required)
    return [(room, None) for room in held.rooms if room] + [(None, who) for who in people]


def cells_in(rules, schedule):
    for entry in schedule:
        name, held = entry["meeting_id"], rules.meetings[entry["meeting_id"]]
        step = (checker.instant(entry["start_time"]) - rules.grid.start) // rules.grid.seconds
        people = {*held.optional, *entry["chosen_person_ids"]} - {*entry["absent_person_ids"]}
        yield from ((name, step, None, who) for who in [None, *people])
        yield name, step, entry["room_id"], None


def test_another_tasks_certificate(claim):
    task, solution, _ = claim
    assert_rejected(task | {"task_id": "other"}, solution | {"task_id": "other"}, "another task's")
    # The same schedule is valid here, and has the same score, but all five now fit before 11:00.
    task["meetings"][0]["attendees"][0]["person_id"] = "spare"
    task["people"].append(task["people"][0] | {"person_id": "spare"})
    assert_rejected(task, solution, "clique is false")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"version": 2}, "version is not 1"),
        ({"version": True}, "version must be"),
        ({"answer": None}, "an answer may be valid"),
        ({"answer": {"schedule": []}}, "answer is not valid"),
        ({"parts": []}, "leave out a meeting"),
        ({"answer": None, "parts": []}, "leave out a meeting"),
        ({"scale": 0}, "scale must be"),
        ({"scale": 1}, "more nodes than cases"),
        ({"scale": 2**53}, "leaves a case open"),
    ],
)
def test_a_changed_field(claim, change, why):
    task, solution, _ = claim
    solution["certificate"] |= change
    assert_rejected(task, solution, why)


def test_rounding_counts_against_the_bound(claim):
    """At a scale of 1 every value rounds to 0, so the tree truly proves a bound of 0."""
    task, solution, part = claim
    solution["certificate"]["scale"] = 1
    part |= {"bound": 0, "cuts": [], "nodes": [{"multipliers": []}]}
    assert_rejected(task, solution, "another answer may score higher")


@pytest.mark.parametrize(
    ("part", "why"),
    [
        ({"meeting_ids": []}, "leaves a case open"),
        ({"meeting_ids": ["m0", "m0"]}, "repeats or invents"),
        ({"meeting_ids": ["m9"]}, "repeats or invents"),
        ({"bound": -2}, "a bound must be"),
        ({"nodes": [{"multipliers": [], "split": []}, {"multipliers": [[0, 9]]}]}, "a case open"),
    ],
)
def test_a_false_claim_of_infeasibility(claim, part, why):
    task, solution, _ = claim
    usual = {"meeting_ids": ["m0"], "bound": -1, "cuts": [], "nodes": [{"multipliers": []}]}
    solution["certificate"] |= {"answer": None, "parts": [usual | part]}
    assert_rejected(task, solution, why)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"status": "INFEASIBLE"}, "status should be OPTIMAL"),
        ({"best_score": 0.9000001}, "best_score should be 0.9"),
        ({"best_score": float("nan")}, "best_score should be 0.9"),
        ({"best_bound": 1.0}, "best_bound should be 0.9"),
        ({"schedule": []}, "gives no answer"),
        ({"certificate": None}, "no certificate"),
    ],
)
def test_a_solution_that_says_more_than_its_certificate(claim, change, why):
    task, solution, _ = claim
    assert_rejected(task, solution | change, why)


def test_a_meetings_forgeries():
    task, solution = certified(meetings.sloped())
    poorer = meetings.window_json("10:00")
    assert 0 < checker.check_solution(task, solution).score(poorer) < solution["best_score"]
    for answer, why in [(poorer, "may score higher"), (None, "an answer may be valid")]:
        certificate = solution["certificate"] | {"answer": answer}
        assert_rejected(task, solution | {"certificate": certificate}, why)
    for change, why in [
        ({"best_proposals": [poorer]}, "is not the best"),
        ({"best_proposals": [*solution["best_proposals"], poorer]}, "is no tie"),
        ({"best_proposals": [meetings.window_json("08:00")]}, "is not valid"),
        ({"valid_candidates": 0, "random_baseline_score": 0}, "count of candidates"),
        ({"random_baseline_score": 0.5}, "baseline is wrong"),
    ]:
        assert_rejected(task, solution | change, why)


def test_a_deep_tree_needs_no_recursion():
    task, solution = certified(contested())
    [part] = solution["certificate"]["parts"]
    # No term of an empty split holds, so its second case closes at once.
    depth, first = 1_500, len(part["cuts"])
    closing = [{"multipliers": [[first + n, 2**53]]} for n in reversed(range(depth))]
    part["nodes"] = [{"multipliers": [], "split": []}] * depth + part["nodes"] + closing
    assert float(checker.check_solution(task, solution).best_score) == 0.9


def test_what_is_too_large_is_refused_before_the_work(claim):
    task, solution, part = claim
    with pytest.raises(checker.TooLargeError, match="over 16,000,000 bytes"):
        checker.check_certificate(None, {"note": "x" * checker.MAX_CERTIFICATE_BYTES})
    for clique in [["m0", 0, 2**53]], [["m0", n, n] for n in range(8_000)]:
        part["cuts"][0] = {"clique": clique}
        with pytest.raises(checker.TooLargeError, match="more than 50,000,000 steps"):
            checker.check_solution(task, solution)
