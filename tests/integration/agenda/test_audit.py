"""`slotproof audit` on agendas."""

from statistics import fmean

import pytest

from slotproof._families.agenda.task import AgendaTask
from slotproof._wire.tasks import decode_solution
from slotproof_oracle.families.agenda.audit.canonical_form import canonical_form
from slotproof_oracle.families.agenda.audit.positions import Positions
from slotproof_oracle.families.agenda.proofs import solve
from slotproof_oracle.families.agenda.solver.tables import Tables
from tests.support import agendas
from tests.support.agendas import (
    agenda,
    at,
    beyond_greedy,
    contested,
    gap,
    hours,
    meeting,
    person,
    planning_agenda,
    pool,
    random_agenda,
    valid_schedules,
)
from tests.support.reference_data import shared_lines

MIXED = ("--family", "agenda", "--difficulty", "easy", "--set", "infeasible_probability=0.4")
CLASHING = agenda(meeting("a", "ana", minutes=120), meeting("b", "ana", minutes=120))
TOO_LONG = agenda(meeting("a", "ana", minutes=200))


def plain(task):
    return task.model_dump(mode="json") if isinstance(task, AgendaTask) else task


@pytest.fixture
def audit(cli):
    def run(*lines, flags=()):
        return cli("audit", cli.write("tasks.jsonl", *map(plain, lines)), "--json", *flags).json

    return run


def raised(report):
    return {name for name, share in report["flags"].items() if share}


def test_each_policy_earns_what_it_should(audit):
    report = audit(contested(score_check_budget=20))
    sampled = report["rewards"].pop("random_valid")
    assert report["reward_mode"] == "gain"
    assert report["rewards"] == {
        "declare_infeasible": 0,
        "first_fit": 0,
        "midday": 1,
        "greedy": 0,
        "greedy_checks": 1,
        "single_moves": 0,
        "greedy_passes": 1,
        "no_weights": 1,
        "no_preferences": 1,
    }
    assert 0 < sampled < 1
    assert report["policies"]["random_valid"] == pytest.approx((0.7 + 0.2 * sampled) / 0.9)
    assert report["policies"]["greedy"] == report["policies"]["first_fit"] == pytest.approx(7 / 9)
    assert audit(contested(), flags=("--score-check-budget", 1))["rewards"]["greedy_checks"] == 0


def test_single_moves_go_on_until_none_gains(audit):
    # The first meeting can reach 10:00 only once the second has left it for 11:00.
    ana = person("ana", preferred_hours=hours("10:00", "12:00"), early_penalty_per_hour=0.5)
    bo = person("bo", preferred_hours=hours("11:00", "12:00"), early_penalty_per_hour=0.5)
    first = meeting("first", "ana", latest_end_time=at("11:00"))
    task = agenda(first, meeting("second", "ana", "bo"), people=[ana, bo], step_minutes=60)
    assert audit(task)["rewards"]["single_moves"] == 1


def test_the_verdict_judges_gain_and_warns_of_ratio(audit):
    verdict = audit(beyond_greedy(), flags=("--score-check-budget", 1))["verdict"]
    assert "a cheap trick: no_weights" in verdict
    assert "The strongest policy that does not is" in verdict
    assert "of the full gain reward" in verdict
    assert "With the ratio reward in place of gain, greedy would earn 78.6%" in verdict


def test_declaring_earns_the_share_of_infeasible_tasks(audit):
    report = audit(contested(), CLASHING, TOO_LONG, contested(step_minutes=30))
    assert (report["tasks"], report["rated_tasks"]) == (4, 2)
    assert report["rewards"]["declare_infeasible"] == report["flags"]["infeasible"] == 0.5
    assert report["flags"]["plainly_infeasible"] == 0.25

    verdict = audit(CLASHING)["verdict"]
    assert "barely tell skill from a cheap trick: declare_infeasible" in verdict


