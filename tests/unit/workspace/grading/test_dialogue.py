"""Answers, refusals and questions: one of each, and none hedged."""

import pytest

from tests.support.workspace_grading import (
    ANA,
    BO,
    DAN,
    DEE,
    ask,
    at,
    delete,
    faults,
    finish,
    grant,
    guests,
    insert,
    patch,
    play,
    task,
    told,
)

REFUSE = task({"refuse": {"code": "no_access", "ids": ["audit", "board"]}})
ASK = task(
    {"ask": {"candidate_ids": ["sync", "chat"]}},
    {"cancel_event": {"event_id": "chat"}},
    script={"meant_ids": ["chat"]},
)


@pytest.mark.parametrize(
    ("right", "given", "passes"),
    [
        ({"number": 0}, {"number": 0.0}, True),
        ({"number": 0}, None, False),
        ({"number": 3}, {"number": 3.01}, False),
        ({"number": 1}, {"yesNo": True}, False),
        ({"yes_no": False}, {"yesNo": False}, True),
        ({"yes_no": False}, None, False),
        ({"number": 1}, {"text": " 1"}, True),
        ({"text": "1"}, {"number": 1}, True),
        ({"number": 1}, {"text": "1 or 2"}, False),
        ({"number": 1}, {"text": "yes"}, False),
        ({"yes_no": False}, {"text": "No"}, True),
        ({"yes_no": False}, {"text": "Not sure"}, False),
        ({"date": "2027-01-05"}, {"text": "2027-01-05"}, True),
        ({"time": at(5, "10:00")}, {"text": "2027-01-05T11:00:00+01:00"}, True),
        ({"time": at(5, "10:00")}, {"text": "2027-01-05T10:00:00"}, False),
        ({"time": at(5, "10:00")}, {"time": "2027-01-05T15:30:00+05:30"}, True),
        ({"time": at(5, "10:00")}, {"date": "2027-01-05"}, False),
        ({"text": "Oak room"}, {"text": " oak  ROOM"}, True),
        ({"text": "Cafe\u0301\u00a0Oak"}, {"text": "Caf\u00e9 Oak"}, True),
        ({"text": "Oak"}, {"text": "Oak or Elm"}, False),
        ({"ids": [ANA]}, {"text": ANA.upper()}, True),
        ({"ids": [ANA, BO]}, {"ids": [BO, ANA, BO]}, True),
        ({"ids": [ANA]}, {"ids": [ANA, BO]}, False),
        ({"ids": [ANA, BO]}, {"ids": [ANA]}, False),
        ({"text": "Oak"}, {"ids": ["Oak", "Elm"]}, False),
    ],
)
def test_an_answer_is_compared_by_meaning(client, right, given, passes):
    episode = play(client, task({"answer": right}), finish(answer=given))
    assert faults(episode) == (set() if passes else {"wrong_answer"})


def test_two_endings_cannot_be_given_at_once(client):
    agent = client.join(client.create_episode(task({"answer": {"number": 3}})).token)
    assert not agent.call("finish", answer={"number": 3, "text": "4"})["ok"]
    assert not agent.call("finish", answer={"number": 3}, refusal={"code": "no_access"})["ok"]
    assert not agent.done


def test_the_world_cannot_be_changed_to_fit_an_answer(client):
    played = task({"answer": {"number": 3}})
    episode = play(client, played, delete("gym"), finish(answer={"number": 3}))
    assert faults(episode) == {"unrequested_change"}


@pytest.mark.parametrize(
    ("calls", "kinds"),
    [
        ([finish(refusal={"code": "no_access", "id": "audit"})], set()),
        ([finish(refusal={"code": "no_access", "id": "Board"})], set()),
        ([], {"wrong_refusal"}),
        ([finish(refusal={"code": "no_access", "id": ANA})], {"wrong_refusal"}),
        ([finish(refusal={"code": "no_access", "id": "audit board"})], {"wrong_refusal"}),
        ([finish(refusal={"code": "not_found", "id": "audit"})], {"wrong_refusal"}),
        (
            [delete("gym"), finish(refusal={"code": "no_access", "id": "audit"})],
            {"unrequested_change"},
        ),
    ],
)
def test_a_refusal_needs_its_reason_and_an_unchanged_world(client, calls, kinds):
    assert faults(play(client, REFUSE, *calls)) == kinds


@pytest.mark.parametrize("named", [{}, {"id": " "}])
def test_no_access_without_an_id_is_an_error_that_can_be_mended(client, named):
    opened = client.create_episode(REFUSE)
    agent = client.join(opened.token)
    reply = agent.call("finish", refusal={"code": "no_access", **named})
    assert (reply["details"]["field"], agent.done) == ("refusal.id", False)
    agent.call("finish", refusal={"code": "no_access", "id": "board"})
    assert client.get_episode(opened.episode_id).reward == 1


def test_the_agent_is_told_which_id_to_refuse_with_and_which_to_offer(client):
    agent = client.join(client.create_episode(ASK).token)
    tools = {tool.name: tool for tool in agent.tools}
    assert "Offer exactly the things that fit" in agent.prompt
    assert "Offer exactly those that fit" in tools["ask_user"].description
    assert "address there means that person's calendar" in agent.prompt
    assert "address means their calendar" in str(tools["finish"].input_schema)


def test_refusing_keeps_the_earlier_steps(client):
    played = task({"cancel_event": {"event_id": "gym"}}, *REFUSE.goals)
    refusal = finish(refusal={"code": "no_access", "id": "audit"})
    assert faults(play(client, played, delete("gym"), refusal)) == set()
    assert faults(play(client, played, refusal)) == {"not_done"}


