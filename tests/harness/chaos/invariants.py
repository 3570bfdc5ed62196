"""Checks what the agents saw against what the store holds, and against a fresh `grade`."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.harness.chaos.agents import EpisodeHistory, Replies
from tests.harness.chaos.hostile import Unanswered
from tests.harness.chaos.scripts import CHECKS, ENDINGS
from tests.harness.measuring import SLOTPROOF

Record = dict[str, Any]

LOST = "answered turns lost, doubled or changed"
BUDGET = "budgets overspent or refunded"
RESULT = "episodes without exactly one result"
REWARD = "rewards that differ from a fresh grade"
EXCUSED = "agents that were spared a 0 by no fault of ours"
KINDS = (LOST, BUDGET, RESULT, REWARD, EXCUSED)


@dataclass
class Evidence:
    histories: list[EpisodeHistory]
    unanswered: list[Unanswered]
    # The lines of `episodes list`, of `episodes export`, and of `grade --replay` on that export.
    listed: list[Record]
    exported: list[Record]
    graded: list[Record]


def gather(
    histories: list[EpisodeHistory], unanswered: list[Unanswered], store: str, folder: Path
) -> Evidence:
    """Each command starts services of its own, so nothing comes from a survivor's memory."""

    def lines(*arguments: object) -> list[Record]:
        output = subprocess.check_output([SLOTPROOF, *map(str, arguments)], stderr=subprocess.PIPE)
        return list(map(json.loads, output.splitlines()))

    tasks, episodes = folder / "export/tasks.jsonl", folder / "export/episodes.jsonl"
    lines("episodes", "export", "--store", store, "-o", tasks.parent)
    return Evidence(
        histories,
        unanswered,
        listed=lines("episodes", "list", "--store", store, "--json"),
        exported=list(map(json.loads, episodes.read_bytes().splitlines())),
        graded=lines("grade", tasks, episodes, "--json", "--replay"),
    )


def violations(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Each is one of KINDS, and an episode's id."""
    listed = Counter(line["episode_id"] for line in evidence.listed)
    results = {line["episode_id"]: line for line in evidence.listed}
    transcripts = {
        line["episode_id"]: (line, grade)
        for line, grade in zip(evidence.exported, evidence.graded, strict=True)
    }
    for history in evidence.histories:
        episode_id = history.episode_ids[0]
        played = _played(history)
        if listed.pop(episode_id, 0) != 1 or not _is_the_result(history, results[episode_id]):
            yield RESULT, episode_id
        if episode_id not in results:
            continue
        if not _budgets_hold(history, [replies for _, replies in played], results[episode_id]):
            yield BUDGET, episode_id
        if any(each != answers[0] for _, answers in history.turns.values() for each in answers):
            yield LOST, episode_id
        if results[episode_id]["reward"] is None:
            continue
        line, grade = transcripts[episode_id]
        if list(zip(line["turns"], line["replies"], strict=True)) != played:
            yield LOST, episode_id
        same = all(line[name] == grade[name] for name in ("reward", "metrics", "violations"))
        if not same or line["replies"] != grade["turns"]:
            yield REWARD, episode_id
    for result, among_faults in evidence.unanswered:
        episode_id = result.episode_id
        if listed.pop(episode_id, 0) != 1 or results[episode_id]["reward"] != result.reward:
            yield RESULT, episode_id
        if result.reward != 0 and not (among_faults and result.reward is None):
            yield EXCUSED, episode_id
    # Nobody opened these, so an opening that was sent again must have.
    yield from ((RESULT, episode_id) for episode_id in listed)


def _played(history: EpisodeHistory) -> list[tuple[list[Record], Replies]]:
    """The turns that counted, in the order that their replies claim."""
    turns = [
        ([call.model_dump() for call in calls], answers[0])
        for calls, answers in history.turns.values()
        if _was_run(answers[0][0])
    ]
    return sorted(turns, key=lambda turn: -turn[1][0]["tool_calls_remaining"])


def _was_run(reply: Record) -> bool:
    return not reply.get("message", "").startswith("The episode is over")


def _budgets_hold(history: EpisodeHistory, turns: list[Replies], result: Record) -> bool:
    """Counts again from the replies, each of which must report exactly what is left."""
    settings = history.settings.model_dump()
    calls, checks = settings["max_tool_calls"], settings["score_check_budget"]
    for number, replies in enumerate(turns, 1):
        for reply in filter(_was_run, replies):
            calls -= 1
            checks -= reply["ok"] and reply["tool"] in CHECKS
            # A workspace has no score checks, and does not count them.
            left = reply["tool_calls_remaining"], reply.get("score_checks_remaining", checks)
            if left != (calls, checks):
                return False
            over = not calls or (reply["ok"] and reply["tool"] in ENDINGS)
            if reply["remaining_turns"] != (0 if over else settings["max_turns"] - number):
                return False
    spent = [result["metrics"][name] for name in ("turns_used", "tool_calls", "score_checks_used")]
    due = [len(turns), settings["max_tool_calls"] - calls, settings["score_check_budget"] - checks]
    return spent == due and min(calls, checks, settings["max_turns"] - len(turns)) >= 0


def _is_the_result(history: EpisodeHistory, result: Record) -> bool:
    assert history.result is not None
    accepted = sum(
        reply["ok"] and reply["tool"] in ENDINGS
        for _, answers in history.turns.values()
        for reply in answers[0]
    )
    seen = (history.result.end_reason, history.result.reward)
    return (
        len(set(history.episode_ids)) == 1
        and accepted == (result["outcome"] == "finished")
        and seen == (result["end_reason"], result["reward"])
    )
