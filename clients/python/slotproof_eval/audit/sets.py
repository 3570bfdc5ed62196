"""Cuts a preset or a file into the sets to audit, each of one family and one reward mode."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._families.defaults import default_reward_mode, with_defaults
from slotproof._families.registry import Task
from slotproof._files.spool import Spool, spooled
from slotproof._files.tasks import GivenTasks, entries_of, path_of, task_line, unpacked
from slotproof._files.text import display_name, file_error
from slotproof._generation import GeneratorSettings
from slotproof._mixes import mix_in_words
from slotproof._models.episodes import EpisodeSettings
from slotproof._text import counted, quoted
from slotproof._wire.episodes import decode_settings, encode_settings
from slotproof._wire.tasks import decode_task, encode_task
from slotproof.v1.audit_pb2 import AuditBatch, AuditEntry
from slotproof.v1.oracle_service_pb2 import AuditTasksRequest
from slotproof_eval.audit.call import Chunker, batch_requests, run_requests
from slotproof_eval.settings import Settings

_FIELD_ALIASES = {"optimal_score": "best_score", "optimal_windows": "best_proposals"}


class Member(NamedTuple):
    """One task of a set."""

    # In its file or its generator's sequence, from 0.
    position: int
    task: Task
    settings: EpisodeSettings
    # As a line of a task file.
    line: str


class TaskSet(NamedTuple):
    # The file or the preset, which may have other sets too.
    source: str
    name: str
    description: str
    size: int
    requests: Chunker
    # These hold no task, so their report comes at once and lists what the real one will hold.
    schema_requests: Chunker
    # Yields the tasks at these ascending places in the set, or all of them for None.
    members: Callable[[Client, Sequence[int] | None], Iterator[Member]]


class _Section(NamedTuple):
    family: str
    reward_mode: str


class _Line(NamedTuple):
    position: int
    section: _Section
    encoded_entry: bytes
    # What a file's line holds, with the audited settings.
    value: dict[str, Any] | None


def preset_sets(settings: Settings) -> Iterator[TaskSet]:
    """Yields a set for each of the comma-separated difficulties."""
    count = settings.count or settings.split_size
    names = [name.strip() for name in settings.generator.difficulty.split(",")]
    if not all(names):
        problem = f"{quoted(settings.generator.difficulty)} lacks a name; write it like easy,hard"
        raise invalid_field("difficulty", problem)
    for name in dict.fromkeys(names):
        generator = settings.generator.model_copy(update={"difficulty": name})
        source = "mix" if generator.mix and len(names) == 1 else name
        yield from _generated_sets(generator, settings.start, count, settings.episode, source)


def _generated_sets(
    generator: GeneratorSettings, start: int, count: int, episode: EpisodeSettings, source: str
) -> Iterator[TaskSet]:
    """A mix gives a set for each family that has a task in the range."""
    indices = range(start, start + count)
    by_family: Mapping[str, Sequence[int]] = {generator.family: indices}
    if generator.mix:
        by_family = drawn = defaultdict[str, list[int]](list)
        for index in indices:
            drawn[generator.part_at(index).family].append(index)
    for family in filter(by_family.__contains__, generator.families):
        yield TaskSet(
            source,
            f"{source} ({family})" if len(by_family) > 1 else source,
            _description(generator, family, len(by_family[family])),
            len(by_family[family]),
            partial(run_requests, generator, start, count, episode, family=family),
            partial(run_requests, generator, start, 0, episode, family=family),
            partial(_generated, generator, by_family[family], episode),
        )


def _generated(
    generator: GeneratorSettings,
    indices: Sequence[int],
    settings: EpisodeSettings,
    client: Client,
    places: Sequence[int] | None,
) -> Iterator[Member]:
    chosen = indices if places is None else [indices[place] for place in places]
    for run in [chosen] if isinstance(chosen, range) else ([index] for index in chosen):
        drawn = client.generate(generator, start=run[0], count=len(run))
        for index, each in zip(run, drawn, strict=True):
            line = task_line(each.task, with_defaults(settings, each.task), each.solution)
            yield Member(index, each.task, settings, line)


@contextmanager
def file_sets(
    tasks: GivenTasks, settings: Settings, all_paths: Sequence[str] = (), *, called: str = ""
) -> Iterator[list[TaskSet]]:
    """The file is checked whole before this yields. `--start` and `-n` then pick its tasks.

    `called` names tasks that are in no file.
    """
    path, is_file = called or path_of(tasks), isinstance(tasks, str | os.PathLike)
    sizes: Counter[_Section] = Counter()

    def chosen() -> Iterator[_Line]:
        for position, (task, stored, record) in enumerate(entries_of(tasks)):
            if not settings.selects(position):
                continue
            episode = settings.over(stored)
            section = _Section(task.family, episode.reward_mode or default_reward_mode(task))
            sizes[section] += 1
            entry = AuditEntry(
                task=encode_task(task),
                settings=encode_settings(episode),
                stored_answers_json=_stored_answers(record.value),
            )
            value = _with_settings(record.value, stored, episode) if is_file else None
            yield _Line(position, section, entry.SerializeToString(), value)

    with spooled(chosen()) as lines:
        if not lines:
            raise file_error(path, f"has no task {settings.start}; use a lower start")
        namesakes = [p for p in all_paths if os.path.basename(p) == os.path.basename(path)]
        source = display_name(path if len(namesakes) > 1 or called else os.path.basename(path))
        yield [_file_set(lines, section, sizes, source, path) for section in sizes]


def _with_settings(
    line: dict[str, Any], stored: EpisodeSettings, audited: EpisodeSettings
) -> dict[str, Any] | None:
    """Returns None for a bare task, which has no place for the settings that were given."""
    if audited == stored:
        return line
    has_place = "task" in line or "info" in line
    return line | {"settings": audited.model_dump(exclude_none=True)} if has_place else None


def _file_set(
    lines: Spool[_Line], section: _Section, sizes: Counter[_Section], source: str, path: str
) -> TaskSet:
    def own() -> Iterator[_Line]:
        return (line for line in lines if line.section == section)

    def members(_: Client, places: Sequence[int] | None) -> Iterator[Member]:
        wanted = range(len(lines)) if places is None else set(places)
        return (_member(line) for place, line in enumerate(own()) if place in wanted)

    label = section.family
    description = f"{counted(sizes[section], f'{label} task')} from {display_name(path)}"
    if sum(other.family == section.family for other in sizes) > 1:
        label += f", {section.reward_mode}"
        description += f" with the {section.reward_mode} reward"
    return TaskSet(
        source,
        f"{source} ({label})" if len(sizes) > 1 else source,
        description,
        sizes[section],
        lambda window: batch_requests((line.encoded_entry for line in own()), window),
        lambda _: [AuditTasksRequest(batch=AuditBatch(family=section.family))],
        members,
    )


def _member(line: _Line) -> Member:
    entry = AuditEntry.FromString(line.encoded_entry)
    task, settings = decode_task(entry.task), decode_settings(entry.settings)
    if line.value is None:
        return Member(line.position, task, settings, task_line(task, with_defaults(settings, task)))
    return Member(
        line.position, task, settings, json.dumps(line.value, separators=(",", ":")) + "\n"
    )


def _description(generator: GeneratorSettings, family: str, count: int) -> str:
    details = [f"{generator.split} split", f"seed {generator.seed}"]
    details += (f"{key}={quoted(v)}" for key, v in generator.overrides.items() if v is not None)
    what = counted(count, f"{generator.difficulty} {family} task")
    if generator.mix:
        what = f"{counted(count, f'{family} task')} of the mix {mix_in_words(generator.mix)}"
    return f"{what} ({', '.join(details)})"


def _stored_answers(line: dict[str, Any]) -> list[str]:
    """Returns each claim as JSON text, with the field names of `slotproof solve --json`."""
    claims: list[object] = []
    for holder in (line, unpacked(line.get("info"))):
        if isinstance(holder, dict):
            claims += [unpacked(holder.get(key)) for key in ("oracle", "oracle_summary")]
            claims.append({key: holder[key] for key in _FIELD_ALIASES if key in holder})
    # A dataset's `answer` may be any text, which claims nothing that we could check.
    if isinstance(answer := unpacked(line.get("answer")), dict):
        claims.append(answer)
    return [json.dumps(_renamed(claim)) for claim in claims if claim not in (None, {}, "")]


def _renamed(claim: object) -> object:
    if not isinstance(claim, dict):
        return claim
    return {_FIELD_ALIASES.get(key, key): value for key, value in claim.items()}
