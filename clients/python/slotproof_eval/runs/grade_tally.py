"""Adds up the records of `grade` or of an exam into a summary."""

from collections import Counter, defaultdict
from typing import Any

from slotproof_eval.agents.registry import Labels
from slotproof_eval.runs.records import Record
from slotproof_eval.runs.summary import Summary, TaskTally


class GradeTally:
    def __init__(self) -> None:
        self.by_task: defaultdict[str, TaskTally] = defaultdict(TaskTally)
        self.bases: Counter[str] = Counter()
        self.unanswered: dict[str, None] = {}
        self.interrupted: list[str] = []
        # For each unproved task, how much higher its rollouts' rewards could add up to.
        self.unproved: defaultdict[str, float] = defaultdict(float)
        self.bad_rows = self.rows_for_no_task = self.departed = 0
        self._labels: dict[str, Labels | None] = {}

    def add(self, record: Record) -> None:
        task_id = record["task_id"]
        if "error" in record:
            self.bad_rows += 1
        elif record["end_reason"] == "no_submission":
            self.unanswered[task_id] = None
        elif record["end_reason"] == "interrupted":
            self.interrupted.append(task_id)
        else:
            self.bases[record["basis"]] += 1
        self.departed += "departures" in record
        if "reward" not in record:
            self.rows_for_no_task += 1
            return
        self._labels[task_id] = record.get("labels")
        tally = self.by_task[task_id]
        if record["reward"] is None:
            tally.add_failure()
        else:
            kinds = [violation["kind"] for violation in record["violations"]]
            tally.add(record["reward"], record["metrics"], kinds, record["settings"]["reward_mode"])
            tally.note_miss(record)
        if "ranges" in record:
            least, most = record["ranges"]["reward"]
            self.unproved[task_id] += most - least

    def summary(self) -> dict[str, Any]:
        total = Summary()
        for task_id, tally in self.by_task.items():
            total.add(tally, unanswered=task_id in self.unanswered, labels=self._labels[task_id])
        return total.as_json() | {
            "basis": dict(self.bases),
            "bad_rows": self.bad_rows,
            "rows_for_no_task": self.rows_for_no_task,
            "unanswered_task_ids": list(self.unanswered),
            "unproved_task_ids": list(self.unproved),
        }
