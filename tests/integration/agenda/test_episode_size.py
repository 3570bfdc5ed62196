"""A `hard` agenda fits a small context, and its optimum can be found from what is shown."""

import json
from statistics import median


def test_a_hard_episode_is_under_30_000_characters_and_its_replies_give_the_optimum(cli):
    """The planner solves a task that it rebuilds from the prompt and the replies alone."""
    cli("eval", "--family", "agenda", "--difficulty", "hard", "-n", 3, "--chat", "chat.jsonl")
    rows = [json.loads(line) for line in (cli.folder / "chat.jsonl").read_text().splitlines()]
    assert [row["optimal"] for row in rows] == [True] * 3
    assert median(map(characters, rows)) < 30_000


def characters(row):
    calls = (call for each in row["messages"] for call in each.get("tool_calls") or ())
    texts = [json.dumps(row["tools"]), *(each["content"] or "" for each in row["messages"])]
    texts += (text for call in calls for text in call["function"].values())
    return sum(map(len, texts))
