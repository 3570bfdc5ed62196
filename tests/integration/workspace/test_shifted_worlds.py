"""`pytest -m slow` on this file plays every kind at every one of the times."""

from datetime import datetime

import pytest

from slotproof_oracle.families.workspace.generator.presets import CHAIN_KINDS, KINDS

TIMES = (
    # The week of New Year, and its Sunday night, which is Monday in Sydney.
    "2026-12-30T11:00:00Z",
    "2027-01-03T22:50:00Z",
    # The hours in which American and European clocks change, and the weeks between.
    "2027-03-14T07:30:00Z",
    "2027-03-22T04:10:00Z",
    "2027-10-31T01:30:00Z",
    # A Saturday with no change of the clocks near, and a leap day.
    "2027-06-12T15:00:00Z",
    "2028-02-29T23:59:00Z",
)


def play(client, kind, now, difficulty, count):
    overrides = {"kinds": [kind], "now": now, "phrasing": "natural"}
    if kind not in CHAIN_KINDS:
        overrides["level"] = 2
    generator = {"family": "workspace", "difficulty": difficulty, "overrides": overrides}
    tasks = [each.task for each in client.generate(generator, count=count)]
    assert {task.world.now for task in tasks} == {datetime.fromisoformat(now)}
    assert [each["reward"] for each in client.evaluate("reference", tasks).records] == [1] * count


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long
def test_the_reference_earns_one_on_each_kind(client, kind):
    play(client, kind, TIMES[KINDS.index(kind) % len(TIMES)], "medium", 1)


@pytest.mark.slow
@pytest.mark.parametrize("now", TIMES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_reference_earns_one_at_every_time(client, kind, now):
    play(client, kind, now, "hard", 2)


def test_a_series_fits_one_free_busy_query_when_no_change_of_the_clocks_is_near(client):
    play(client, "create_series", "2027-06-12T15:00:00Z", "easy", 6)


def test_a_task_says_nothing_of_its_twin_at_another_time(client):
    def people(now):
        (generated,) = client.generate({"family": "workspace", "overrides": {"now": now}})
        return {person.email for person in generated.task.world.people}

    assert people("2027-06-01T09:00:00Z") == people("2027-06-01T11:00:00+02:00")
    assert people("2027-06-01T09:00:00Z") != people("2027-06-08T09:00:00Z")
