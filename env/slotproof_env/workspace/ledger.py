"""What an episode has done so far, and the journal in which each turn stores its part of that."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from slotproof._models.base import Model
from slotproof._models.workspace import WorkspaceTask
from slotproof._models.workspace_answers import Question
from slotproof._models.workspace_changes import Change
from slotproof._models.workspace_events import TerseModel
from slotproof._models.workspace_world import Scope
from slotproof._workspace.base import BaseWorld
from slotproof._workspace.state import Overlay, Workspace
from slotproof_env.workspace.directory_index import Directory


class Stage:
    """What all episodes of a task share."""

    def __init__(self, task: WorkspaceTask) -> None:
        self.base = BaseWorld(task.world)
        self.directory = Directory(self.base)


class Progress(TerseModel):
    """The state of the token and the script, and how much of each limit is spent."""

    token_calls: int = 0
    renewed: bool = False
    added_scopes: tuple[Scope, ...] = ()
    # For each rate limit, the calls that it has counted.
    limited_calls: tuple[int, ...] = ()
    # The positions of the bookings that have happened.
    booked: tuple[int, ...] = ()
    written_bytes: int = 0
    read_bytes: int = 0
    series: int = 0


class _Journal(Model):
    version: Literal[1] = 1
    changes: tuple[Change, ...] = ()
    questions: tuple[Question, ...] = ()
    progress: Progress


@dataclass(slots=True)
class Ledger:
    """A turn changes its own copy, and only by replacing what the fields hold."""

    overlay: Overlay = field(default_factory=Overlay)
    questions: tuple[Question, ...] = ()
    progress: Progress = field(default_factory=Progress)
    stored_changes: int = 0
    stored_questions: int = 0

    def next_turn(self) -> "Ledger":
        return replace(
            self, stored_changes=len(self.overlay.log), stored_questions=len(self.questions)
        )

    def journal(self) -> bytes:
        journal = _Journal(
            changes=tuple(self.overlay.log[self.stored_changes :]),
            questions=self.questions[self.stored_questions :],
            progress=self.progress,
        )
        return journal.model_dump_json().encode()

    @property
    def size(self) -> int:
        return self.progress.written_bytes

    def advance(self, **fields: object) -> None:
        self.progress = self.progress.model_copy(update=fields)


def recall(stage: Stage, journals: Iterable[bytes]) -> Ledger:
    """Applies the stored changes. No call is run again."""
    workspace = Workspace(stage.base)
    ledger = Ledger(workspace.overlay)
    for journal in map(_Journal.model_validate_json, journals):
        for change in journal.changes:
            workspace.apply(change)
        ledger.questions += journal.questions
        ledger.progress = journal.progress
    return ledger
