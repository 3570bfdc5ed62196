import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from slotproof import AsyncClient, Client, EpisodeSettings, SlotproofError
from tests.support.meetings import LOOK, check, person, sloped, submit, task
from tests.support.servers import wait_until


def test_the_defaults_depend_on_the_task(play):
    settings = play()[1]().settings
    assert (settings.max_turns, settings.max_tool_calls, settings.score_check_budget) == (10, 64, 3)
    assert (settings.reward_mode, settings.idle_timeout_seconds) == ("utility", 1800)
    # Solving takes two calls for each of 40 people, one for the room and one to submit.
    crowd = task(*(person(number, weight=1 / 40) for number in range(40)))
    settings = play(crowd, max_turns="auto")[1]().settings
    assert settings.max_turns == settings.max_tool_calls == 164


def test_a_finished_episode_has_every_metric(play):
    agent, view = play(reward_mode="ratio")
    agent.turn([LOOK, check("10:00")])
    assert (view().outcome, view().reward) == ("running", None)
    assert agent.turn([submit("10:30")])[0]["submitted"]
    episode = view()
    assert (agent.done, episode.outcome, episode.reward) == (True, "finished", pytest.approx(0.875))
    expected = {
        "submission_made": 1,
        "submission_valid": 1,
        "submission_optimal": 0,
        "oracle_optimal_score": 0.8,
        "submitted_to_optimal_ratio": 0.875,
        "optimality_gap": 0.1,
        "score_checks_used": 1,
        "score_checks_remaining": 2,
        "turns_used": 2,
        "tool_calls": 3,
        "tool_errors": 0,
    }
    assert {name: episode.metrics[name] for name in expected} == pytest.approx(expected)


def test_the_first_submission_is_final_even_if_invalid(play):
    agent, view = play()
    _, second, peek = agent.turn([submit("09:00"), submit("11:00"), check("11:00")])
    before = view(include_turns=True)
    (later,) = agent.turn([submit("11:00")])
    assert {reply["error_type"] for reply in (second, peek, later)} == {"budget_exhausted"}
    assert (before.outcome, before.reward) == ("finished", 0)
    assert [violation.kind for violation in before.violations] == ["attendee_unavailable"]
    assert view(include_turns=True) == before


@pytest.mark.parametrize(("calls", "refusals"), [(100, 100), (101, 1), (10_000, 1)])
def test_an_episode_that_is_over_answers_a_long_turn_with_one_refusal(play, calls, refusals):
    agent, view = play()
    agent.turn([submit("11:00")])
    before = view(include_turns=True)
    request = agent._request([LOOK] * calls, None)
    sent = agent._env.call(agent._env.stub.TakeTurn, request, as_agent=True)
    assert (len(sent.replies), sent.done) == (refusals, True)
    assert sent.ByteSize() < 500 * refusals
    # The client still gives each call a reply.
    replies = agent.turn([LOOK] * calls)
    assert [reply["error_type"] for reply in replies] == ["budget_exhausted"] * calls
    assert view(include_turns=True) == before


def test_turns_run_out_with_a_warning_and_an_empty_turn_counts(play):
    agent, view = play(max_turns=4)
    assert "warning" not in agent.turn([LOOK])[0]
    assert "2 turns left" in agent.turn([LOOK])[0]["warning"]
    agent.turn([])
    agent.turn([check("11:00")])
    assert agent.done
    assert (view().outcome, view().end_reason, view().reward) == ("truncated", "max_turns", 0)
    assert view().metrics["optimality_gap"] == pytest.approx(0.8)


@pytest.mark.parametrize("budget", [{"max_turns": 1}, {"max_tool_calls": 2}])
def test_a_submission_with_the_last_of_a_budget_counts(play, budget):
    agent, view = play(**budget)
    agent.turn([LOOK, submit("11:00")])
    assert view().reward == pytest.approx(0.8)


def test_a_call_past_the_budget_is_not_run(play):
    agent, view = play(max_tool_calls=2)
    assert [reply["ok"] for reply in agent.turn([LOOK, LOOK, submit("11:00")])] == [
        True,
        True,
        False,
    ]
    assert (view().end_reason, view().reward, view().metrics["tool_calls"]) == (
        "max_tool_calls",
        0,
        2,
    )


def test_a_check_past_the_budget_reveals_nothing(play):
    agent, _ = play(score_check_budget=0)
    valid, invalid = agent.turn([check("11:00"), check("09:00")])
    assert valid["error_type"] == "budget_exhausted"
    assert valid | {"tool_calls_remaining": 0} == invalid | {"tool_calls_remaining": 0}


