"""An episode is shown with the reason for its reward, its answer and the optimum."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from slotproof import EpisodeSettings
from slotproof._zones import zone_named
from slotproof_eval.report.calendars.blocks import MAX_WEEKS, Block, busy_blocks, weeks
from slotproof_eval.report.calendars.meeting import MeetingCalendar
from slotproof_eval.report.details import details_of
from slotproof_eval.results.reasons import reason_for
from slotproof_eval.results.run import Result
from slotproof_eval.results.sources import load_runs, stored_episode
from tests.support import meetings
from tests.support.office import AFTERNOON, event, office
from tests.support.reference_data import ROOT
from tests.support.results import grade
from tests.support.workspace_tasks import SMALL, draw

RELEASE = ROOT / "tests/integration/project/samples/1"
MONDAY = datetime(2027, 1, 11, tzinfo=UTC)


def hour(number):
    return MONDAY + timedelta(hours=number)


def detail_of(client, run):
    ((digest, episodes),) = run.by_task.items()
    return details_of(run.tasks[digest], episodes, client)[0]


def played(client, task, *calls):
    opened = client.create_episode(task, settings=EpisodeSettings(reward_mode="gain"))
    agent = client.join(opened.token)
    for tool, arguments in calls:
        assert agent.call(tool, **arguments)["ok"]
    client.end_episode(opened.episode_id)
    return opened.episode_id


def test_a_meeting_is_set_beside_the_optimum(cli, client):
    early = meetings.person(preferred_end_hour=10.0, late_penalty_per_hour=0.25)
    episode = played(client, meetings.task(early), ("submit_window", meetings.window_json("11:00")))
    said = cli("episodes", "show", episode).out
    did, best = said.split("An optimal answer")
    assert "It scores 0.5000, and the optimum is 1.0000." in did
    assert "Mon 2026-01-05 11:00-12:00, booked: The meeting (Room 1)" in did
    assert "Mon 2026-01-05 09:00-10:00, booked" in best
    assert '> submit_window {"day_index": 0' in best


def test_the_changes_of_an_unfinished_workspace_are_drawn(client):
    daily = {"recurrence": ["RRULE:FREQ=DAILY;COUNT=3"], "time_zone": "UTC"}
    events = [event("review"), event("notes"), event("daily", **daily)]
    goals = [{"cancel_event": {"event_id": "review"}}]
    task = office(events, sandbox=False, request="Cancel the review.", goals=goals)
    on = {"calendarId": "primary"}
    calls = (
        ("events_patch", on | {"eventId": "review", **AFTERNOON}),
        ("events_patch", on | {"eventId": "notes", "location": "Here"}),
        ("events_patch", on | {"eventId": "daily", "recurrence": ["RRULE:FREQ=DAILY;COUNT=2"]}),
    )
    detail = detail_of(client, stored_episode(client, played(client, task, *calls)))
    assert sorted((block.start, block.state) for block in detail.agent) == [
        (hour(24 + 9), "edited"),
        (hour(24 + 9), "vacated"),
        (hour(24 + 14), "moved"),
        (hour(72 + 9), "cancelled"),
    ]
    assert [(block.start, block.state) for block in detail.best] == [(hour(24 + 9), "cancelled")]
    assert detail.reason.causes == ["Stopped early"]


def test_the_witness_can_cancel_the_rest_of_a_long_series(client):
    weekly = event("weekly", recurrence=["RRULE:FREQ=WEEKLY"], time_zone="UTC")
    span = {"event_id": "weekly", "occurrence": "2027-01-19T09:00:00Z", "following": True}
    task = office([weekly], sandbox=False, request="End it.", goals=[{"cancel_event": span}])
    detail = detail_of(client, stored_episode(client, played(client, task)))
    assert (detail.notes, min(detail.best).start) == ([], hour(8 * 24 + 9))


@pytest.mark.parametrize("kind", ["reschedule", "create_series", "add_guest", "cancel_following"])
def test_a_right_episode_is_drawn_as_the_optimum_is(cli, client, kind):
    (task,) = draw("easy", range(1), kinds=kind, **SMALL)
    cli("eval", cli.write("tasks.jsonl", task.model_dump(mode="json")), "-o", "run")
    detail = detail_of(client, *load_runs([str(cli.folder / "run")]))
    assert sorted(detail.agent) == sorted(detail.best) != []


def test_every_family_of_the_released_run_is_drawn(client):
    (run,) = load_runs([str(RELEASE / "run")])
    for digest, episodes in run.by_task.items():
        (detail,) = details_of(run.tasks[digest], episodes, client)
        assert (detail.notes, detail.reason.verdict) == ([], "optimal")
        assert len(detail.agent) == len(detail.best) > 0


@pytest.mark.parametrize("name", ["grades.jsonl", "grades.csv"])
def test_a_grade_file_holds_its_labels(cli, name):
    cli("grade", RELEASE / "tasks.jsonl", RELEASE / "chat.jsonl", "-o", name)
    (graded,), (run,) = (load_runs([str(each)]) for each in (cli.folder / name, RELEASE / "run"))
    for digest in run.by_task:
        found, known = (
            [r.labels(digest).get(n) for n in ("family", "pair_id")] for r in (graded, run)
        )
        assert found == known


def test_a_replayed_transcript_and_a_bare_answer_are_drawn_from_their_grades(cli, client):
    tasks = cli.write("tasks.jsonl", meetings.task_json())
    window = meetings.window_json("11:00")
    rows = {"proposal": window}, {"turns": [[{"tool": "submit_window", "arguments": window}]]}
    cli.write("rows.jsonl", *({"task_id": "by-hand"} | row for row in rows))
    cli("grade", tasks, "rows.jsonl", "--replay", "-o", "grades.jsonl")
    for rollout in (0, 1):
        said = cli(
            "episodes", "show", "grades.jsonl", "by-hand", "--tasks", tasks, "--rollout", rollout
        )
        assert "11:00-12:00, booked" in said.out
    assert '> submit_window {"day_index": 0' in said.out


def test_a_replay_that_earns_another_reward_is_not_drawn(cli):
    shutil.copytree(RELEASE / "run", cli.folder / "run")
    record = json.loads((RELEASE / "run/episodes.jsonl").read_text().splitlines()[0])
    cli.write("run/episodes.jsonl", record | {"reward": 0.5})
    said = cli("episodes", "show", "run", record["task_id"]).out
    assert "these calls earn 1.000 and not 0.500" in said
    assert "What the agent did" not in said


def test_show_finds_a_rollout_and_keeps_text_from_driving_the_terminal(cli):
    turns = {
        "turns": [[{"tool": "\x1b[2J", "arguments": "x" * 5_000}]],
        "replies": [[{"ok": False}]],
    }
    cli.write("grades.jsonl", grade("first-task", 1), grade("first-task", 0, **turns))
    show = ("episodes", "show", "grades.jsonl")
    assert "2 rollouts" in cli(*show, "first-task").err
    said = cli(*show, "first-task", "--rollout", 1).out
    assert "> \\x1b[2J" in said
    assert "see --full" in said
    assert cli(*show, "first-task", "--rollout", 1, "--full").out.count("x") > 5_000
    assert cli(*show, "first-task", "--json").json["reason"]["verdict"] == "optimal"
    assert 'did you mean "first-task"' in cli(*show, "first-tusk", status=2).err
    assert "its last is 1" in cli(*show, "first-task", "--rollout", 2, status=2).err


@pytest.mark.parametrize(
    ("record", "verdict", "causes"),
    [
        (grade("t", None), "unscored", []),
        (grade("t", 1), "optimal", []),
        (grade("t", 0.5), "valid", ["Valid, but not the best"]),
        (grade("t", 0, end_reason="max_turns", metrics={}), "no answer", ["Ran out of turns"]),
        (
            grade("t", 0, metrics={}, violations=[{"kind": "person_busy", "message": "No."}] * 2),
            "invalid",
            ["Person busy"],
        ),
        (
            grade("t", 0.9, metrics=grade("t", 1)["metrics"] | {"needless_questions": 1}),
            "optimal",
            ["Needless question"],
        ),
    ],
)
def test_each_way_to_lose_reward_has_a_cause(record, verdict, causes):
    assert reason_for(Result.model_validate(record))[:2] == (verdict, causes)


def test_someone_with_two_events_at_once_is_busy_once():
    people = [[(hour(9), hour(11)), (hour(10), hour(12))], [(hour(-5), hour(10))]]
    found = [(b.start, b.end, b.share) for b in busy_blocks(people, hour(0), hour(24))]
    assert found == [(hour(0), hour(9), 0.5), (hour(9), hour(10), 1), (hour(10), hour(12), 0.5)]


def test_blocks_are_cut_at_local_midnight_and_a_week_that_differs_is_kept():
    calendar = MeetingCalendar(meetings.task())
    calendar.zone = zone_named("Asia/Kolkata")
    series = [Block(hour(168 * n + 18), hour(168 * n + 19), "Late", "booked") for n in range(10)]
    drawn = weeks(calendar, series[:-1], series)
    shown = drawn["weeks"][drawn["first"]]
    assert (shown["monday"], drawn["left_out"]) == ("2027-03-15", 10 - MAX_WEEKS)
    pieces = [(each["day"], each["start"], each["end"]) for each in shown["best"]]
    assert pieces == [(0, 23 * 60 + 30, 24 * 60), (1, 0, 30)]
