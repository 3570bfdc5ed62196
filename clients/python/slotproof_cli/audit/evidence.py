"""Words an audit's runs, sizes and rows, for both the terminal and the page."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from slotproof._text import counted
from slotproof_eval.audit.figures import SetReport
from slotproof_eval.audit.sizes import PARTS

TASK_LISTS = {
    "always_solved": "Always solved",
    "never_solved": "Never solved",
    "unmeasured": "Not measured",
}

_BINS = (
    *("0, always solved", "up to 0.25", "up to 0.5", "up to 0.75", "below 1"),
    "1, never solved",
)
_LABELS = ("kind", "level")

_Json = dict[str, Any]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # A `<` or `>` for each column.
    align: str
    remark: str


def run_title(run: _Json) -> str:
    agent = f"{run['agent']}, " if run["agent"] not in (None, run["name"]) else ""
    return f"{run['name']} ({agent}{run['reward_mode']} reward)"


def run_findings(run: _Json) -> Iterator[str]:
    if not run["episodes"]:
        yield "No episode counts."
        return
    yield (
        f"Over {counted(run['episodes'], 'episode')} on {counted(run['measured_tasks'], 'task')}, "
        f"the mean difficulty is {run['mean_difficulty']:.3f} and the mean reward "
        f"{run['mean_reward']:.3f}."
    )
    if run["groups"]:
        bounds = run["mixed_interval_95"]
        interval = " (95% interval {:.0%} to {:.0%})".format(*bounds) if bounds else ""
        yield (
            f"Rewards are mixed in {run['mixed_groups']:,} of {counted(run['groups'], 'group')}, "
            f"or {run['mixed_share']:.1%}{interval}."
        )


def difficulty_bins(run: _Json) -> dict[str, int]:
    """Returns the number of tasks in each range of difficulty."""
    found = Counter(
        math.ceil(4 * (each["episodes"] - each["solved"]) / each["episodes"]) + (not each["solved"])
        for each in run["tasks"]
    )
    return {label: found[place] for place, label in enumerate(_BINS)} if found else {}


def size_table(audits: Sequence[SetReport]) -> Table | None:
    sizes = [each.episode_size for each in audits]
    if not any(size["sampled"] for size in sizes):
        return None
    names = [f"{each.name} " if audits[1:] else "" for each in audits]
    rows = [
        (part, *(_number(size[part][of], ",.0f") for size in sizes for of in ("mean", "max")))
        for part in PARTS
    ]
    sampled, completed = (sum(size[key] for size in sizes) for key in ("sampled", "completed"))
    remark = f"A teacher played {counted(sampled, 'task')}, with no reasoning."
    if completed < sampled:
        remark += f" It completed {completed:,}, and only those count in calls, replies and total."
    header = ("characters", *(title for name in names for title in (f"{name}mean", "max")))
    return Table(header, rows, "<" + ">>" * len(audits), remark)


def task_table(audited: SetReport) -> Table | None:
    if not (tasks := audited.per_task):
        return None
    key = "rewards" if audited.report.reward_mode else "policies"
    strongest = [_strongest(task[key], audited.own_policies) for task in tasks]
    columns = [("task", "<", [task["task_id"] for task in tasks])]
    for label in _LABELS:
        if any(label in task["labels"] for task in tasks):
            columns.append((label, "<", [str(task["labels"].get(label, "-")) for task in tasks]))
    columns += [
        ("optimum", ">", [_number(task["figures"]["best_score"]) for task in tasks]),
        ("strongest", "<", [name for name, _ in strongest]),
        ("earns", ">", [_number(earned) for _, earned in strongest]),
        *((name, ">", [_number(t[key][name]) for t in tasks]) for name in audited.own_policies),
    ]
    for number, run in enumerate(audited.runs):
        groups = [task["runs"][number] for task in tasks]
        columns += [
            (f"{run['name']} solved", ">", [_solved(group) for group in groups]),
            ("reward", ">", [_number(group and group["mean_reward"]) for group in groups]),
            ("mixed", "<", [_mixed(group) for group in groups]),
        ]
    totals = [(task["episode_size"] or {}).get("total") for task in tasks]
    columns += [
        ("characters", ">", [_number(total, ",") for total in totals]),
        ("flags", "<", [", ".join(task["flags"]) for task in tasks]),
    ]
    header, aligns, cells = zip(*columns, strict=True)
    figure = "reward" if key == "rewards" else "share of the optimum"
    remark = f"The strongest is of the built-in policies. A policy's figure is its {figure}."
    return Table(header, list(zip(*cells, strict=True)), "".join(aligns), remark)


def _strongest(earnings: dict[str, float | None], own: _Json) -> tuple[str, float | None]:
    built_in = {name: v for name, v in earnings.items() if v is not None and name not in own}
    name = max(built_in, key=built_in.__getitem__, default="-")
    # A tie at nothing singles out no policy.
    return name if built_in.get(name) else "-", built_in.get(name)


def _solved(group: _Json | None) -> str:
    return f"{group['solved']:,}/{group['episodes']:,}" if group else "-"


def _mixed(group: _Json | None) -> str:
    return {True: "yes", False: "no", None: "-"}[group["mixed"] if group else None]


def _number(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)
