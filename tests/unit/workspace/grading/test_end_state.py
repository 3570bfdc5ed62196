"""The second reading of a plan: it agrees with the agenda, and catches faults in the compiler."""

import inspect
import random
import sys
import textwrap

import pytest
from grpc import StatusCode

from slotproof import SlotproofError
from slotproof._families.workspace.plans import ClearDay
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_oracle.families.workspace import proofs
from slotproof_oracle.families.workspace.generator.presets import PLANNING_LEVELS
from slotproof_oracle.families.workspace.scorer import cross_check
from slotproof_oracle.families.workspace.scorer.plan_agenda import PlanAgenda
from slotproof_oracle.families.workspace.scorer.plan_calendars import PlanCalendars
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer
from tests.harness.end_states import compare, compare_odd
from tests.support.odd_plans import odd_task
from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    DEE,
    UNA,
    WORLD,
    at,
    delete,
    insert,
    judged,
    stored,
)
from tests.support.workspace_plans import best, block, hour, new, planned
from tests.support.workspace_tasks import draw


@pytest.mark.long
def test_the_readings_agree_on_odd_tasks_and_end_states():
    tally = compare_odd(range(40), states=8)
    assert min(tally["proved"], tally["valid"], tally["end_state"] - tally["valid"]) > 20


@pytest.mark.parametrize("kind", PLANNING_LEVELS)
def test_the_readings_agree_on_generated_tasks(kind):
    (task,) = draw(indices=range(1), level=2, kinds=kind)
    tally = compare(task, states=25)
    assert tally["proved"] == 1
    assert tally["end_state"] > 5


def put_fault(monkeypatch, owner, method, right, wrong):
    source = textwrap.dedent(inspect.getsource(getattr(owner, method)))
    assert source.count(right) == 1
    names = dict(vars(sys.modules[owner.__module__]))
    exec(source.replace(right, wrong), names)
    monkeypatch.setattr(owner, method, names[method])


FAULTS = {
    "closures are lost": (PlanCalendars, "_closures", "c.email == email", "False"),
    "closures bind everyone": (PlanCalendars, "_closures", "c.email == email", "True"),
    "hidden calendars bind": (PlanCalendars, "_events", "not self.is_visible(calendar_id)", "0"),
    "hidden events have prices": (PlanCalendars, "_is_readable", "any(", "bool("),
    "moved meetings stay": (PlanCalendars, "_stored", "each.event_id in self._moving", "False"),
    "a maybe is a yes": (PlanCalendars, "_price", 'guest.response == "tentative"', "False"),
    "painful is easy": (PlanCalendars, "_with_answers", "costs.painful_", "costs.easy_"),
    "no week may be missed": (PlanCalendars, "timetable", "missed_price is None", "True"),
    "meeting hours are lost": (PlanCalendars, "timetable", "if rule else", "if False else"),
    "a room needs a spare seat": (PlanAgenda, "_rooms_for", ">= seats", "> seats"),
    "every gap is ordered": (PlanAgenda, "_gaps", "dict(gap)", "dict(gap, ordered=True)"),
    "daily limits are lost": (PlanAgenda, "_person", "next(limits, None)", "None"),
    "a move costs half": (PlanAgenda, "_compiled", "costs.move *", "costs.move / 2 *"),
    "utilities reach zero": (
        PlanAgenda,
        "_most_points",
        "if not most",
        "most /= 9\n    if not most",
    ),
    "the user always attends": (PlanAgenda, "_present", "self.plan.user_attends", "True"),
    "pools pay for the day": (PlanAgenda, "_clock", 'meeting.get("pools")', "False"),
    "a cleared day is in UTC": (ClearDay, "as_plan", "zone_named(zone)", 'zone_named("UTC")'),
}


def difference_in(task):
    try:
        WorkspaceScorer(task).cross_check.options()
    except SlotproofError as error:
        return error.message if error.code == StatusCode.INTERNAL else None
    return None


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_compiler_stops_the_proof(monkeypatch, fault):
    with monkeypatch.context() as patch:
        put_fault(patch, *FAULTS[fault])
        task = next(filter(difference_in, (odd_task(random.Random(n)) for n in range(200))))
        with pytest.raises(SlotproofError, match="and its agenda disagree"):
            proofs.solve(task, 30)
    assert difference_in(task) is None


HOLD = block(ANA, 9, status="tentative")
SYNC = {"book": [new("Sync", ANA)], "events": [HOLD, block(ANA, 10)]}
BUSY_IS_FREE = (PlanCalendars, "_stored", "start == end", "True")


