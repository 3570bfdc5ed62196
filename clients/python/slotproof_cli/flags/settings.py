"""Defines the generator's and the episodes' flags, which override the same keys of `-a`."""

import argparse
from typing import Any, get_args

import pydantic_core

from slotproof._errors import invalid_field
from slotproof._models.episodes import MAX_BUDGET, ToolSet
from slotproof._models.results import RewardMode
from slotproof._models.validation import validate
from slotproof._text import quoted
from slotproof_cli.flags.common import add_mix_flag, seconds, whole_number
from slotproof_eval.settings import (
    RunOptions,
    Settings,
    Split,
    refuse_generator_keys,
    settings_from,
)


def add_generator_flags(
    parser: argparse.ArgumentParser, *, split: Split, count: str, seed_help: str = "(default: 7)"
) -> None:
    parser.set_defaults(default_split=split)
    group = parser.add_argument_group("generated tasks")
    group.add_argument("--family", help="the task family (default: meeting)")
    add_mix_flag(group, "instead of a family, tasks of several")
    group.add_argument("--difficulty", help="the preset, such as easy or hard (default: medium)")
    group.add_argument("--seed", type=int, help=seed_help)
    group.add_argument("--split", choices=get_args(Split), help=f"(default: {split})")
    group.add_argument("--start", type=whole_number(0), help="the first task's index (default: 0)")
    group.add_argument(
        "-n", type=whole_number(1), dest="count", help=f"how many tasks (default: {count})"
    )
    group.add_argument(
        "--set",
        action="append",
        default=[],
        dest="overrides",
        metavar="KEY=VALUE",
        help="replace one value of the preset with JSON, as in attendee_count_range=[3,5]",
    )
    add_all_settings_flag(parser)


def add_all_settings_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-a",
        dest="all_settings",
        metavar="JSON",
        help='any settings at once, as in \'{"max_turns": 12, "reward_mode": "gain"}\'',
    )


def add_episode_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("episode settings (these replace any stored beside a task)")
    group.add_argument("--reward-mode", choices=get_args(RewardMode), help="(default: by family)")
    group.add_argument(
        "--max-turns",
        type=lambda text: text if text == "auto" else whole_number(1, MAX_BUDGET)(text),
        metavar="N|auto",
        help="auto allows a turn for each tool call (default: 10 for a meeting)",
    )
    group.add_argument("--max-tool-calls", type=whole_number(1, MAX_BUDGET), metavar="N")
    group.add_argument("--score-check-budget", type=whole_number(0, MAX_BUDGET), metavar="N")
    group.add_argument("--idle-timeout-seconds", type=seconds(366 * 86400), metavar="SECONDS")
    group.add_argument(
        "--tool-set",
        choices=get_args(ToolSet),
        help="core lists only the workspace tools that generated tasks need (default: all)",
    )
    for name, what in (
        ("prompt_example", "leave the example call out of the prompt"),
        ("error_details", "give only the type of each tool error"),
    ):
        flag = f"--no-{name.replace('_', '-')}"
        group.add_argument(flag, action="store_false", default=None, dest=name, help=what)


def read_settings(options: argparse.Namespace) -> Settings:
    """Works with whichever of the groups of flags the command has."""
    given = _json_object(getattr(options, "all_settings", None))
    merged = validate(RunOptions, given, "-a").model_dump(exclude_none=True)
    flags = {key: getattr(options, key, None) for key in RunOptions.model_fields}
    merged |= {key: value for key, value in flags.items() if value is not None}
    if pairs := getattr(options, "overrides", None):
        merged["generator_overrides"] = merged.get("generator_overrides", {}) | dict(
            map(_override, pairs)
        )
    if getattr(options, "tasks", None):
        refuse_generator_keys(merged)
    split: Split = getattr(options, "default_split", "train")
    return settings_from(merged, split, getattr(options, "count", None))


def _json_object(text: str | None) -> dict[str, Any]:
    value = {} if text is None else json_value("-a", text, '\'{"difficulty": "hard"}\'')
    if not isinstance(value, dict):
        raise invalid_field("-a", f"must be a JSON object, not {quoted(value)}")
    return value


def _override(pair: str) -> tuple[str, Any]:
    key, equals, text = pair.partition("=")
    if not equals:
        problem = f"{quoted(pair)} is not KEY=VALUE; write it like score_check_budget=3"
        raise invalid_field("--set", problem)
    # A shell strips the quotes from phrasing="natural".
    if text.isidentifier() and text not in ("true", "false", "null", "NaN", "Infinity"):
        return key.strip(), text
    example = """3, 0.5, [2,5] or '["a","b"]'"""
    return key.strip(), json_value(f"--set {quoted(key.strip())}", text, example)


def json_value(flag: str, text: str, example: str) -> Any:
    try:
        return pydantic_core.from_json(text.encode(errors="replace"), allow_inf_nan=False)
    except ValueError as error:
        problem = f"{quoted(text)} is not JSON ({error}); write it like {example}"
        raise invalid_field(flag, problem) from None
