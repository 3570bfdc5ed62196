"""Implements `slotproof mcp`, which serves one episode over standard input and output."""

import argparse
import asyncio
import json
import os
import secrets
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any

from slotproof._client.asynchronous import AsyncClient
from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.defaults import for_single_calls
from slotproof._families.registry import Task
from slotproof._files.output import InputPath, OutputPath
from slotproof._files.text import file_error
from slotproof._generation import GeneratorSettings
from slotproof._models.episodes import Episode, EpisodeSettings
from slotproof_cli.flags.common import add_service_flags, services
from slotproof_cli.flags.settings import (
    add_episode_flags,
    add_generator_flags,
    read_settings,
)
from slotproof_cli.output.terminal import note
from slotproof_common.extras import require_extra
from slotproof_eval.runs.records import episode_record, transcript_fields
from slotproof_eval.settings import Settings
from slotproof_eval.task_source import task_source
from slotproof_gateway.session import RenewingSession

# A larger integer loses digits in some JSON parsers.
_SEED_BITS = 53


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tasks",
        type=InputPath,
        metavar="TASKS",
        nargs="?",
        help="a file of tasks (default: generate)",
    )
    parser.add_argument(
        "-o",
        dest="output",
        type=OutputPath,
        metavar="FILE",
        help="append the result and the transcript as a line",
    )
    add_generator_flags(
        parser,
        split="eval",
        count="1, the only choice; --start picks the task",
        seed_help="(default: a secret one)",
    )
    add_episode_flags(parser)
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    require_extra("mcp")
    settings = read_settings(options)
    if settings.count not in (None, 1):
        raise invalid_field("-n", "a server has one episode; pick its task with --start")
    for name, path in (("TASKS", options.tasks), ("-o", options.output)):
        if path == "-":
            raise invalid_field(name, "standard input and output carry MCP; name a file")
    source, index, episode_settings = _chosen(options.tasks, settings)
    origin = {}
    if isinstance(source, GeneratorSettings):
        origin = {"generator": source.model_dump(), "index": index}
    with ExitStack() as stack:
        output = options.output and stack.enter_context(_appending(options.output))
        endpoints = stack.enter_context(services(options, with_env=True, with_oracle=False))

        async def serve() -> int:
            async with AsyncClient(**endpoints._asdict()) as client:
                create = partial(
                    client.create_episode, source, index=index, settings=episode_settings
                )
                return await _serve(RenewingSession(client, await create(), create), output, origin)

        return asyncio.run(serve())


def _chosen(
    path: str | None, settings: Settings
) -> tuple[Task | GeneratorSettings, int, EpisodeSettings]:
    if path is None:
        generator = settings.generator
        if "seed" not in generator.model_fields_set:
            # With a known seed, an agent that has a shell could generate its task and the answer.
            generator = generator.model_copy(update={"seed": secrets.randbits(_SEED_BITS)})
        return generator, settings.start, for_single_calls(settings.episode)
    with task_source(path, replace(settings, count=1), default_count=1) as source:
        line = next(source.stored())
    return line[0], 0, for_single_calls(settings.episode, line)


def _appending(path: str) -> IO[str]:
    try:
        if os.path.isfile(path) and os.path.getsize(path):
            # Joined to a last line that has no end, the result would spoil both.
            with open(path, "r+b") as file:
                file.seek(-1, os.SEEK_END)
                file.write(b"" if file.read() == b"\n" else b"\n")
        return open(path, "a", encoding="utf-8")
    except OSError as error:
        raise file_error(path, f"cannot be written ({error.strerror}); check the path") from None


async def _serve(session: RenewingSession, output: IO[str] | None, origin: dict[str, Any]) -> int:
    """`origin` says how a generated task was made, which stays secret until the episode ends."""
    from slotproof_gateway.mcp_server import episode_server, serve_stdio

    result: Episode | None = None
    task_read = False

    def on_get_task() -> None:
        nonlocal task_read
        task_read = True

    def is_attempt(episode: Episode) -> bool:
        """An agent that reads its task and leaves earns 0, or it could skip the hard ones."""
        return not session.expired_unplayed(episode) if session.called else task_read

    async def report() -> Episode:
        """Reports the result as soon as the episode is over, as a host may kill its servers."""
        nonlocal result
        episode = result or await session.end(
            failed=not (session.called or task_read), include_turns=True
        )
        if result is None:
            result = episode
            if not is_attempt(episode):
                note("No turn was taken, so there is no result.")
                return episode
            # The agent's host sees standard error, so the metrics stay out of it.
            reward = "no reward" if episode.reward is None else f"reward {episode.reward:.6g}"
            seed = f" The seed was {origin['generator']['seed']}." if origin else ""
            note(f"The episode is over ({episode.end_reason}), with {reward}.{seed}")
            if output:
                record = episode_record(episode, "live") | origin | transcript_fields(episode)
                print(json.dumps(record), file=output, flush=True)
        return episode

    async def on_done() -> None:
        # The agent must still get its reply, and the report is tried again on exit.
        with suppress(SlotproofError):
            await report()

    try:
        await serve_stdio(episode_server(session, await session.info(), on_done, on_get_task))
    finally:
        episode = await report()
    return int(episode.reward is None if is_attempt(episode) else session.called)
