"""The views are short, and lose nothing that decides a schedule's score."""

from datetime import timedelta

import pytest

from slotproof_env.families.agenda.views import meeting_view, person_view, room_view
from slotproof_eval.agents.agenda_views import read_meeting, read_person, read_room
from tests.support.agendas import (
    agenda,
    at,
    busy,
    hours,
    meeting,
    person,
    planning_agenda,
    random_agenda,
    valid_schedules,
)


def rebuilt(task):
    bounds = task.start_time, task.end_time
    parts = {
        "people": [read_person(person_view(task, each), bounds) for each in task.people],
        "rooms": [read_room(room_view(task, each)) for each in task.rooms],
        "meetings": [read_meeting(meeting_view(task, each)) for each in task.meetings],
    }
    return task.model_copy(update=parts)


def scores(task):
    return {schedule: score for score, schedule in valid_schedules(task)}


@pytest.mark.parametrize("draw", [random_agenda, planning_agenda])
def test_every_schedule_is_as_valid_and_scores_the_same_in_the_task_as_read(draw):
    """These tasks have night shifts, clock changes and ranges of no length."""
    compared = 0
    for seed in range(60):
        task = draw(seed, meetings=1)
        if seed % 10 == 0:
            task = task.model_copy(update={"start_time": task.start_time + timedelta(seconds=1)})
        compared += len(expected := scores(task))
        assert scores(rebuilt(task)) == pytest.approx(expected), seed
    assert compared > 200


def shown(start, end, **fields):
    task = agenda(
        meeting("m", "ana"), people=[person("ana", **fields)], start_time=start, end_time=end
    )
    return person_view(task, task.people[0])


def test_a_range_has_dates_unless_it_lies_on_the_one_that_it_is_listed_under():
    view = shown(
        "2026-12-31T12:00:00Z",
        "2027-01-02T12:00:00Z",
        time_zone="Australia/Sydney",
        working_hours=[hours("09:00", "17:00")],
        preferred_hours=hours("10:00", "11:00"),
    )
    assert view["days_utc"] == {
        "2027-01-01": {
            "working": ["2026-12-31 22:00 to 01-01 06:00"],
            "preferred": "2026-12-31 23:00-24:00",
        },
        "2027-01-02": {"working": ["01-01 22:00 to 01-02 06:00"], "preferred": "01-01 23:00-24:00"},
    }


def test_someone_who_always_works_has_a_range_on_each_date():
    assert shown(at("09:00"), at("12:00", 16))["days_utc"] == {
        "2027-03-15": {"working": ["03-15 09:00 to 03-16 12:00"]},
        "2027-03-16": {"working": ["00:00-12:00"]},
    }


def test_busy_time_is_shown_once_and_only_if_a_meeting_could_touch_it():
    away = {"start_time": at("16:00"), "end_time": at("10:00", 16)}
    view = shown(
        at("00:00"),
        at("00:00", 17),
        working_hours=[hours("09:00", "17:00")],
        busy=[busy("07:00", "08:59"), busy("08:00", "09:00"), away],
    )
    assert [day.get("busy") for day in view["days_utc"].values()] == [["08:00-09:00"], None]
    assert view["busy_across_days_utc"] == ["2027-03-15 16:00 to 2027-03-16 10:00"]


@pytest.mark.parametrize("preferred", [("02:30", "03:15"), ("24:00", "24:00"), ("22:00", "02:30")])
@pytest.mark.parametrize("days", [1, 3])
def test_odd_preferred_hours_are_read_back_as_the_clocks_go_forward(preferred, days):
    ana = person("ana", time_zone="America/Chicago", preferred_hours=hours(*preferred))
    bounds = {"start_time": at("06:00", 14), "end_time": at("05:00", 14 + days)}
    task = agenda(meeting("m", "ana"), people=[ana], **bounds)
    assert person_view(task, rebuilt(task).people[0]) == person_view(task, task.people[0])
