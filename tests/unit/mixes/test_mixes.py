"""A mix gives each part its share and each kind its turn, and bad ones are refused by name."""

import json
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof import EpisodeSettings, GeneratorSettings, MixPart, SlotproofError, read_tasks
from slotproof._interleaving import interleaved
from slotproof._wire.tasks import decode_generator, encode_generator
from slotproof.v1 import task_pb2
from slotproof_oracle.audit.examine import audit_run
from slotproof_oracle.core.family import SampledTask
from slotproof_oracle.families import mixes
from slotproof_oracle.families.registry import FAMILIES
from slotproof_oracle.families.workspace.generator.presets import CHAIN_KINDS, KINDS
from slotproof_oracle.server.jobs import prove_optimum

SMALL = "meeting:easy=2,agenda:1,workspace:easy"


def names(generator, indices):
    parts = map(generator.part_at, indices)
    return [(p.family, p.difficulty, p.overrides.get("level")) for p in parts]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(any), st.text(max_size=3))
def test_every_prefix_is_near_its_shares_and_numbers_each_sequence_in_order(weights, key):
    counts, total = Counter(), sum(weights)
    for index in range(2 * total):
        chosen, number = interleaved([*map(Fraction, weights)], key, index)
        assert number == counts[chosen]
        counts[chosen] += 1
        assert all(abs(counts[n] - (index + 1) * w / total) < 3 for n, w in enumerate(weights))
    assert [counts[n] for n in range(len(weights))] == [2 * weight for weight in weights]


def test_shares_hold_over_seeds_over_a_stride_and_far_out():
    mix = "meeting=0.9,agenda=0.1"
    firsts = [GeneratorSettings(mix=mix, seed=n).part_at(0).family for n in range(1000)]
    strided = [name[0] for name in names(GeneratorSettings(mix=mix), range(0, 10_000, 10))]
    assert 75 < firsts.count("agenda") < 125
    assert 75 < strided.count("agenda") < 125
    far = names(GeneratorSettings(mix=mix), range(10**18, 10**18 + 10))
    assert far.count(("agenda", "medium", None)) == 1


def test_a_range_shares_its_weight_and_a_part_inherits_the_preset():
    generator = GeneratorSettings(mix="meeting=2,agenda:easy=0,workspace:2-4=3", difficulty="hard")
    assert generator.families == ("meeting", "workspace")
    expected = {("meeting", "hard", None): 4} | {("workspace", "hard", n): 2 for n in (2, 3, 4)}
    assert Counter(names(generator, range(10))) == expected


@pytest.mark.parametrize(
    "mix",
    [
        " Meeting : EASY = 0.2 , workspace:1 - 3=0.3",
        {"meeting:easy": 2, "workspace:1-3": 3},
        ["meeting:easy=2", {"family": "workspace", "overrides": {"level": [1, 3]}, "weight": 3}],
        [MixPart(family="meeting", difficulty="easy", weight=2), "workspace:1-3=3"],
    ],
)
def test_each_way_to_write_a_mix_names_the_same_tasks_on_the_wire_and_as_json(mix):
    expected = names(GeneratorSettings(mix="meeting:easy=2,workspace:1-3=3"), range(15))
    generator = GeneratorSettings(mix=mix)
    assert names(decode_generator(encode_generator(generator)), range(15)) == expected
    stored = GeneratorSettings.model_validate_json(generator.model_dump_json())
    assert names(stored, range(15)) == expected


def test_the_order_is_pinned_since_a_change_would_give_other_tasks():
    order = "".join(name[0][0] for name in names(GeneratorSettings(mix=SMALL), range(16)))
    assert order == "mwmaammwammwwmam"


def test_a_task_depends_only_on_the_seed_and_its_index(client):
    tasks = [each.task for each in client.generate({"mix": SMALL}, count=4)]
    assert [task.family for task in tasks] == [
        name[0] for name in names(GeneratorSettings(mix=SMALL), range(4))
    ]
    assert [each.task for each in client.generate({"mix": SMALL}, start=2, count=2)] == tasks[2:]
    opened = client.create_episode({"mix": SMALL}, index=3)
    assert client.end_episode(opened.episode_id).task_id == tasks[3].task_id
    twins = client.generate({"mix": "meeting:easy,meeting:easy"}, count=4)
    assert len({each.task.attendees for each in twins}) == 4


def drawn_with(monkeypatch, mix, count):
    """The overrides that each task is drawn with, without the cost of drawing it."""
    for family in FAMILIES.values():
        monkeypatch.setattr(
            family, "generate", lambda _, indices: [SampledTask(n, Counter()) for n in indices]
        )
    return [part.overrides for _, part in mixes.sampled(GeneratorSettings(mix=mix), range(count))]


@pytest.mark.parametrize(
    ("mix", "kinds"),
    [
        ("workspace:easy", CHAIN_KINDS),
        ("workspace:hard", KINDS),
        ("workspace:9", ("plan_week", "negotiate")),
        ("agenda:5", ("plan_week", "absence", "room_closed")),
    ],
)
def test_no_kind_comes_again_before_all_have_come(monkeypatch, mix, kinds):
    drawn = [each["kinds"][0] for each in drawn_with(monkeypatch, mix, 2 * len(kinds))]
    assert sorted(drawn[: len(kinds)]) == sorted(drawn[len(kinds) :]) == sorted(kinds)