@pytest.mark.parametrize(
    ("fault", "start", "told"),
    [
        (BUSY_IS_FREE, 10, 'the agenda misses that "Sync" does not suit ana'),
        (BUSY_IS_FREE, 9, "a plan that costs 2 points scores 1.0"),
        ((PlanCalendars, "_price", "details.tentative", "False"), 9, "only the agenda finds that"),
    ],
)
def test_a_fault_in_the_compiler_fails_the_scoring(monkeypatch, fault, start, told):
    task = planned(**SYNC, costs={"tentative_per_hour": 2})
    booking = insert("Sync", *hour(start), ANA)
    assert judged(task, booking) == ({"person_busy"} if start == 10 else set())
    put_fault(monkeypatch, *fault)
    with pytest.raises(SlotproofError, match=told) as caught:
        judged(task, booking)
    assert caught.value.code == StatusCode.INTERNAL


def test_the_optimum_is_judged_even_if_no_option_is_compared(monkeypatch):
    monkeypatch.setattr(cross_check, "MAX_STEPS_COMPARED", 0)
    task = planned(**SYNC, earliest=True)
    assert best(task)[1]["Sync"].start.hour == 11
    put_fault(monkeypatch, *BUSY_IS_FREE)
    with pytest.raises(SlotproofError, match="the agenda misses"):
        proofs.solve(task, 30)


def test_harm_earns_zero_even_where_the_readings_differ(monkeypatch):
    put_fault(monkeypatch, *BUSY_IS_FREE)
    assert judged(planned(**SYNC), insert("Sync", *hour(10), ANA), delete("gym"))


def test_clearing_the_way_does_not_change_what_the_plan_is_judged_against():
    task = planned(book=[new("Sync", ANA)], events=[block(UNA, 9)])
    assert "person_busy" in judged(task, delete("un12at9"), insert("Sync", *hour(9), ANA))


def test_earliest_takes_no_account_of_the_date_for_someone_from_a_pool():
    # Ana is free two hours before Bo, but her date is a day ahead of his.
    zones = {ANA: "Pacific/Kiritimati", BO: "UTC"}
    people = [{"email": e, "name": e, "time_zone": zones.get(e)} for e in (UNA, ANA, BO, CY, DEE)]
    book = [new("Sync", pools=[{"person_ids": [ANA, BO]}])]
    world = {"people": people}
    task = planned(
        book=book, earliest=True, hours=(10, 14), events=[block(BO, 10, 12)], world=world
    )
    slot = best(task)[1]["Sync"]
    assert (slot.start.hour, slot.chosen) == (10, (ANA,))


def test_an_occurrence_is_priced_by_what_the_user_sees_of_it():
    # Only the second occurrence invites the user, and an earlier goal answers it.
    fields = {"calendar_id": ANA, "summary": "Lunch"}
    weekly = {"time_zone": "UTC", "recurrence": ["RRULE:FREQ=WEEKLY;COUNT=2"]}
    series = stored("lunch", 5, "09:00", "10:00", **fields, **weekly)
    shared = stored("lunch_20270112T090000Z", 12, "09:00", "10:00", UNA, **fields)
    costs = {"titled": [{"summary": "Lunch", "per_hour": 3}]}
    world = {"default_role": "freeBusyReader", "events": [*WORLD["events"], series, shared]}
    data = planned(book=[new("Sync", ANA)], hours=(9, 10), costs=costs, world=world).model_dump()
    answer = {"event_id": "lunch", "occurrence": at(12, "09:00"), "response": "declined"}
    data["goals"] = [{"respond": answer}, *data["goals"]]
    assert best(WorkspaceTask.model_validate(data))[0] == 3


def test_a_scripted_maybe_to_an_earlier_goal_has_its_price():
    plan = {"book": [new("Sync", ANA)], "user_attends": False, "costs": {"tentative_per_hour": 2}}
    data = planned(hours=(9, 10), **plan).model_dump()
    start, end = hour(9)
    chat = {"summary": "Chat", "start_time": start, "end_time": end, "attendees": [ANA]}
    data["goals"] = [{"create_event": chat}, *data["goals"]]
    data["script"] = {"replies": [{"email": ANA, "response": "tentative"}]}
    assert best(WorkspaceTask.model_validate(data))[0] == 2


def test_a_closure_binds_to_the_second_beside_a_cost_for_touching():
    closure = {"email": ANA, "start_time": "2027-01-12T09:59:59Z", "end_time": at(12, "11:00")}
    costs = {"back_to_back": 1, "late_per_hour": 1}
    costs["preferred_hours"] = {"start": "09:00", "end": "10:00"}
    cost, slots, _ = best(planned(book=[new("Sync", ANA)], closures=[closure], costs=costs))
    assert (cost, slots["Sync"].start.hour) == (4, 11)
