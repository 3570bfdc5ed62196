"""Implements `slotproof show`, which displays tasks in a terminal or prints them to a pipe."""

import argparse
import asyncio
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from slotproof._client.asynchronous import AsyncClient
from slotproof_cli.flags.common import add_service_flags, services
from slotproof_cli.flags.settings import add_generator_flags, read_settings
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.viewer.plain import page
from slotproof_cli.viewer.registry import view_of
from slotproof_cli.viewer.sources import TaskLoader
from slotproof_eval.task_source import TaskSource, task_source

_ENDLESS = 10**18
_MIN_WIDTH = 40
_STDIN, _STDOUT, _STDERR = 0, 1, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tasks_argument(parser, optional=True)
    parser.add_argument(
        "--show-oracle",
        action="store_true",
        help="mark the proved optimum, or give the conflict of an infeasible task",
    )
    add_generator_flags(parser, split="train", count="all, but 1 generated task when piped")
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    settings = read_settings(options)
    with (
        task_source(options.tasks, settings, default_count=1) as source,
        services(options, with_env=False) as endpoints,
        _terminal() as interactive,
    ):
        has_scenes = all(view_of(family).scene for family in source.families)
        count = source.count if options.tasks or settings.count or not interactive else _ENDLESS
        indices = range(settings.start, settings.start + count)

        def label(index: int) -> str:
            if has_scenes and not options.tasks:
                return f"Task {index} ({settings.generator.split}, seed {settings.generator.seed})"
            among = f" of {indices[0]}-{indices[-1]}" if has_scenes and count > 1 else ""
            return f"Task {index}{among}"

        async def show() -> int:
            async with AsyncClient(**endpoints._asdict()) as client:
                if not (interactive and has_scenes):
                    await _print(client, source, map(label, indices), options.show_oracle)
                    return 0
                tasks = source.tasks(client) if options.tasks else settings.generator
                return await _browse(TaskLoader(client, tasks, indices, label, options.show_oracle))

        return asyncio.run(show())


async def _browse(loader: TaskLoader) -> int:
    from slotproof_cli.viewer.app import Viewer

    # This comes before the screen is taken, so that a wrong address is an ordinary error.
    first = await loader.open(loader.indices.start)
    await first.score_strip(*first.scene.first_window[:2])
    viewer = Viewer(loader, first)
    await viewer.run_async()
    # Textual swallows the cancellation by which asyncio passes on a signal.
    if (running := asyncio.current_task()) and running.cancelling():
        raise asyncio.CancelledError
    return viewer.return_code or 0


async def _print(
    client: AsyncClient, source: TaskSource, labels: Iterator[str], show_oracle: bool
) -> None:
    width, separator = max(_MIN_WIDTH, shutil.get_terminal_size().columns), ""
    async for task, _ in source.tasks(client):
        print(separator, end="")
        async for rows in page(client, task, next(labels), show_oracle, width):
            print("\n".join(rows))
        separator = f"\n{'=' * width}\n"


@contextmanager
def _terminal() -> Iterator[bool]:
    """Yields whether standard output is a terminal that can be taken over.

    Textual reads standard input and draws on standard error. If either leads elsewhere, as when
    tasks are piped in, it leads to that terminal until the view closes.
    """
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        yield False
        return
    with ExitStack() as stack:
        for stream in (_STDIN, _STDERR):
            if not os.isatty(stream):
                original = os.dup(stream)
                stack.callback(os.close, original)
                stack.callback(os.dup2, original, stream)
                os.dup2(_terminal_for(stream, stack), stream)
        yield os.isatty(_STDIN)


def _terminal_for(stream: int, stack: ExitStack) -> int:
    if stream == _STDERR:
        return _STDOUT
    # Standard output may be open for writing only.
    try:
        keyboard = os.open(os.ttyname(_STDOUT), os.O_RDWR | os.O_NOCTTY)
    except OSError:
        return stream
    stack.callback(os.close, keyboard)
    return keyboard
