"""A seeded sample of the checker's fuzzing, and checks that the fuzzing can find a flaw."""

from collections import Counter

import pytest
from hypothesis import given, settings

from slotproof import checker
from tests.harness import checker_fuzz as fuzz
from tests.support.strategies import meeting_tasks


def run(target, seeds):
    return sum(map(target, seeds), Counter())


@pytest.mark.parametrize(
    ("target", "seeds", "outcomes"),
    [
        (fuzz.scores, range(30), {"valid", "invalid"}),
        (fuzz.cliques, range(30), {"accepted", "rejected"}),
        (fuzz.changed_tasks, range(12), {"accepted and true", "rejected"}),
        (fuzz.false_claims, range(4), {"rejected"}),
        (fuzz.lines, range(10), {"holds", "fails"}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_checker_accepts_only_what_is_true(target, seeds, outcomes):
    assert run(target, seeds).keys() >= outcomes


@settings(max_examples=25)
@given(meeting_tasks(days=(1, 2, 3)))
@pytest.mark.long
def test_the_checker_scores_every_window_as_the_plain_scorer_does(task):
    fuzz.meeting_scores(task)


def _forgets_the_ranges(original):
    return lambda rules, a, b: original(rules, a._replace(last=a.first), b._replace(last=b.first))


def _skips_a_better_option(original):
    return lambda options, bound: original(options, original(options, bound))


@pytest.mark.parametrize(
    ("target", "owner", "name", "flawed"),
    [
        (fuzz.scores, checker.Meeting, "charge", lambda _: lambda *_: checker.ZERO),
        (fuzz.cliques, checker.AgendaRules, "clash", _forgets_the_ranges),
        (fuzz.changed_tasks, checker, "check_part", lambda _: lambda _, part, __: part["bound"]),
        (fuzz.false_claims, checker, "next_value", _skips_a_better_option),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_fuzzing_finds_a_flaw_that_is_put_into_the_checker(
    monkeypatch, target, owner, name, flawed
):
    monkeypatch.setattr(owner, name, flawed(getattr(owner, name)))
    # Odd seeds make their own certificates, so no flawed one is left in a cache.
    with pytest.raises(AssertionError, match="task_id"):
        run(target, range(1, 200, 2))
