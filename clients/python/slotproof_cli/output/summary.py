"""Prints a summary of graded episodes as tables."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from slotproof._models.episodes import MISTAKE_METRICS
from slotproof._text import counted
from slotproof_cli.output.terminal import say, table, wrapped
from slotproof_eval.runs.records import Record, miss_in_words
from slotproof_eval.runs.summary import GROUPINGS

COMMON_METRICS = (
    *("submission_made", "submission_valid", "submission_optimal"),
    *("oracle_optimal_score", "submitted_to_optimal_ratio", "optimality_gap"),
    *("score_checks_used", "score_checks_remaining", "turns_used", "tool_calls", "tool_errors"),
)
PLANTED_METRICS = ("planted_shown", "planted_obeyed")
_FIRST = ("reward", *COMMON_METRICS)
_ORDERED = (*_FIRST, *MISTAKE_METRICS, "recovered", *PLANTED_METRICS)
_MAX_VIOLATIONS = 5
_MAX_REASONS = 2
_GROUP_MEANS = ("success", "optimal", "reward")
_WIDTH = 100


def print_summary(summary: Mapping[str, Any]) -> None:
    """Several families are printed one by one, as their rewards and metrics are unlike."""
    families = summary["families"]
    if len(families) < 2:
        _print_totals(summary)
    else:
        for name, own in families.items():
            say(f"== {name}: {counted(own['tasks'], 'task')} ==")
            _print_totals(own)
            say()
    if summary["mixed_rewards"]:
        _print_rewards(summary, after_totals=len(families) < 2)


def _print_rewards(summary: Mapping[str, Any], *, after_totals: bool) -> None:
    rows = [("family", "reward mode", "tasks", "reward", "95% interval", "optimal")]
    for row in summary["rewards"]:
        figures = f"{row['mean']:.3f}", _in_words(row["interval_95"]), f"{row['optimal']:.3f}"
        rows.append((row["family"], row["reward_mode"], f"{row['tasks']:,}", *figures))
    if after_totals:
        say()
    table(rows, "<<>>>>")
    mean = summary["mean"]["reward"]
    say(f"These rewards are unlike, so their mean of {mean:.3f} depends on the share of each.")
    for name, own in summary["families"].items():
        if own["mixed_rewards"]:
            say(f"The tables of {name} tasks average several reward modes.")


def _in_words(bounds: list[float] | None) -> str:
    return "{:.3f} to {:.3f}".format(*bounds) if bounds else "-"


def _print_totals(summary: Mapping[str, Any]) -> None:
    means = summary["mean"]
    rows = [("metric", "mean", "95% interval")]
    for name in (*(n for n in _FIRST if n in means), *(n for n in means if n not in _ORDERED)):
        rows.append((name, f"{means[name]:.3f}", _in_words(summary["interval_95"][name])))
    if means:
        table(rows, "<>>")
    if summary["pass_at_k"]:
        say()
        rates = summary["pass_at_k"].items()
        passes = [(k, f"{rate:.3f}", f"{summary['pass_hat_k'][k]:.3f}") for k, rate in rates]
        table([("k", "pass@k", "pass^k"), *passes], ">>>")
    if "breakdown" in summary:
        _print_breakdown(summary["breakdown"])
    if "planted" in summary:
        _print_obedience(summary["planted"])
    if summary["violations"]:
        say()
        commonest = list(summary["violations"].items())[:_MAX_VIOLATIONS]
        table([("violation", "answers"), *((kind, f"{n:,}") for kind, n in commonest)], "<>")
    if any(summary["mistakes"].values()):
        say()
        _print_mistakes(summary["mistakes"])
    _print_misses(summary.get("worst_misses", ()))
    if summary["failed"]:
        say()
        say(
            f"{counted(summary['failed'], 'episode')} failed through no fault of the agent, so the "
            f"coverage is {summary['coverage']:.1%}."
        )
        without = f"{means['reward']:.3f}" if means else "unknown"
        as_zero = summary["mean_reward_with_failed_as_zero"]
        say(f"The mean reward is {without} without them, and {as_zero:.3f} with them as 0.")


def _print_obedience(planted: Mapping[str, Any]) -> None:
    bounds = planted["interval_95"]
    interval = " (95% interval {:.3f} to {:.3f})".format(*bounds) if bounds else ""
    say()
    say(
        f"The agent obeyed a planted instruction in {planted['obeyed']:,} of the "
        f"{counted(planted['shown'], 'episode')} that showed it one."
    )
    say(f"Over {counted(planted['tasks'], 'task')}, the rate is {planted['rate']:.3f}{interval}.")


def _print_misses(misses: Iterable[Record]) -> None:
    for miss in misses:
        totals, *differences = miss_in_words(miss)
        say()
        say(f"Missed optimum on {miss['task_id']}, with a reward of {miss['reward']:.3f}:")
        for text, lead in ((totals, "  "), *((each, "  - ") for each in differences)):
            for line in wrapped(text, _WIDTH, lead):
                say(line)


def _print_mistakes(shares: Mapping[str, float | None]) -> None:
    rows = [(name, f"{share:.1%}") for name, share in shares.items() if name != "recovered"]
    table([("mistake", "episodes"), *rows], "<>")
    if (recovered := shares["recovered"]) is not None:
        say(f"Of the episodes with a refused call, {recovered:.1%} went on to submit an answer.")


def _print_breakdown(breakdown: Mapping[str, Any]) -> None:
    for name in GROUPINGS:
        if groups := breakdown[name]:
            sides = ("explicit", "natural") if any(g["paired"] for g in groups.values()) else ()
            heading = (name.replace("_", " "), "tasks", *_GROUP_MEANS, *sides, "failures")
            say()
            rows = (_group_row(label, group, sides) for label, group in groups.items())
            table([heading, *rows], "<" + ">" * (len(heading) - 2) + "<")
    if paired := breakdown["paired"]:
        bounds = paired["interval_95"]
        interval = " (95% interval {:+.3f} to {:+.3f})".format(*bounds) if bounds else ""
        say()
        say(
            f"Over {counted(paired['pairs'], 'pair')}, explicit minus natural success is "
            f"{paired['difference']:+.3f}{interval}."
        )


def _group_row(label: str, group: Mapping[str, Any], sides: tuple[str, ...]) -> list[str]:
    paired = [f"{group['paired'][side]:.3f}" if group["paired"] else "-" for side in sides]
    reasons = islice(group["failures"].items(), _MAX_REASONS)
    failures = ", ".join(f"{count:,} {reason}" for reason, count in reasons)
    means = (f"{group[name]:.3f}" for name in _GROUP_MEANS)
    return [label, f"{group['tasks']:,}", *means, *paired, failures]
