"""Supplies the tasks that a run works on, from a file or from the generator."""

import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from slotproof._client.asynchronous import AsyncClient
from slotproof._families.registry import Task
from slotproof._files.spool import Spool, spooled
from slotproof._files.tasks import GivenTasks, entries_of, path_of, without_repeats
from slotproof._files.text import display_name, file_error
from slotproof._mixes import mix_in_words
from slotproof._models.episodes import EpisodeSettings
from slotproof._text import counted
from slotproof_eval.settings import Settings

# A run can take days, so it asks for a page at a time and holds no stream open.
_PAGE = 128


@dataclass(frozen=True)
class TaskSource:
    count: int
    # For a heading, such as "20 medium meeting tasks (eval split, seed 7)".
    description: str
    # Equal for two sources whose tasks with the same id are the same.
    identity: Any
    families: set[str]
    _settings: Settings
    _stored: Spool[tuple[Task, EpisodeSettings]] | None = None

    def stored(self) -> Iterator[tuple[Task, EpisodeSettings]]:
        """Yields a file's chosen tasks and their stored settings, without a service."""
        return iter(self._stored or ())

    async def tasks(self, client: AsyncClient) -> AsyncIterator[tuple[Task, EpisodeSettings]]:
        """Yields each task with the settings of its episodes."""
        settings = self._settings
        if self._stored is not None:
            for task, stored in self._stored:
                yield task, settings.over(stored)
            return
        end = settings.start + self.count
        for start in range(settings.start, end, _PAGE):
            stream = client.generate(settings.generator, start=start, count=min(_PAGE, end - start))
            for generated in [each async for each in stream]:
                yield generated.task, settings.episode


@contextmanager
def task_source(
    tasks: GivenTasks | None, settings: Settings, *, default_count: int, unique_ids: bool = False
) -> Iterator[TaskSource]:
    """A file is checked whole before this yields. `--start` and `-n` then pick its tasks."""
    if tasks is None:
        generator, count = settings.generator, settings.count or default_count
        if generator.mix:
            what = f"{counted(count, 'task')} of the mix {mix_in_words(generator.mix)}"
        elif level := generator.overrides.get("level"):
            what = f"{counted(count, f'{generator.family} task')} of level {level}"
        else:
            what = counted(count, f"{generator.difficulty} {generator.family} task")
        description = f"{what} ({generator.split} split, seed {generator.seed})"
        identity = generator.model_dump(mode="json")
        yield TaskSource(count, description, identity, set(generator.families), settings)
        return

    path, content = path_of(tasks), hashlib.sha256()
    families: set[str] = set()

    def chosen() -> Iterator[tuple[Task, EpisodeSettings]]:
        entries = without_repeats(entries_of(tasks), path) if unique_ids else entries_of(tasks)
        for position, entry in enumerate(entries):
            content.update(
                (entry.task.model_dump_json() + entry.settings.model_dump_json()).encode()
            )
            if settings.selects(position):
                families.add(entry.task.family)
                yield entry.task, entry.settings

    with spooled(chosen()) as stored:
        if not stored:
            raise file_error(path, f"has no task {settings.start}; use a lower start")
        description = f"{counted(len(stored), 'task')} from {display_name(path)}"
        yield TaskSource(len(stored), description, content.hexdigest(), families, settings, stored)
