"""Exports each family's teacher, and fails if it uses anything that it was not shown.

python -m tests.harness.teachers.check [-n TASKS] [--split SPLIT] [--tool-set SET] [SET ...]
python -m tests.harness.teachers.check --rows TASKS.jsonl CHAT.jsonl
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import slotproof
from slotproof._families.registry import Task
from slotproof._families.workspace.task import WorkspaceTask
from tests.harness.measuring import running_services
from tests.harness.teachers import evidence, texts, times
from tests.harness.teachers.conversation import Conversation, Json

_PRESETS = ("easy", "medium", "hard", "expert")
_FAULTS_SHOWN = 5
# The generator's settings for each set of tasks.
SETS: dict[str, Json] = {
    **{
        f"{family}-{preset}": {"family": family, "difficulty": preset}
        for family in ("meeting", "agenda", "workspace")
        for preset in _PRESETS
    },
    **{
        f"workspace-{kind}": {"family": "workspace", "difficulty": "hard", "overrides": overrides}
        for kind, overrides in {
            "refuse": {"kinds": "refuse", "chain_length_range": [1, 3]},
            "ask": {"kinds": "ask", "chain_length_range": [1, 3]},
            "look-alikes": {
                "planning_share": 0,
                "chain_length_range": [1, 3],
                "look_alike_probability": 1,
                "phrasing": "explicit",
            },
            "low-levels": {"level": [1, 3], "phrasing": "both"},
            "high-levels": {"level": [4, 10], "phrasing": "both"},
            "negotiate": {"kinds": "negotiate", "level": [1, 10], "phrasing": "both"},
        }.items()
    },
    "agenda-levels": {"family": "agenda", "overrides": {"level": [1, 10]}},
}


class Transcript(NamedTuple):
    task: Task
    row: Json

    def faults(self) -> Iterator[str]:
        task, seen = self.task, Conversation(self.row)
        for number, call in enumerate(seen.calls(), 1):
            found = list(texts.unshown(seen, call))
            if isinstance(task, WorkspaceTask):
                found += (*times.underived(task, seen, call), *evidence.unfounded(task, seen, call))
            else:
                found += evidence.unread(task.family, seen, call)
            yield from (f"call {number} ({call.tool}): {each}" for each in found)


def export(
    client: slotproof.Client, tasks: Sequence[Task], folder: Path, tool_set: str
) -> list[Transcript]:
    """Has each family's default agent play, and reads back what `eval --chat` writes."""
    chat = folder / "chat.jsonl"
    client.evaluate(None, tasks, settings={"tool_set": tool_set}, chat=chat)
    found = _read(tasks, chat)
    assert len(found) == len(tasks), "an episode failed"
    return found


def _read(tasks: Sequence[Task], chat: Path) -> list[Transcript]:
    by_id = {task.task_id: task for task in tasks}
    rows = map(json.loads, chat.read_text().splitlines())
    return [Transcript(by_id[row["task_id"]], row) for row in rows]


def _report(name: str, transcripts: Sequence[Transcript]) -> bool:
    faults = {each.task.task_id: found for each in transcripts if (found := list(each.faults()))}
    for task_id in list(faults)[:_FAULTS_SHOWN]:
        print(f"{name}, {task_id}: {faults[task_id][0]}", file=sys.stderr)
    # A row of 0.1.0 has no label.
    missed = [e.task.task_id for e in transcripts if not e.row.get("optimal", e.row["reward"] == 1)]
    for task_id in missed[:_FAULTS_SHOWN]:
        print(f"{name}, {task_id}: is not optimal", file=sys.stderr)
    count = len(transcripts)
    print(f"| {name} | {count} | {count - len(missed)} | {len(faults)} |", flush=True)
    return not faults and not missed


def _sweep(addresses: Mapping[str, str], options: argparse.Namespace, folder: Path) -> bool:
    met = True
    with slotproof.Client(oracle=addresses["oracle"], env=addresses["env"]) as client:
        for name in options.sets or SETS:
            settings = slotproof.GeneratorSettings(**SETS[name], split=options.split)
            tasks = [each.task for each in client.generate(settings, count=options.n)]
            met &= _report(name, export(client, tasks, folder, options.tool_set))
    return met


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.harness.teachers.check")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(SETS)}")
    parser.add_argument("-n", type=int, default=40, help="tasks of each set (40)")
    parser.add_argument("--split", choices=("train", "eval"), default="train")
    parser.add_argument("--tool-set", choices=("core", "all"), default="core")
    parser.add_argument(
        "--rows", nargs=2, type=Path, metavar=("TASKS", "CHAT"), help="check an export instead"
    )
    options = parser.parse_args(arguments)
    if unknown := sorted(set(options.sets) - set(SETS)):
        parser.error(f"there is no set {unknown[0]}; use {', '.join(SETS)}")
    if options.n < 1:
        parser.error("-n must be at least 1")
    print("| Tasks | Transcripts | Optimal | With a fault |\n|---|--:|--:|--:|")
    if options.rows:
        tasks = slotproof.read_tasks(options.rows[0])
        return int(not _report(options.rows[1].name, _read(tasks, options.rows[1])))
    with tempfile.TemporaryDirectory() as folder, running_services(Path(folder)) as addresses:
        return int(not _sweep(addresses, options, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
