"""Prints audits in a terminal: one in detail, or several side by side."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from slotproof._text import counted, first_few
from slotproof.v1 import audit_pb2 as pb
from slotproof_cli.audit.evidence import (
    TASK_LISTS,
    Table,
    difficulty_bins,
    run_findings,
    run_title,
    size_table,
    task_table,
)
from slotproof_cli.output.terminal import say, table, wrapped
from slotproof_eval.audit.figures import (
    STATISTICS,
    SetReport,
    aligned,
    flagged_share,
    reward_mode_of,
    sections_of,
    short,
)

_WIDTH = 80
_EXAMPLES_SHOWN = 2
_BAR_FOR_ALL = 50


def print_audits(audits: Sequence[SetReport]) -> None:
    for number, section in enumerate(sections_of(audits)):
        if number:
            say()
            say("-" * _WIDTH)
        _print_section(section)


def _print_section(audits: Sequence[SetReport]) -> None:
    for audited in audits:
        say(audited.description)
    if len(audits) == 1:
        _in_detail(audits[0].report)
    else:
        _side_by_side(audits)
    _table(size_table(audits))
    for audited in audits:
        for run in audited.runs:
            _print_run(run, "" if len(audits) == 1 else f" on {audited.name}")
        _table(task_table(audited))
    for audited in audits:
        say()
        say("Verdict" if len(audits) == 1 else f"Verdict on {audited.name}")
        _sentences(audited.report.verdict)


def _print_run(run: dict[str, Any], where: str) -> None:
    say()
    say(f"Measured{where} by {run_title(run)}")
    _sentences(run_findings(run))
    for key, what in TASK_LISTS.items():
        if task_ids := run[key]:
            _sentences([f"{what}: {counted(len(task_ids), 'task')}, {first_few(task_ids)}."])
    _sentences(run["notes"])
    _section(
        ("difficulty", "tasks", ""),
        [
            (label, f"{tasks:,}", _bar(tasks / run["measured_tasks"]))
            for label, tasks in difficulty_bins(run).items()
        ],
        "<><",
    )


def _sentences(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        for line in wrapped(sentence, _WIDTH, "  "):
            say(line)


def _table(found: Table | None) -> None:
    if found:
        _section(found.header, found.rows, found.align)
        _sentences([found.remark])


def _in_detail(report: pb.AuditReport) -> None:
    mode = reward_mode_of([report])
    columns = {mode: _reward, "share": _share} if mode else {"earns": _share}
    _section(
        ("policy", *columns, "by submitting"),
        [(p.name, *(cell(p) for cell in columns.values()), _submits(p)) for p in report.policies],
        f"<{'>' * len(columns)}<",
    )
    _section(
        ("flag", "tasks", "examples"),
        [(flag.name, _flagged(flag), _examples(flag)) for flag in report.flags],
        "<><",
    )
    _section(
        ("distribution", *STATISTICS),
        [
            (distribution.name, *(short(getattr(distribution, name)) for name in STATISTICS))
            for distribution in report.distributions
            if distribution.tasks
        ],
    )
    _section(
        ("criterion", "attempts rejected"),
        [(each.criterion, f"{each.attempts:,}") for each in report.rejections],
    )
    for axis in report.optimum:
        _section(
            (axis.name, "optimum", "chance", ""),
            [
                (str(at.position), f"{at.share:.1%}", f"{at.chance:.1%}", _bar(at.share))
                for at in axis.positions
            ],
            "<>><",
        )


def _side_by_side(audits: Sequence[SetReport]) -> None:
    def compare(title: str, rows: dict[Any, list[Any]], cell: Callable[[Any], str]) -> None:
        _section(
            (title, *(audited.name for audited in audits)),
            [
                (str(name), *("-" if entry is None else cell(entry) for entry in entries))
                for name, entries in rows.items()
            ],
        )

    reports = [audited.report for audited in audits]
    if mode := reward_mode_of(reports):
        compare(f"{mode} reward", aligned(r.policies for r in reports), _reward)
    compare("share of the optimum", aligned(r.policies for r in reports), _share)
    compare("flagged tasks", aligned(r.flags for r in reports), _flagged)
    _section(
        ("examples", "", ""),
        [
            (audited.name, flag.name, _examples(flag))
            for audited in audits
            for flag in audited.report.flags
            if flag.tasks
        ],
        "<<<",
    )
    compare(
        "mean",
        aligned(r.distributions for r in reports),
        lambda distribution: short(distribution.mean) if distribution.tasks else "-",
    )
    compare(
        "attempts rejected",
        aligned((r.rejections for r in reports), "criterion"),
        lambda each: f"{each.attempts:,}",
    )
    for name, axes in aligned(r.optimum for r in reports).items():
        places = aligned((axis.positions if axis else () for axis in axes), "position")
        compare(
            f"optimum's {name} (chance)",
            dict(sorted(places.items())),
            lambda at: f"{at.share:.0%} {f'({at.chance:.0%})':>5}",
        )


def _section(header: Sequence[str], rows: Sequence[Sequence[str]], align: str = "") -> None:
    if rows:
        say()
        table([header, *rows], align or "<" + ">" * (len(header) - 1))


def _submits(policy: pb.AuditPolicy) -> str:
    return policy.description + (f" ({policy.tuned_to})" if policy.tuned_to else "")


def _share(policy: pb.AuditPolicy) -> str:
    return f"{policy.mean_share:.3f}" if policy.HasField("mean_share") else "-"


def _reward(policy: pb.AuditPolicy) -> str:
    return f"{policy.mean_reward:.3f}" if policy.HasField("mean_reward") else "-"


def _flagged(flag: pb.AuditFlag) -> str:
    return flagged_share(flag.share)


def _examples(flag: pb.AuditFlag) -> str:
    return ", ".join(flag.example_task_ids[:_EXAMPLES_SHOWN])


def _bar(share: float) -> str:
    return "#" * round(_BAR_FOR_ALL * share)
