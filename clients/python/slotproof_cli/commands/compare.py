"""Implements `slotproof compare`, which sets two runs against each other task by task."""

import argparse
import json
from typing import Any

from slotproof._files.output import InputPath
from slotproof_cli.flags.common import add_json_flag, add_service_flags
from slotproof_cli.flags.runs import RUN_HELP, add_tasks_flag, read_runs
from slotproof_cli.output.terminal import note, say, table
from slotproof_eval.results.comparison import compare, conclusion

_HEADING = ("", "tasks", "A", "B", "wins", "losses", "ties", "A less B", "95% interval")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", type=InputPath, metavar="A", help=RUN_HELP)
    parser.add_argument("b", type=InputPath, metavar="B", help="another, on the same tasks")
    add_tasks_flag(parser)
    add_json_flag(parser, "the comparison as one JSON object")
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    comparison = compare(*read_runs([options.a, options.b], options))
    if options.json:
        print(json.dumps(comparison))
    else:
        _print(comparison)
    for remark in comparison["notes"]:
        (note if options.json else say)(remark)
    return 0


def _print(comparison: dict[str, Any]) -> None:
    for letter in "AB":
        side = comparison[letter.lower()]
        agent = f" ({side['agent']})" if side["agent"] not in (None, side["name"]) else ""
        say(f"{letter} is {side['name']}{agent}.")
    rows = [_HEADING, _row("all tasks", comparison)]
    for name, groups in comparison["breakdown"].items():
        if len(groups) > (name == "reward_mode"):
            rows.append(("",) * len(_HEADING))
            rows += (
                _row(f"{name.replace('_', ' ')} {value}", group) for value, group in groups.items()
            )
    say()
    table(rows, "<" + ">" * (len(_HEADING) - 1))
    say()
    say(conclusion(comparison))


def _row(name: str, group: dict[str, Any]) -> tuple[str, ...]:
    bounds = group["difference_interval_95"]
    return (
        name,
        f"{group['tasks']:,}",
        *(f"{group[mean]:.3f}" for mean in ("mean_reward_a", "mean_reward_b")),
        *(f"{group[count]:,}" for count in ("wins", "losses", "ties")),
        f"{group['difference']:+.3f}",
        "{:+.3f} to {:+.3f}".format(*bounds) if bounds else "-",
    )
