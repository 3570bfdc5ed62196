"""Several answers in one `finish`, and an answer that any free time meets."""

import pytest

import slotproof
from tests.support.workspace_grading import (
    ANA,
    BO,
    DEE,
    InProcessEpisode,
    at,
    delete,
    faults,
    finish,
    judged,
    play,
    task,
    told,
)

COUNT, WHO = {"name": "count", "number": 2}, {"name": "who", "ids": [ANA, BO]}
REQUEST = 'How many come to the review ("count"), and who (\u201cwho\u201d)?'
# Both are at the review from 10:00 to 11:00.
FREE = {"calendar_ids": ["primary", ANA], "duration_minutes": 30}
FREE |= {"start_time": at(5, "09:45"), "end_time": at(5, "12:00")}


def named(*answers):
    return finish(answer={"named": list(answers)})


@pytest.mark.parametrize(
    ("ending", "problem"),
    [
        (named(COUNT, WHO), None),
        (named(WHO | {"ids": [BO, ANA]}, {"name": "Count", "text": "2"}), None),
        (named(COUNT), 'gave no answer named "who"'),
        (named(COUNT | {"number": 3}, WHO), 'answered "count" with 3'),
        (named(COUNT | {"name": "who"}, WHO | {"name": "count"}), 'answered "who" with 2'),
        (finish(answer={"number": 2}), 'gave no answer named "count"'),
    ],
)
def test_every_named_answer_must_be_right(client, ending, problem):
    episode = play(client, task({"answer": {"named": [COUNT, WHO]}}, request=REQUEST), ending)
    assert faults(episode) == ({"wrong_answer"} if problem else set())
    assert (problem or "") in told(episode)


def test_names_give_no_second_guess():
    played = task({"answer": {"number": 2}})
    assert judged(played, named(COUNT)) == set()
    assert judged(played, named(COUNT, {"name": "or", "number": 3})) == {"wrong_answer"}
    episode = InProcessEpisode(played)
    assert "is used twice" in str(episode.call(*named(COUNT, COUNT | {"name": "COUNT"})))
    assert episode.verdict is None


@pytest.mark.parametrize(
    ("clock", "passes"),
    [("11:00", True), ("11:30", True), ("09:45", False), ("11:31", False), ("09:30", False)],
)
def test_any_time_that_is_free_for_long_enough_and_in_range(client, clock, passes):
    played = task({"answer": {"free_time": FREE}})
    assert play(client, played, finish(answer={"time": at(5, clock)})).reward == passes


def test_time_that_an_earlier_goal_frees_is_free(client):
    free = {"name": "who", "free_time": FREE | {"end_time": at(5, "11:00")}}
    goals = {"cancel_event": {"event_id": "review"}}, {"answer": {"named": [COUNT, free]}}
    ending = named(COUNT, {"name": "who", "text": at(5, "10:15")})
    assert play(client, task(*goals, request=REQUEST), delete("review"), ending).reward == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"named": [COUNT]}, "give a single answer with no name"),
        ({"named": [COUNT, WHO | {"name": "review"}]}, "put it in the request, in quotes"),
        ({"named": [COUNT, {"name": "who"}]}, "is empty; give one of text"),
        ({"named": [COUNT, WHO], "number": 2}, "give only one"),
        ({"free_time": FREE | {"calendar_ids": ["anna@acme.example"]}}, "did you mean"),
        ({"free_time": FREE | {"calendar_ids": [ANA, DEE]}}, "needs the role freeBusyReader"),
        ({"free_time": FREE | {"duration_minutes": 61}}, "no start meets"),
        ({"free_time": FREE | {"start_time": at(5, "11:00")}}, "nobody is busy"),
    ],
)
def test_an_answer_that_cannot_be_known_is_refused(client, answer, words):
    with pytest.raises((ValueError, slotproof.SlotproofError), match=words):
        client.solve(task({"answer": answer}, request=REQUEST))