def test_an_idle_episode_is_truncated(play):
    agent, view = play(idle_timeout_seconds=0.05)
    wait_until(lambda: view().outcome != "running", "the episode expires")
    assert not agent.turn([submit("11:00")])[0]["ok"]
    assert (view().outcome, view().end_reason, view().reward) == ("truncated", "idle_timeout", 0)


def test_only_the_operators_own_failure_takes_back_the_zero_of_a_time_out(play, client):
    _, view = play(idle_timeout_seconds=0.05)
    wait_until(lambda: view().outcome != "running", "the episode expires")
    assert client.end_episode(view().episode_id).reward == 0
    client.end_episode(view().episode_id, failed=True)
    assert (view().end_reason, view().reward) == ("operator_failure", None)


def test_the_operator_ends_an_episode_as_abandoned_or_as_failed_but_only_once(client):
    first, second = (client.create_episode(sloped()).episode_id for _ in range(2))
    abandoned, failed = client.end_episode(first), client.end_episode(second, failed=True)
    assert (abandoned.outcome, abandoned.reward) == ("truncated", 0)
    assert (failed.outcome, failed.reward) == ("failed", None)
    assert client.end_episode(first, failed=True) == abandoned


def test_a_repeated_request_id_gets_the_same_answer_and_costs_nothing(play):
    agent, view = play()
    first = agent.turn([check("10:00")], request_id="a")
    last = agent.turn([submit("11:00")], request_id="b")
    assert agent.turn([check("10:00")], request_id="a") == first
    assert agent.turn([submit("11:00")], request_id="b") == last
    with pytest.raises(SlotproofError) as raised:
        agent.turn([check("11:00")], request_id="a")
    assert raised.value.code is StatusCode.ALREADY_EXISTS
    assert (view().metrics["turns_used"], view().metrics["score_checks_used"]) == (2, 1)


def test_a_repeated_create_gives_the_same_episode(client):
    first, again = (client.create_episode(sloped(), request_id="create-once") for _ in range(2))
    assert first.episode_id == again.episode_id
    client.join(first.token).turn([])
    assert client.join(again.token).remaining_turns == 9
    with pytest.raises(SlotproofError, match="different request"):
        client.create_episode(task(), request_id="create-once")


@pytest.mark.parametrize("streamed", [True, False])
def test_a_hundred_concurrent_checks_spend_exactly_the_budget(shared_servers, streamed):
    async def scenario():
        async with AsyncClient(**shared_servers.connection, stream_turns=streamed) as client:
            settings = EpisodeSettings(max_turns=200, max_tool_calls=200, score_check_budget=7)
            opened = await client.create_episode(sloped(), settings=settings)
            agent = await client.join(opened.token)
            turns = await asyncio.gather(*(agent.turn([check("10:00")]) for _ in range(100)))
            return [reply for (reply,) in turns], await client.get_episode(opened.episode_id)

    replies, episode = asyncio.run(scenario())
    assert sorted(reply["score_checks_remaining"] for reply in replies if reply["ok"]) == [
        *range(7)
    ]
    assert sorted(reply["remaining_turns"] for reply in replies) == [*range(100, 200)]
    assert (episode.metrics["score_checks_used"], episode.metrics["turns_used"]) == (7, 100)


@pytest.mark.long
def test_budgets_hold_across_two_processes_on_one_store(servers):
    replica = servers.start_both().start_env_replica()
    with (
        Client(**servers.connection) as one,
        Client(env=replica.address) as two,
        ThreadPoolExecutor(20) as threads,
    ):

        def at_once(settings, calls, **how):
            opened = one.create_episode(sloped(), settings=settings)
            agents = [one.join(opened.token), two.join(opened.token)] * len(calls)
            replies = threads.map(lambda agent, call: agent.turn([call], **how)[0], agents, calls)
            return list(replies), one.get_episode(opened.episode_id)

        roomy = EpisodeSettings(max_turns=200, max_tool_calls=200, score_check_budget=30)
        replies, episode = at_once(roomy, [check("10:00")] * 100)
        assert sum(reply["ok"] for reply in replies) == episode.metrics["score_checks_used"] == 30

        replies, episode = at_once(roomy, [check("10:00")] * 20, request_id="resent")
        assert (replies, episode.metrics["turns_used"]) == ([replies[0]] * 20, 1)

        for _ in range(10):
            replies, episode = at_once(roomy, [submit("10:00"), submit("11:00")])
            (counted,) = (reply for reply in replies if reply["ok"])
            assert episode.reward == counted["score"]
