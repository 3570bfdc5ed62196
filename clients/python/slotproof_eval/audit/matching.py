"""Matches the episodes of finished runs to audited tasks, by the tasks' content."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from slotproof._errors import invalid_field
from slotproof._families.defaults import with_defaults
from slotproof._families.registry import Task
from slotproof._models.episodes import EpisodeSettings
from slotproof._text import counted, first_few
from slotproof._wire.tasks import digest_of, encode_task
from slotproof_eval.agents.registry import Labels, labels_of
from slotproof_eval.audit.sets import Member
from slotproof_eval.results.run import Run


class Listed(NamedTuple):
    """What an audit holds in memory of each task."""

    position: int
    task_id: str
    digest: str
    # Equal for tasks that differ only in their ids.
    content: str
    labels: Labels
    settings: EpisodeSettings

    @classmethod
    def of(cls, member: Member) -> Self:
        task = member.task
        digests = digest_of(encode_task(task)), _content(task)
        settings = with_defaults(member.settings, task)
        return cls(member.position, task.task_id, *digests, labels_of(task), settings)


def _content(task: Task) -> str:
    return digest_of(encode_task(task.model_copy(update={"task_id": ""})))


def matches(run: Run, listed: Sequence[Listed]) -> dict[str, Listed]:
    """Returns the task for each of the run's digests that has one. The first of two copies wins.

    A digest covers the id, so a renamed task is found only if the run holds its copy of it.
    """
    by_digest = {each.digest: each for each in reversed(listed)}
    by_content = {each.content: each for each in reversed(listed)}
    families = {each.labels["family"] for each in listed}
    found = {digest: by_digest[digest] for digest in run.by_task if digest in by_digest}
    for digest, stored in run.tasks.items():
        may_match = digest not in found and stored.labels["family"] in families
        if may_match and (renamed := by_content.get(_content(stored.model()))):
            found[digest] = renamed
    return found


def unmatched(run: Run, matched: set[str], audited_ids: set[str]) -> Iterator[str]:
    """Names the run's tasks that are not audited. It refuses a run that has no other."""
    others: defaultdict[bool, list[str]] = defaultdict(list)
    for digest in run.by_task.keys() - matched:
        task_id = run.results(digest)[0].task_id
        others[task_id in audited_ids].append(task_id)
    kinds = {True: "with an audited task's id but other content", False: "outside this audit"}
    found = [
        f"{counted(len(others[edited]), 'task')} {kind}: {first_few(sorted(others[edited]))}"
        for edited, kind in kinds.items()
        if edited in others
    ]
    if not matched:
        advice = "Audit the tasks that it played, with the same split and seed"
        problem = f"{run.name} played no audited task. It has {', and '.join(found)}. {advice}."
        raise invalid_field("run", problem)
    for each in found:
        yield f"Left out of {run.name}: {each}."
