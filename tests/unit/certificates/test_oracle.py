"""The oracle gives no optimum that the checker has not accepted."""

import pytest

from slotproof import SlotproofError
from slotproof._client import requests
from slotproof._wire.tasks import decode_solution, encode_task
from slotproof_oracle.core import certificates
from slotproof_oracle.families.agenda import proofs
from slotproof_oracle.families.agenda.certifier import parts
from slotproof_oracle.server import jobs
from tests.support import meetings
from tests.support.agendas import at, busy, contested
from tests.support.certificates import certified

WAYS = {
    "a solve": lambda task: jobs.solve_request(requests.solve(task, None)),
    "a reward": lambda task: jobs.solve_for_reward(encode_task(task), 60),
    "a task file": jobs.prove_optimum,
}


@pytest.mark.parametrize("task", [contested(), meetings.sloped()], ids=["agenda", "meeting"])
@pytest.mark.parametrize("way", WAYS)
def test_a_solution_is_certified_and_keeps_its_certificate_back(way, task):
    solution = decode_solution(WAYS[way](task)).model_dump()
    assert solution["certified"] is True
    assert "certificate" not in solution


@pytest.mark.parametrize(
    ("stricter", "found"),
    [
        ({"latest_end_time": at("10:00")}, "a schedule that scores higher"),
        ({"latest_end_time": at("09:30")}, "a valid schedule"),
    ],
)
@pytest.mark.parametrize("way", WAYS)
def test_a_solver_that_is_too_strict_fails_the_call(way, stricter, found, monkeypatch):
    data = contested().model_dump(mode="json")
    data["meetings"][0] |= stricter
    wrong = proofs.solve(type(contested()).model_validate(data), 60)
    monkeypatch.setattr(proofs, "solve", lambda *_, **__: wrong)
    with pytest.raises(SlotproofError, match=f"found {found}") as raised:
        WAYS[way](contested())
    assert raised.value.code.name == "INTERNAL"


def test_only_a_very_large_task_may_run_out_of_steps(monkeypatch):
    monkeypatch.setattr(certificates, "MAX_STEPS", 100)
    monkeypatch.setattr(certificates, "MAX_STEPS_IF_VERY_LARGE", 100)
    with pytest.raises(SlotproofError, match="could not be certified, since it takes more than"):
        certified(contested())
    rooms = [
        {"room_id": "oak", "busy": [busy("09:00", "10:00")] * (parts.VERY_LARGE_BUSY_RANGES + 1)}
    ]
    _, solution = certified(contested(rooms=rooms))
    assert (solution["status"], solution["certified"]) == ("OPTIMAL", False)
    assert "certificate" not in solution


def test_a_search_that_is_cut_short_is_not_certified(monkeypatch):
    unfinished = proofs.solve(contested(), 60)
    unfinished.status = "SOLVE_STATUS_FEASIBLE"
    monkeypatch.setattr(proofs, "solve", lambda *_, **__: unfinished)
    assert certified(contested())[1]["certified"] is False
