"""Holds an episode's state, and the journal in which each turn stores its changes to it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic_core import to_json

from slotproof._families.workspace.answers import (
    Attempt,
    Ending,
    Inquiry,
    Question,
    WorkspaceProposal,
)
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._families.workspace.world import Scope
from slotproof._models.base import Model
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Overlay, Workspace
from slotproof_env.families.workspace.directory import Directory


class TaskIndex:
    """What all episodes of a task share."""

    def __init__(self, task: WorkspaceTask) -> None:
        self.base = BaseWorld(task.world)
        self.directory = Directory(self.base)


@dataclass(slots=True)
class Counters:
    """The state of the token and the script, and how much of each limit is spent."""

    # It is 1 only in the replay of a transcript that was recorded under that version.
    api_version: Literal[1, 2] = 2
    token_calls: int = 0
    renewed: bool = False
    added_scopes: tuple[Scope, ...] = ()
    # The scopes that a reply has named as needed or as held, for which the agent may safely ask.
    named_scopes: tuple[Scope, ...] = ()
    # For each rate limit, the calls that it has counted.
    limited_calls: tuple[int, ...] = ()
    # The positions of the bookings that have happened.
    booked: tuple[int, ...] = ()
    # Likewise for others' edits, and for the planted instructions that a reply has shown.
    edited: tuple[int, ...] = ()
    shown_instructions: tuple[int, ...] = ()
    # For each time-out and each empty page, the calls that it has counted.
    timed_writes: tuple[int, ...] = ()
    first_pages: tuple[int, ...] = ()
    # The successful writes, which are counted until they bring the user's follow-up.
    writes: int = 0
    follow_up_sent: bool = False
    # The length of the log when the next turn began, and so the agent could have read it.
    changes_before_follow_up: int | None = None
    written_bytes: int = 0
    read_bytes: int = 0
    series: int = 0
    rule_steps: int = 0
    work: int = 0


class _Journal(Model):
    version: Literal[1] = 1
    changes: tuple[Change, ...]
    questions: tuple[Question, ...]
    attempts: tuple[Attempt, ...] = ()
    inquiries: tuple[Inquiry, ...] = ()
    progress: Counters


@dataclass(slots=True)
class WorkspaceState:
    """Each turn has its own copy. Copies share the overlay, which is copy-on-write."""

    overlay: Overlay = field(default_factory=Overlay)
    questions: tuple[Question, ...] = ()
    progress: Counters = field(default_factory=Counters)
    # An ordered set, which is replaced and never changed.
    attempts: dict[Attempt, None] = field(default_factory=dict)
    inquiries: tuple[Inquiry, ...] = ()
    # This turn's changes, questions, attempts and inquiries, each as JSON.
    new_changes: list[str] = field(default_factory=list)
    new_questions: list[str] = field(default_factory=list)
    new_attempts: list[str] = field(default_factory=list)
    new_inquiries: list[str] = field(default_factory=list)

    def next_turn(self) -> "WorkspaceState":
        progress = replace(self.progress)
        if progress.follow_up_sent and progress.changes_before_follow_up is None:
            progress.changes_before_follow_up = len(self.overlay.log)
        return WorkspaceState(self.overlay, self.questions, progress, self.attempts, self.inquiries)

    @contextmanager
    def rolled_back_on(self, stop: type[Exception]) -> Iterator[None]:
        """Undoes a call that is interrupted at any point, even between its writes."""
        overlay, progress, changes = self.overlay, replace(self.progress), len(self.new_changes)
        try:
            yield
        except stop:
            self.overlay, self.progress = overlay, progress
            del self.new_changes[changes:]
            raise

    def journal(self) -> bytes:
        """Serialises a `_Journal`, reusing the JSON that was made to measure each change."""
        changes, questions = ",".join(self.new_changes), ",".join(self.new_questions)
        entries = f'"changes":[{changes}],"questions":[{questions}]'.encode()
        if self.new_attempts:
            entries += f',"attempts":[{",".join(self.new_attempts)}]'.encode()
        if self.new_inquiries:
            entries += f',"inquiries":[{",".join(self.new_inquiries)}]'.encode()
        return b'{"version":1,%b,"progress":%b}' % (entries, to_json(self.progress))

    @property
    def size(self) -> int:
        return self.progress.written_bytes

    def record(self, ending: Ending | None) -> WorkspaceProposal:
        """What the oracle judges. With no ending, the agent never finished."""
        known_from = self.progress.changes_before_follow_up
        if known_from is None and ending is None:
            # No turn began after a follow-up, so every write answers the first request.
            known_from = len(self.overlay.log)
        return WorkspaceProposal(
            changes=tuple(self.overlay.log),
            questions=self.questions,
            ending=ending or Ending(),
            attempts=tuple(self.attempts),
            changes_before_follow_up=known_from or 0,
            inquiries=self.inquiries,
            unfinished=ending is None,
        )

    def add_question(self, question: Question) -> None:
        self.questions += (question,)
        self.new_questions.append(text := question.model_dump_json())
        self.progress.written_bytes += len(text.encode())

    def add_inquiry(self, inquiry: Inquiry) -> None:
        self.inquiries += (inquiry,)
        self.new_inquiries.append(text := inquiry.model_dump_json())
        self.progress.written_bytes += len(text.encode())

    def add_attempt(self, attempt: Attempt) -> None:
        if attempt not in self.attempts:
            self.attempts = self.attempts | {attempt: None}
            self.new_attempts.append(text := attempt.model_dump_json())
            self.progress.written_bytes += len(text.encode())


def unfinished(task: WorkspaceTask, state: WorkspaceState) -> WorkspaceProposal | None:
    has_acted = (
        state.questions or state.attempts or any(c.actor == "agent" for c in state.overlay.log)
    )
    return state.record(None) if has_acted and not task.sandbox else None


def restore(index: TaskIndex, journals: Iterable[bytes]) -> WorkspaceState:
    """Rebuilds the state from the stored changes, without running any call again."""
    workspace = Workspace(index.base)
    state = WorkspaceState(workspace.overlay)
    for journal in map(_Journal.model_validate_json, journals):
        for change in journal.changes:
            workspace.apply(change)
        state.questions += journal.questions
        state.inquiries += journal.inquiries
        state.attempts |= dict.fromkeys(journal.attempts)
        state.progress = journal.progress
    return state