def test_each_kind_gets_both_phrasings_and_a_given_planning_share_holds(monkeypatch):
    drawn = [each for each in drawn_with(monkeypatch, "meeting,workspace:easy", 56) if each]
    assert len({(each["kinds"][0], each["phrasing"]) for each in drawn}) == 28
    overrides = {"kinds": ["share", "revoke", "absence"], "planning_share": 0.8}
    drawn = drawn_with(monkeypatch, [{"family": "workspace", "overrides": overrides}], 10)
    assert Counter(each["kinds"][0] for each in drawn) == {"absence": 8, "share": 1, "revoke": 1}


def test_the_tasks_themselves_have_the_kinds_in_turn():
    generator = GeneratorSettings(mix="workspace:easy")
    tasks = [each.task for each, _ in mixes.sampled(generator, range(len(CHAIN_KINDS)))]
    assert sorted(task.kind for task in tasks) == sorted(CHAIN_KINDS)


@pytest.mark.parametrize(
    ("mix", "words"),
    [
        ("meeting,agneda", 'mix[1].family: there is no family "agneda"; did you mean "agenda"?'),
        (
            "meeting,agenda:hard=-1",
            'weight of "agenda:hard" must be from 0 to 1,000,000,000, not -1',
        ),
        ("agenda=nan", 'the weight of "agenda" must be from 0 to 1,000,000,000, not nan'),
        ("agenda=inf", "not inf"),
        ("agenda=30%", 'the weight of "agenda" must be a number, not "30%"'),
        ("agenda=0,meeting=0", "every weight is 0"),
        ("meeting:3", "meeting tasks have no levels"),
        ("workspace:0", "mix[0].level: must be from 1 to 10"),
        ("workspace:5-2", "with the lowest first, not [5, 2]"),
        ("agenda:0.5", '"agenda:0.5" is not FAMILY[:PRESET][:LEVEL[-LEVEL]]'),
        ("agenda:easy:hard", "is not FAMILY"),
        ("meeting,,agenda", "has a part with no family"),
        ("", "has a part with no family"),
        (",".join(["meeting"] * 101), "at most 100 parts, not 101"),
        # Only the oracle knows these, and it says so whichever part the first task is of.
        ("meeting=1e6,agenda:hrad", 'mix[1] ("agenda:hrad"): difficulty: there is no preset'),
    ],
)
def test_a_bad_mix_is_refused_by_name_and_writes_nothing(cli, mix, words):
    assert words in cli("generate", "--mix", mix, "-n", 1, "-o", "t.jsonl", status=2).err
    assert not (cli.folder / "t.jsonl").exists()


def test_settings_that_contradict_a_mix_are_refused(cli, client):
    assert (
        "family: each part" in cli("eval", "--mix", "agenda", "--family", "meeting", status=2).err
    )
    assert "no levels" in cli("eval", "--mix", SMALL, "--set", "level=2", status=2).err
    part = {"family": "agenda", "level": 9, "overrides": {"kinds": ["absence"]}}
    with pytest.raises(SlotproofError, match=r'mix\[1\] \("agenda:9"\).*stop at level 6'):
        list(client.generate({"mix": ["meeting=1e6", part]}))
    sent = task_pb2.GeneratorSettings(mix=[{"family": "agenda", "weight": -2}])
    with pytest.raises(SlotproofError, match=r"generator\.mix\[0\]\.weight"):
        decode_generator(sent)


def test_a_generated_file_and_a_run_hold_the_same_tasks_and_the_run_resumes(cli):
    cli("generate", "--mix", SMALL, "--split", "eval", "-n", 4, "-o", "t.jsonl")
    command = "eval", "--mix", SMALL, "-n", 4, "-o", "run", "--json"
    summary = json.loads(cli(*command).out)
    assert read_tasks(cli.folder / "t.jsonl") == read_tasks(cli.folder / "run/tasks.jsonl")
    assert [(row["family"], row["tasks"], row["optimal"]) for row in summary["rewards"]] == [
        ("agenda", 1, 1),
        ("meeting", 2, 1),
        ("workspace", 1, 1),
    ]
    assert json.loads(cli(*command).out)["resumed"] == 4
    cli("eval", "--mix", "meeting", "-n", 4, "-o", "run", status=2)
    graded = cli("grade", "run/tasks.jsonl", "run/episodes.jsonl").out
    assert "== agenda: 1 task ==" in graded
    assert "These rewards are unlike" in graded


def test_the_oracle_audits_one_family_of_a_mix_at_a_time():
    mix, open_settings = GeneratorSettings(mix=SMALL), EpisodeSettings()
    assert audit_run(prove_optimum, mix, range(4), open_settings, "meeting").tasks == 2
    with pytest.raises(SlotproofError, match=r"run\.family: must be one of meeting, agenda"):
        audit_run(prove_optimum, mix, range(4), open_settings)


def test_an_exam_draws_a_mix_with_its_own_seed(client):
    exam = client.open_exam({"mix": SMALL}, count=4)
    summary = client.exam_results(exam, close=True).summary
    counts = {name: own["tasks"] for name, own in summary["families"].items()}
    assert counts == {"agenda": 1, "meeting": 2, "workspace": 1}
    with pytest.raises(SlotproofError, match='"meeting" have no present time'):
        client.open_exam({"mix": SMALL}, count=4, shift_to="now")
    shifted = client.open_exam({"mix": "workspace:easy"}, count=1, shift_to="2031-03-04T09:00Z")
    assert "2031" in client.join(shifted.seats[0].token).prompt
