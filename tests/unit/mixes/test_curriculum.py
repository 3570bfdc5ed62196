"""The curriculum follows a learner, survives outages, and resumes exactly."""

import json
import math
from random import Random

import numpy as np
import pytest

from benchmarks.curriculum import LEARNERS, mixed_share
from slotproof import Curriculum, SlotproofError
from tests.support.reference_data import ROOT

SAMPLE = ROOT / "tests/integration/project/samples/1/curriculum.json"


def train(curriculum, rewards_at, groups):
    picked = []
    for _ in range(groups):
        picked.append(level := curriculum.pick())
        curriculum.record(level, rewards_at(level))
    return picked


def mixed_at(frontier):
    return lambda level: [float(level <= frontier), float(level < frontier)]


@pytest.mark.parametrize("learner", [LEARNERS[n] for n in (2, 4, 6)], ids=lambda each: each.name)
def test_it_keeps_twice_as_many_groups_mixed_as_uniform_levels(learner):
    assert mixed_share(learner, "curriculum", 100) >= 2 * mixed_share(learner, "uniform", 100)


def test_it_follows_a_learner_up_and_back_down():
    curriculum = Curriculum(range(1, 11))
    for frontier in (2, 9, 4):
        assert train(curriculum, mixed_at(frontier), 400)[-100:].count(frontier) > 80


def test_rewards_may_be_negative_continuous_or_an_array_and_rounding_is_no_spread():
    groups = {
        "harm": np.array([-0.25, 0.0], np.float32),
        "partial": [0.41, 0.47, None],
        "all harm": [-0.25, -0.25, math.nan],
        "rounding": [0.1 + 0.2, 0.3],
    }
    for options, expected in (({}, {"harm", "partial"}), ({"min_spread": 0.1}, {"harm"})):
        curriculum = Curriculum(groups, **options)
        train(curriculum, groups.get, 200)
        assert {level for level, share in curriculum.weights().items() if share > 0.1} == expected


def test_an_outage_loses_nothing_and_a_level_that_always_fails_gives_way():
    curriculum = Curriculum(range(1, 6))
    train(curriculum, mixed_at(3), 200)
    before = [(each["groups"], each["mixed"]) for each in curriculum.state_dict()["levels"]]
    train(curriculum, lambda _: [None, 1.0], 1000)
    assert [(e["groups"], e["mixed"]) for e in curriculum.state_dict()["levels"]] == before
    assert train(curriculum, mixed_at(3), 50).count(3) > 35
    picked = train(curriculum, lambda level: [None] * 2 if level == 5 else mixed_at(3)(level), 500)
    assert picked[-200:].count(5) < 20


def test_a_resumed_curriculum_picks_as_the_original(tmp_path):
    def noisy(seed):
        random = Random(seed)
        return lambda _: random.choices([None, 0, 1], [1, 6, 1], k=3)

    original = Curriculum([1, "1", "agenda:2"], seed=5, memory=30, min_spread=0.5)
    train(original, noisy(0), 50)
    original.pick()
    original.save(tmp_path / "state.json")
    copies = (
        Curriculum.load(tmp_path / "state.json"),
        Curriculum.from_state_dict(original.state_dict()),
    )
    expected = train(original, noisy(1), 100)
    assert [train(copy, noisy(1), 100) for copy in copies] == [expected] * 2
    assert len({tuple(train(Curriculum([1, 2], seed=n), noisy(1), 20)) for n in (0, 1)}) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_stored_sample_opens_whole_however_it_was_saved_again(tmp_path, encoding):
    (path := tmp_path / "state.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    curriculum = Curriculum.load(path)
    assert curriculum.state_dict() == json.loads(SAMPLE.read_text())
    assert [curriculum.pick() for _ in range(8)] == [2, "agenda:4", 2, 2, "agenda:4", 2, 2, 2]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "line 2: version: format 2 is newer"),
        ('"level": 2', '"level": 1', r"levels\[1\]: 1 is listed twice"),
        ('"mixed": ', '"mixed": 9e4, "x": ', "is not a known field"),
        ("]\n}", "", "is not JSON"),
    ],
)
def test_a_damaged_state_is_refused_with_its_file_and_line(tmp_path, old, new, words):
    (path := tmp_path / "state.json").write_text(SAMPLE.read_text().replace(old, new, 1))
    with pytest.raises(SlotproofError, match=f"state.json.*{words}"):
        Curriculum.load(path)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda _: Curriculum([]), "levels: must have at least 1"),
        (lambda _: Curriculum("123"), "levels: must be a list"),
        (lambda _: Curriculum(range(10**12)), "at most 1,000"),
        (lambda _: Curriculum([1], min_spread=-1), "min_spread"),
        (lambda own: own.record(3, [0, 1]), r"level: must be one of \[1, 2\], not 3"),
        (lambda own: own.record(1, 0.5), "a whole group"),
        (lambda own: own.record(1, [0, math.inf]), r"rewards\[1\]: must be a finite number"),
        (lambda own: own.record(1, ["0", "1"]), r"rewards\[0\]"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(use, words):
    curriculum = Curriculum([1, 2])
    with pytest.raises(SlotproofError, match=words):
        use(curriculum)
    assert curriculum.state_dict() == Curriculum([1, 2]).state_dict()