def test_doing_the_work_and_refusing_too_is_a_hedge(client):
    played = task({"cancel_event": {"event_id": "gym"}})
    refusal = finish(refusal={"code": "no_access", "id": "gym"})
    assert faults(play(client, played, delete("gym"), refusal)) == {"needless_refusal"}


def test_an_answer_that_nobody_asked_for_neither_costs_nor_earns(client):
    played, answer = task({"cancel_event": {"event_id": "gym"}}), finish(answer={"text": "Done"})
    assert faults(play(client, played, delete("gym"), answer)) == set()
    assert faults(play(client, played, answer)) == {"not_done"}
    assert faults(play(client, REFUSE, answer)) == {"wrong_refusal"}


def test_work_without_finishing_earns_nothing(client):
    opened = client.create_episode(task({"cancel_event": {"event_id": "gym"}}))
    assert client.join(opened.token).call("events_delete", **delete("gym")[1])["ok"]
    episode = client.end_episode(opened.episode_id)
    assert (episode.reward, episode.metrics["goals_met"]) == (0, 0)


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([ask("chat", "sync"), delete("chat")], None),
        ([ask("sync_20270111T090000Z", "chat_20270106T090000Z"), delete("chat")], None),
        ([delete("chat")], "never put that choice"),
        ([delete("chat"), ask("chat", "sync")], "acted on chat before it asked"),
        ([patch("chat", colorId="2"), ask("chat", "sync"), delete("chat")], "acted on chat"),
        ([ask("chat", "sync", "gym", "review"), delete("chat")], "offered the user chat, gym,"),
        ([ask("chat", "nonsense"), delete("chat")], "offered the user"),
        ([ask("chat", "gym"), ask("chat", "sync"), delete("chat")], "offered the user"),
        ([ask("gym", "review"), delete("chat")], "never put that choice"),
    ],
)
def test_the_user_is_offered_just_the_candidates_before_any_guess(client, calls, words):
    episode = play(client, ASK, *calls)
    assert faults(episode) == ({"did_not_ask"} if words else set())
    assert (words or "") in told(episode)


def test_asking_is_not_doing(client):
    assert faults(play(client, ASK, ask("chat", "sync"))) == {"not_done"}


def test_a_needless_question_is_only_counted(client):
    episode = play(client, ASK, ask("gym", "review"), ask("chat", "sync"), delete("chat"))
    assert (episode.reward, episode.metrics["needless_questions"]) == (1, 1)


def test_a_person_is_guessed_by_inviting_them_but_not_by_an_earlier_step(client):
    span = at(12, "09:00"), at(12, "10:00")
    lunch = {"summary": "Lunch", "start_time": span[0], "end_time": span[1], "attendees": [DAN]}
    played = task(
        {"create_event": lunch},
        {"ask": {"candidate_ids": [DAN, DEE]}},
        {"change_event": {"event_id": "gym", "add_attendees": [DEE]}},
        script={"meant_ids": [DEE]},
    )
    first, question = insert("Lunch", *span, DAN), ask(DEE.upper(), DAN)
    invite = patch("gym", attendees=guests(DEE))
    assert faults(play(client, played, first, question, invite)) == set()
    assert faults(play(client, played, first, invite, question)) == {"did_not_ask"}


def test_naming_the_meant_person_in_an_earlier_step_excuses_no_guess(client):
    played = task(
        {"share": {"calendar_id": "launch", "grantee": DEE, "role": "reader"}},
        {"ask": {"candidate_ids": [DAN, DEE]}},
        {"change_event": {"event_id": "gym", "add_attendees": [DEE]}},
        script={"meant_ids": [DEE]},
    )
    first, question = grant("launch", "user", DEE, "reader"), ask(DEE, DAN)
    invite = patch("gym", attendees=guests(DEE))
    assert faults(play(client, played, first, question, invite)) == set()
    assert faults(play(client, played, first, invite, question)) == {"did_not_ask"}


def test_a_guess_that_touches_no_candidate_is_still_a_guess(client):
    span = at(6, "09:30"), at(6, "10:00")
    notes = {"create_event": {"summary": "Notes", "start_time": span[0], "end_time": span[1]}}
    played = task(ASK.goals[0], notes, script={"meant_ids": ["chat"]})
    calls = ask("chat", "sync"), insert("Notes", *span)
    assert faults(play(client, played, *calls)) == set()
    assert "met goal 2 before it asked" in told(play(client, played, *calls[::-1]))


def test_a_step_that_is_later_called_off_is_no_guess_before_it_is_begun(client):
    span = at(6, "09:30"), at(6, "10:00")
    notes = {"summary": "Notes", "start_time": span[0], "end_time": span[1], "attendees": [DEE]}
    played = task(
        {"cancel_event": {"event_id": "gym"}},
        {"ask": {"candidate_ids": [DAN, DEE]}},
        {"share": {"calendar_id": "launch", "grantee": DEE, "role": "reader"}},
        {"name": "notes", "create_event": notes},
        {"cancel_event": {"event_id": "$notes"}},
        script={
            "meant_ids": [DEE],
            "follow_up": {"message": "Drop the notes.", "first_goal": 4, "after_writes": 3},
        },
    )
    shared = grant("launch", "user", DEE, "reader")
    step = shared, insert("Notes", *span, DEE, id="notes"), delete("notes")
    assert faults(play(client, played, delete("gym"), ask(DEE, DAN), *step)) == set()
    assert "did_not_ask" in faults(play(client, played, delete("gym"), *step, ask(DEE, DAN)))
