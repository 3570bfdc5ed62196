"""The stored answers of another implementation of the same rules."""

import pytest

from slotproof import MeetingProposal, MeetingTask
from tests.support.reference_data import shared_lines, shared_path

FILES = {"presets": 120, "edges": 34, "natural_plan": 100}


@pytest.mark.parametrize("name", FILES)
def test_solve_gives_every_stored_answer(cli, name):
    stored = shared_lines(f"data/meeting/{name}.jsonl")
    solved = cli("solve", shared_path(f"data/meeting/{name}.jsonl"), "--json").lines
    assert len(solved) == FILES[name]
    for line, solution in zip(stored, solved, strict=True):
        expected = line["oracle"]
        assert solution["task_id"] == line["task"]["task_id"]
        assert solution["status"] == ("OPTIMAL" if expected["valid_candidates"] else "INFEASIBLE")
        assert bool(solution["conflict"]) == (solution["status"] == "INFEASIBLE")
        assert solution["best_bound"] == solution["best_score"]
        assert solution["certified"]
        for field, value in expected.items():
            wanted = pytest.approx(value, abs=1e-9) if isinstance(value, float) else value
            assert solution[field] == wanted, (solution["task_id"], field)


@pytest.mark.parametrize("name", ["presets", "edges"])
def test_every_probe_gets_its_stored_verdict_with_a_proof(client, name):
    for line in shared_lines(f"data/meeting/{name}.jsonl"):
        task = MeetingTask.model_validate(line["task"])
        for probe in line["probes"]:
            valid, score = probe.pop("valid"), probe.pop("score")
            verdict = client.check(task, MeetingProposal(**probe), prove=True)
            assert (verdict.proved, verdict.valid) == (True, valid), (task.task_id, probe)
            assert verdict.score == pytest.approx(score, abs=1e-9)
            assert bool(verdict.violations) != valid


def test_the_published_answers_of_natural_plan_are_valid(client):
    for line in shared_lines("data/meeting/natural_plan.jsonl"):
        task = MeetingTask.model_validate(line["task"])
        assert client.check(task, MeetingProposal(**line["published_answer"])).valid


def test_the_planner_reaches_the_optimum_of_every_edge_case_that_has_one(cli):
    lines = [
        line
        for line in shared_lines("data/meeting/edges.jsonl")
        if line["oracle"]["valid_candidates"]
    ]
    summary = cli("eval", cli.write("edges.jsonl", *lines), "--json").json
    assert (summary["episodes"], summary["mean"]["submission_optimal"]) == (31, 1)
