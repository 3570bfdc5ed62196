"""Implements `slotproof eval`, which plays episodes with an agent and prints its metrics."""

import argparse
import asyncio
import json
import sys
from contextlib import ExitStack, redirect_stdout
from typing import Any, get_args

from slotproof._errors import invalid_field
from slotproof._files.output import OutputPath
from slotproof._text import counted
from slotproof_cli.flags.common import add_json_flag, add_service_flags, services, whole_number
from slotproof_cli.flags.model import add_model_flags, read_model
from slotproof_cli.flags.settings import add_episode_flags, add_generator_flags, read_settings
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.output.summary import print_summary
from slotproof_cli.output.terminal import note, progress, say
from slotproof_eval.agents.registry import EXTRAS
from slotproof_eval.operations.evaluating import (
    DEFAULT_COUNT,
    MAX_CONCURRENCY,
    MAX_ROLLOUTS,
    prepared_run,
)
from slotproof_eval.runs.chat_data import ChatFormat
from slotproof_eval.task_source import TaskSource


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tasks_argument(parser, optional=True)
    player = parser.add_mutually_exclusive_group()
    built_in = "; ".join(
        f"for {family} tasks, {', '.join(each.agents)} (default: {each.default_agent})"
        for family, each in EXTRAS.items()
    )
    player.add_argument("--agent", help=f"{built_in}; or your own as module:function")
    player.add_argument("-m", "--model", help="a model at an OpenAI-compatible endpoint")
    parser.add_argument(
        "-r", type=whole_number(1, MAX_ROLLOUTS), default=1, dest="rollouts", help="episodes a task"
    )
    parser.add_argument(
        "-c",
        type=whole_number(1, MAX_CONCURRENCY),
        default=8,
        dest="concurrency",
        help="episodes at once (default: 8)",
    )
    parser.add_argument(
        "-o", dest="output", metavar="DIR", help="save each episode here; run again to resume"
    )
    parser.add_argument(
        "--chat",
        type=OutputPath,
        metavar="FILE",
        help="write the episodes here as chat-format training data",
    )
    parser.add_argument(
        "--chat-format",
        choices=get_args(ChatFormat),
        help="whose chat format to write (default: openai)",
    )
    add_json_flag(parser, "the summary as one JSON object")
    add_model_flags(parser)
    add_generator_flags(parser, split="eval", count=str(DEFAULT_COUNT))
    add_episode_flags(parser)
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    if options.chat in ("", "-"):
        raise invalid_field("--chat", "must name a file, as standard output holds the summary")
    if options.chat_format and not options.chat:
        raise invalid_field("--chat-format", "has no file to write; add --chat FILE")
    form: ChatFormat = options.chat_format or "openai"
    settings = read_settings(options)
    model = read_model(options)
    with ExitStack() as stack:
        # What a user's agent prints must not end up in the JSON.
        stack.enter_context(redirect_stdout(sys.stderr if options.json else sys.stdout))
        player = model or options.agent
        prepared = stack.enter_context(
            prepared_run(player, options.tasks, settings, options.output, options.chat, form)
        )
        endpoints = stack.enter_context(services(options, with_env=True))
        sizes = options.rollouts, options.concurrency
        with progress("Playing", prepared.source.count * options.rollouts) as advance:
            summary = asyncio.run(
                prepared.play(endpoints, *sizes, owns_loop=True, on_episode=advance)
            )

    if options.json:
        print(json.dumps(summary))
    else:
        _print_report(summary, prepared.source)
    for error, count in summary["errors"].items():
        note(f"slotproof: in {counted(count, 'episode')}: {error}")
    silent = summary["mean"].get("tool_calls") == 0 < summary["mean"]["turns_used"]
    if model and silent and not summary.get("usage", {}).get("truncated_responses"):
        note("slotproof: the model made no tool call; check that the server has tool calls enabled")
    if options.chat and not options.tasks and settings.generator.split == "eval":
        note("slotproof: these tasks are of the eval split; for training data, add --split train")
    if left_out := summary.get("left_out_of_chat"):
        note(
            f"slotproof: {options.chat} lacks {counted(left_out, 'episode')} whose arguments were "
            "not JSON objects, or whose reward changed with one call a turn"
        )
    if summary["failed"] and options.output is not None:
        note("slotproof: run the same command again to play the episodes that failed")
    return 1 if summary["errors"] or summary["failed"] else 0


def _print_report(summary: dict[str, Any], source: TaskSource) -> None:
    episodes = counted(summary["episodes"], "episode")
    say(f"{summary.get('model', summary['agent'])} played {episodes} on {source.description}.")
    if summary["resumed"]:
        say(f"{summary['resumed']:,} of them come from an earlier run in the same folder.")
    endings = ", ".join(f"{count:,} {reason}" for reason, count in summary["end_reasons"].items())
    say(f"How they ended: {endings}. Each optimum is proved by CP-SAT.")
    if usage := summary.get("usage"):
        say(_tokens(usage))
    say()
    print_summary(summary)


def _tokens(usage: dict[str, int]) -> str:
    text = (
        f"Tokens: {usage['prompt_tokens']:,} in and {usage['completion_tokens']:,} out, "
        f"over {counted(usage['responses'], 'response')}"
    )
    unknown = usage["responses_without_usage"]
    text += f", of which {unknown:,} came with no count." if unknown else "."
    if truncated := usage.get("truncated_responses"):
        text += f" {truncated:,} of them were cut off at the token limit."
    return text