def test_greedy_earns_what_the_agent_earns_and_a_file_gives_the_same_report(cli):
    lines = cli("generate", *MIXED, "-n", 5).lines
    name = cli.write("tasks.jsonl", *lines)
    report, generated = (
        cli("audit", *source, "--json").json for source in ([name], [*MIXED, "-n", 5])
    )
    assert 0 < report["flags"]["infeasible"] < 1
    assert not report["flags"]["wrong_stored_answer"]
    assert not report["flags"]["fails_criteria"]
    assert sum(generated["rejections"].values()) == pytest.approx(
        5 * (generated["distributions"].pop("attempts")["mean"] - 1)
    )
    assert report == generated | {"name": name, "rejections": {}}
    played = cli("eval", name, "--agent", "greedy", "--json").json["mean"]["reward"]
    assert report["rewards"]["greedy"] == pytest.approx(played)


def test_tasks_by_level_are_held_to_their_own_criteria(cli):
    report = cli("audit", "--family", "agenda", "--set", "level=4", "-n", 6, "--json").json
    assert not report["flags"]["fails_criteria"]
    attempts = report["distributions"]["attempts"]["mean"]
    assert sum(report["rejections"].values()) == pytest.approx(6 * (attempts - 1))
    assert report["rewards"]["greedy_passes"] == 0


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        (beyond_greedy(), set()),
        (beyond_greedy(difficulty="hard"), set()),
        (contested(), {"baseline_optimal"}),
        (
            agenda(
                meeting("a", pools=[pool("ana")]), people=[person("ana", time_zone="Etc/GMT+9")]
            ),
            {"baseline_optimal", "needs_no_planning", "unsocial_hours"},
        ),
        (agenda(meeting("a", "ana")), {"baseline_optimal", "needs_no_planning"}),
        (
            agenda(meeting("a", "ana"), difficulty="easy"),
            {"baseline_optimal", "needs_no_planning", "fails_criteria"},
        ),
        (
            agenda(
                meeting("a", "ana"),
                people=[person("ana", time_zone="Asia/Tokyo")],
                end_time=at("12:30"),
            ),
            {"baseline_optimal", "needs_no_planning", "unsocial_hours"},
        ),
        (
            agenda(meeting("a", "bo", "ana?"), people=[person("ana", time_zone="Pacific/Apia")]),
            {"baseline_optimal", "needs_no_planning"},
        ),
    ],
)
def test_flags(audit, task, flags):
    assert raised(audit(task)) == flags


def entry(meeting_id, clock):
    return {"meeting_id": meeting_id, "start_time": at(clock)}


def test_stored_answers_are_held_to_the_proof(audit):
    best = [entry("light", "10:00"), entry("heavy", "09:00")]
    claims = {
        "right": (contested(), {"status": "OPTIMAL", "best_score": 0.9, "schedule": best[::-1]}),
        "right too": (CLASHING, {"schedule": [], "conflict_is_minimal": True}),
        "score": (contested(), {"best_score": 0.91}),
        "worse": (contested(), {"schedule": [entry("light", "09:00"), entry("heavy", "10:00")]}),
        "short": (contested(), {"schedule": best[:1]}),
        "malformed": (contested(), {"schedule": "soon"}),
        "none fits": (CLASHING, {"schedule": [entry("a", "09:00")]}),
    }
    lines = [{"task": plain(t) | {"task_id": n}, "oracle": said} for n, (t, said) in claims.items()]
    assert audit(*lines)["flag_examples"]["wrong_stored_answer"] == list(claims)[2:]


def test_duplicates_differ_only_in_labels_and_order():
    def task(first, second, ana="ana", **more):
        meetings = meeting(first, ana, "bo"), meeting(second, "bo", minutes=30)
        return agenda(*sorted(meetings, key=lambda each: each["meeting_id"]), **more)

    form = canonical_form(task("a", "b", gaps=[gap("a", "b", ordered=True)]))
    assert canonical_form(task("z", "y", "cy", gaps=[gap("z", "y", ordered=True)])) == form
    assert canonical_form(task("a", "b", gaps=[gap("b", "a", ordered=True)])) != form
    assert canonical_form(task("a", "b", "ana?", gaps=[gap("a", "b", ordered=True)])) != form
    assert len({repr(canonical_form(random_agenda(seed))) for seed in range(50)}) == 50


