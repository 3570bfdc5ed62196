"""The built-in agents earn what the audit predicts for their policies."""

import math

import pytest


@pytest.mark.parametrize(
    ("agent", "policy", "rollouts"),
    [("greedy", "earliest_valid", 1), ("random", "random", 15), ("prober", "blind_checks", 15)],
)
def test_built_in_agents_earn_what_the_audit_expects(cli, agent, policy, rollouts):
    tasks = ("--difficulty", "expert", "--split", "eval", "-n", 20, "--json")
    expected = cli("audit", *tasks).json["policies"][policy]
    played = cli("eval", *tasks, "--agent", agent, "-r", rollouts).json
    # On these tasks a share's standard deviation is below 0.3, so this is three standard errors.
    tolerance = 1e-9 if agent == "greedy" else 0.9 / math.sqrt(20 * rollouts)
    assert played["mean"]["submitted_to_optimal_ratio"] == pytest.approx(expected, abs=tolerance)


MIDDAY_AGENT = """
import re

def play(agent):
    minutes = int(re.search(r"Duration: (\\d+)", agent.prompt)[1])
    last_day = int(re.search(r"Days: 0 to (\\d+)", agent.prompt)[1])
    who = agent.call("view_attendee_constraints", attendee_id="attendee_1")["attendee"]
    hour = 12 - who["timezone_offset_hours"]
    days = sorted(range(last_day + 1), key=lambda day: abs(day - who["preferred_day"]))
    window = {"start_time_utc": f"{hour}:00", "duration_minutes": minutes, "room_id": "room_1"}
    score = lambda day: agent.call("check_proposal", day_index=day, **window)["score"]
    agent.call("submit_window", day_index=max(days[:2], key=score), **window)
"""


def test_an_agent_that_reads_no_calendar_earns_what_the_audit_expects(cli):
    (cli.folder / "midday.py").write_text(MIDDAY_AGENT)
    # With one zone and one preferred day, it does not matter which attendee the agent reads.
    alike = "--set", "timezone_offset_range=[0,0]", "--set", "preferred_day_spread=0"
    tasks = ("--difficulty", "expert", "--split", "eval", "-n", 20, "--json", *alike)
    tasks += ("--set", "peak_count_range=[1,1]")
    tasks += ("--set", "max_cheap_policy_ratio=1", "--set", "max_ablation_ratio=1")
    expected = cli("audit", *tasks).json["policies"]["midday_checks"]
    played = cli("eval", *tasks, "--agent", "midday:play").json
    assert 0.1 < played["mean"]["submitted_to_optimal_ratio"] == pytest.approx(expected)
