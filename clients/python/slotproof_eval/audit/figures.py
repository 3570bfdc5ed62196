"""Converts an audit's report to plain data, and formats figures for the text and the page."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from slotproof import __version__
from slotproof._wire.fields import to_data
from slotproof.v1.audit_pb2 import AuditReport
from slotproof.v1.task_pb2 import REWARD_MODE_UTILITY, RewardMode

FORMAT_VERSION = 1
STATISTICS = ("mean", "min", "p10", "p50", "p90", "max")


class SetReport(NamedTuple):
    # For a column, such as "hard" or "tasks.jsonl".
    name: str
    # For a heading, such as "20 medium meeting tasks (eval split, seed 7)".
    description: str
    report: AuditReport
    # The rest are as the JSON has them.
    episode_size: dict[str, Any]
    own_policies: dict[str, dict[str, Any]]
    runs: list[dict[str, Any]]
    per_task: list[dict[str, Any]] | None
    # These are about the whole audit, so all its sets have the same.
    notes: list[str]


def sections_of(audits: Iterable[SetReport]) -> list[list[SetReport]]:
    """Groups the sets that can stand side by side: those of one family and one reward mode."""
    sections = defaultdict(list)
    for each in audits:
        sections[each.report.family, each.report.reward_mode or REWARD_MODE_UTILITY].append(each)
    return list(sections.values())


def earnings_of(report: AuditReport) -> dict[str, dict[str, float | None]]:
    return {
        "policies": {
            policy.name: policy.mean_share if policy.HasField("mean_share") else None
            for policy in report.policies
        },
        "rewards": {
            policy.name: policy.mean_reward if policy.HasField("mean_reward") else None
            # A report of no tasks lists every figure that a set could have.
            for policy in (report.policies if report.reward_mode or not report.tasks else ())
        },
    }


def figures_of(report: AuditReport) -> dict[str, Any]:
    """Returns the oracle's figures that a gate can test, with None where the set has no value."""
    return {
        "tasks": report.tasks,
        "rated_tasks": report.rated_tasks,
        **earnings_of(report),
        "flags": {flag.name: flag.share for flag in report.flags},
        "distributions": {
            distribution.name: {
                **{
                    name: getattr(distribution, name) if distribution.tasks else None
                    for name in STATISTICS
                },
                "histogram": list(map(to_data, distribution.histogram)),
            }
            for distribution in report.distributions
        },
        "rejections": {each.criterion: each.attempts for each in report.rejections},
        "optimum": _by_position(report, "share"),
    }


def json_of(audited: SetReport) -> dict[str, Any]:
    report = audited.report
    return {
        "version": FORMAT_VERSION,
        "slotproof_version": __version__,
        "name": audited.name,
        "family": report.family,
        "reward_mode": reward_mode_of([report]) or None,
        **figures_of(report),
        "optimum_by_chance": _by_position(report, "chance"),
        "tuned_to": {p.name: p.tuned_to for p in report.policies if p.HasField("tuned_to")},
        "flag_examples": {flag.name: list(flag.example_task_ids) for flag in report.flags},
        "episode_size": audited.episode_size,
        "own_policies": audited.own_policies,
        "runs": audited.runs,
        **({} if audited.per_task is None else {"per_task": audited.per_task}),
        "notes": audited.notes,
        "verdict": " ".join(report.verdict),
    }


def reward_mode_of(reports: Iterable[AuditReport]) -> str:
    """Returns the mode of the policies' rewards, or "" if they have only shares."""
    mode = max(report.reward_mode for report in reports)
    return RewardMode.Name(mode).removeprefix("REWARD_MODE_").lower() if mode else ""


def aligned(lists: Iterable[Sequence[Any]], key: str = "name") -> dict[Any, list[Any]]:
    """Joins the lists on `key`, as an outer join that has None where a list lacks an entry."""
    indexed = [{getattr(entry, key): entry for entry in entries} for entries in lists]
    keys = dict.fromkeys(name for index in indexed for name in index)
    return {name: [index.get(name) for index in indexed] for name in keys}


def flagged_share(share: float) -> str:
    # One faulty task in thousands must not round to none.
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def short(value: float) -> str:
    """Formats a statistic, which is a count or lies between 0 and 1."""
    if value == int(value) or value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value > 1 else f"{value:.3f}"


def _by_position(report: AuditReport, field: str) -> dict[str, dict[str, float]]:
    return {
        axis.name: {str(place.position): getattr(place, field) for place in axis.positions}
        for axis in report.optimum
    }
