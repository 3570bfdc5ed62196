"""Hundreds of generated workspace tasks give an agent no shortcut."""

import re
from collections import Counter
from dataclasses import astuple

import pytest

from slotproof_oracle.families.workspace.generator.vocabulary import VOCABULARIES
from tests.harness.tells import check
from tests.support.workspace_tasks import draw, sample


def test_no_one_number_answers_many_questions():
    tasks = draw(indices=range(150), kinds="answer", phrasing="natural", events_per_person=0)
    for question in ("awaiting", "count"):
        asked = [task for task in tasks if task.intent.steps[0].question == question]
        numbers = Counter(task.goals[0].answer.number for task in asked)
        assert len(asked) > 15
        assert max(numbers.values()) < 0.5 * len(asked), (question, numbers)


def test_the_splits_share_no_name():
    train, test = (set(re.findall(r"[\w.-]{2,}", str(astuple(v)))) for v in VOCABULARIES.values())
    assert not train & test
    for split, foreign in (("train", "eval"), ("eval", "train")):
        used = {word for task in sample(split) for word in re.findall(r"\w+", task.request)}
        assert not used & set(VOCABULARIES[foreign].given_names + VOCABULARIES[foreign].projects)


@pytest.fixture(scope="module")
def splits():
    bare = {"events_per_person": 0, "calendar_count_range": [0, 0], "people_range": [6, 6]}
    options = bare | {"look_alike_probability": 0.7, "chain_length_range": [2, 4]}
    return [list(check.draw("medium", split, 105, **options)) for split in ("train", "eval")]


def test_no_classifier_finds_a_tell(splits):
    """So small a sample needs room for its error. The command has the full measurement."""
    train, test = ([check.example_of(task) for task in part] for part in splits)
    found = list(check.findings(train, test))
    assert len(found) == 10
    for each in (*found, *check.wording_findings(train, test)):
        assert each.excess < check.MARGIN + 2 * each.error, each


def test_every_classifier_finds_a_planted_tell(splits):
    train, test = ([check.example_of(task, plant=True) for task in part] for part in splits)
    for each in check.findings(train, test):
        assert each.excess > check.MARGIN + 2 * each.error, each


def test_every_obstacle_and_number_of_candidates_occurs(splits):
    goals = [goal for part in splits for task in part for goal in task.goals]
    assert {goal.refuse.code for goal in goals if goal.refuse} >= {
        *("no_access", "not_found", "no_free_time", "clash", "outside_hours", "access_remains")
    }
    assert {len(goal.ask.candidate_ids) for goal in goals if goal.ask} == {2, 3, 4}


OWN = {"task_id", "request", "phrasing"}


def test_a_pair_differs_only_in_its_words():
    tasks = sample()
    for explicit, natural in zip(tasks[::2], tasks[1::2], strict=True):
        assert (explicit.phrasing, natural.phrasing) == ("explicit", "natural")
        assert all(getattr(explicit, name) != getattr(natural, name) for name in OWN)
        words = dict.fromkeys(OWN, True) | {"script": {"follow_up": {"message"}}}
        assert explicit.model_dump(exclude=words) == natural.model_dump(exclude=words)
    assert len({task.pair_id for task in tasks}) == len(tasks) // 2
