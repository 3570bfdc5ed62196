import pytest

from tests.support.agendas import contested
from tests.support.meetings import sloped_json, submit


@pytest.mark.long
def test_an_exam_gives_its_certificates_only_when_no_episode_on_its_tasks_is_open(cli, client):
    first, second = sloped_json(task_id="sat"), contested(task_id="skipped").model_dump(mode="json")
    seats = cli("exam", "open", cli.write("tasks.jsonl", first, second), "--json").lines
    client.join(seats[0]["token"]).turn([submit("10:00")])
    asking = ("exam", "results", seats[0]["exam_id"], "--certificate", "--json")

    def refused(*more):
        result = cli(*asking, *more, status=2)
        return not result.out and "1 open episode" in result.err

    assert refused()
    elsewhere = client.create_episode(first)
    assert refused("--close")
    client.end_episode(elsewhere.episode_id)

    lines = cli(*asking).lines
    found = cli("verify", cli.write("results.jsonl", *lines), "--json").lines
    assert [(each["kind"], each["result"]) for each in found] == [
        ("solution", "holds"),
        ("grade", "holds"),
    ] * 2
    disputed = cli.write("disputed.jsonl", lines[0] | {"reward": 0.5})
    assert "the reward is 0.5, but a score of 0.6" in cli("verify", disputed, status=1).out
    assert not {"task", "solution"} & cli(*asking[:3], "--json").lines[0].keys()
    assert "add --json" in cli(*asking[:4], "--csv", status=2).err
