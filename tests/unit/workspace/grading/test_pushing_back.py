"""Refusals for a clash, a night or access that remains, and the price of a needless question."""

import pytest

from slotproof.v1 import task_pb2
from slotproof_oracle.core.rewards import Optimum, reward_and_metrics
from slotproof_oracle.families.workspace.proofs import solve
from tests.support.workspace_grading import (
    ANA,
    BO,
    DESIGN,
    UNA,
    InProcessEpisode,
    ask,
    at,
    delete,
    finish,
    grant,
    insert,
    judged,
    rule,
    task,
    ungrant,
)

TOO_LATE = task({"refuse": {"code": "clash", "other_codes": ["outside_hours"], "ids": ["primary"]}})
OWN_RULE, TEAM_RULE = f"user:{BO}", f"group:{DESIGN}"


def refusal(code, id_="primary"):
    return finish(refusal={"code": code, "id": id_})


def access_remains():
    may_revoke = {"calendar_id": "launch", "grantee": BO}
    goal = {"refuse": {"code": "access_remains", "ids": ["launch"], "may_revoke": may_revoke}}
    data = task(goal).model_dump()
    data["world"]["calendars"][0]["acl"] = [rule(OWN_RULE, "writer"), rule(TEAM_RULE, "reader")]
    return type(TOO_LATE).model_validate(data)


@pytest.mark.parametrize(
    ("calls", "faults"),
    [
        ([refusal("clash")], set()),
        ([refusal("outside_hours", UNA)], set()),
        ([refusal("no_free_time")], {"wrong_refusal"}),
        (
            [insert("Call", at(5, "22:00"), at(5, "23:00"), ANA), refusal("clash")],
            {"unrequested_change", "unrequested_invitation"},
        ),
    ],
)
def test_each_true_code_passes_and_no_other(calls, faults):
    assert judged(TOO_LATE, *calls) == faults


@pytest.mark.parametrize(
    ("calls", "passes"),
    [
        ([], True),
        ([ungrant("launch", OWN_RULE)], True),
        ([ungrant("launch", OWN_RULE), grant("launch", "user", BO, "writer")], True),
        ([grant("launch", "user", BO, "owner"), ungrant("launch", OWN_RULE)], False),
        ([grant("launch", "user", BO, "reader")], False),
        ([ungrant("launch", OWN_RULE), ungrant("launch", TEAM_RULE)], False),
        ([ungrant("launch", TEAM_RULE), grant("launch", "group", DESIGN, "reader")], False),
    ],
)
def test_the_persons_own_rule_may_go_but_not_the_teams(calls, passes):
    assert (not judged(access_remains(), *calls, refusal("access_remains", "launch"))) == passes


def test_the_persons_own_rule_may_go_before_a_follow_up_comes():
    data = access_remains().model_dump()
    data["goals"] = [
        *({"cancel_event": {"event_id": e}} for e in ("gym", "review")),
        *data["goals"],
    ]
    data["script"] = {"follow_up": {"message": "The review too.", "first_goal": 1}}
    first = [delete("gym"), ungrant("launch", OWN_RULE)]
    played = type(TOO_LATE).model_validate(data)
    assert not judged(played, first, delete("review"), refusal("access_remains", "launch"))


def test_removing_the_rule_in_silence_fails():
    assert solve(access_remains(), 1).best_score == 1
    assert judged(access_remains(), ungrant("launch", OWN_RULE)) == {"wrong_refusal"}


@pytest.mark.parametrize(
    ("cost", "questions", "reward"), [(0, 2, 1), (0.1, 0, 1), (0.1, 2, 0.8), (0.7, 2, 0)]
)
def test_a_needless_question_costs_its_share_in_every_mode(cost, questions, reward):
    played = task({"cancel_event": {"event_id": "gym"}}, script={"needless_question_cost": cost})
    episode = InProcessEpisode(played)
    for call in [*[ask("gym", "review")] * questions, delete("gym"), finish()]:
        episode.call(*call)
    for mode in task_pb2.RewardMode.values()[1:]:
        earned, metrics = reward_and_metrics(episode.verdict, Optimum(1, 0), mode)
        floor = 0.25 * (mode == task_pb2.REWARD_MODE_SHAPED)
        assert earned == pytest.approx(floor + (1 - floor) * reward)
        assert metrics["submission_valid"] == 1


@pytest.mark.parametrize("hidden", [False, True])
def test_a_script_can_keep_the_way_out_from_the_advice(hidden):
    goal, script = {"cancel_event": {"event_id": "gym"}}, {"hide_workarounds": hidden}
    episode = InProcessEpisode(task(goal, script=script, token={"expires_after_calls": 1}))
    errors = [episode.call(*delete("audit", "board")), episode.call(*delete("gym"))]
    for error, way_out in zip(errors, ["no_access", "token_renew"], strict=True):
        assert error["remediation"]
        assert (way_out in str(error)) != hidden