def test_pools_and_current_rooms_count_but_their_ids_do_not():
    def form(ana="ana", oak="oak", count=1, now=0):
        rooms = [{"room_id": oak, "capacity": 3}, {"room_id": "elm"}]
        current = {"start_time": at("09:00"), "room_id": rooms[now]["room_id"]}
        held = meeting("a", pools=[pool(ana, "bo", count=count)], current=current)
        return canonical_form(agenda(held, meeting("b", ana), rooms=rooms))

    assert form("zoe", "ash") == form()
    assert form(count=2) != form() != form(now=1)


def test_people_who_are_alike_are_told_apart_by_who_meets_whom():
    def form(*pairs):
        return canonical_form(agenda(*(meeting(f"m{n}", *pair) for n, pair in enumerate(pairs))))

    assert form("ab", "bc", "ca", "de", "ef", "fd") != form("ab", "bc", "cd", "de", "ef", "fa")


def test_a_reordered_task_is_a_duplicate():
    for task in [*map(random_agenda, range(50)), *map(planning_agenda, range(50))]:
        lists = ("people", "rooms", "meetings", "gaps")
        reordered = task.model_copy(update={name: getattr(task, name)[::-1] for name in lists})
        assert canonical_form(reordered) == canonical_form(task), task.task_id


def test_tied_starts_share_a_meeting_evenly(audit):
    report = audit(agenda(meeting("a", "ana"), people=[person("ana", time_zone="Asia/Kolkata")]))
    assert report["optimum"]["hour"] == pytest.approx({"14": 0.2, "15": 0.4, "16": 0.4})
    assert report["optimum"] == report["optimum_by_chance"]


def test_tied_starts_are_those_that_exhaustive_search_finds():
    compared = 0
    for seed in range(40):
        task = random_agenda(seed, meetings=2)
        solution, tables = solve(task, 60), Tables(task)
        if not (best := decode_solution(solution).schedule):
            continue
        tied = [each for score, each in valid_schedules(task) if score > solution.best_score - 1e-9]
        for n, starts in enumerate(Positions(tables, best).best_starts):
            moves = [s for s in tied if (s[:n], s[n + 1 :]) == (best[:n], best[n + 1 :])]
            assert set(map(tables.grid.time_of, starts.tolist())) == {
                s[n].start_time for s in moves
            }
            compared += 1
    assert compared > 20


def test_gates_and_the_page_have_the_rewards(cli):
    tasks = cli.write("tasks.jsonl", plain(contested()), plain(CLASHING))
    result = cli("audit", tasks, "--html", "a.html", "--fail-if", "rewards.greedy>0.4", status=1)
    assert "rewards.greedy is 0.5, which is > 0.4" in result.err
    assert ["greedy", "0.500", "0.778"] in [row.split()[:3] for row in result.out.splitlines()]
    assert "The mean gain reward" in (cli.folder / "a.html").read_text()
    assert "rewards.greedy" in cli("audit", tasks, "--fail-if", "rewards.gredy>0", status=2).err


@pytest.mark.parametrize(("name", "every"), [("calbench", 20), ("csplib046", 14), ("zones", 6)])
@pytest.mark.long
def test_reference_files(audit, name, every):
    lines = shared_lines(f"data/agenda/{name}.jsonl")[:25:every]
    report = audit(*lines)
    infeasible = fmean(line["oracle"]["status"] == "INFEASIBLE" for line in lines)
    assert report["rewards"]["declare_infeasible"] == pytest.approx(infeasible)
    assert report["flags"]["wrong_stored_answer"] == 0


def test_busy_ranges_that_cannot_be_bumped_are_the_same_however_they_are_split():
    def form(*times, **more):
        ranges = [agendas.busy(start, end, **more) for start, end in times]
        people = [agendas.person("ana", busy=ranges)]
        return canonical_form(agendas.agenda(agendas.meeting("m", "ana"), people=people))

    whole, split = [("09:00", "11:00")], [("10:00", "11:00"), ("09:00", "10:00")]
    assert form(*whole) == form(*split) != form(split[0])
    assert form(*whole, bump_penalty=0.2) != form(*split, bump_penalty=0.2)
