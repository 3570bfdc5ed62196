"""Defines the workspace family's task."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from slotproof._families.agenda.task import Level
from slotproof._families.workspace.events import EXTRA_FIELDS
from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.intent import WorkspaceIntent
from slotproof._families.workspace.references import check_goals
from slotproof._families.workspace.script import MAX_REQUEST_CHARACTERS, Script, check_script
from slotproof._families.workspace.world import World
from slotproof._models.base import (
    BaseTask,
    Flag,
    Label,
    SparseModel,
    Whole,
    known_version,
    refusal,
)
from slotproof._text import counted

MAX_GOALS = 50
# In version 1, a guest who may modify an event changes it for everyone, and goals may need that.
NEWEST_VERSION = 2
# No goal speaks of these, so the grader would not miss them from an event that was made again.
_WRITTEN_BY_CALLS = {*EXTRA_FIELDS, "copies", "anyone_can_add_self", "end_time_unspecified"}


class WorkspaceTask(BaseTask, SparseModel):
    """Carry out a request through a simulated calendar API. See docs/families/workspace.md."""

    family: Literal["workspace"] = "workspace"
    version: Annotated[int, Whole(1, 1_000_000), AfterValidator(known_version(NEWEST_VERSION))] = 1
    request: Annotated[str, Field(strict=True, max_length=MAX_REQUEST_CHARACTERS)] = ""
    goals: Annotated[tuple[Goal, ...], Field(max_length=MAX_GOALS)] = ()
    sandbox: Flag = False
    kind: Label | None = None
    phrasing: Literal["explicit", "natural"] | None = None
    chain_length: Annotated[int, Whole(1, MAX_GOALS)] | None = None
    level: Level | None = None
    pair_id: Label | None = None
    intent: WorkspaceIntent | None = None
    script: Script = Field(default_factory=Script)
    world: World

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.sandbox and self.goals:
            raise refusal("cannot stand in a sandbox; remove them, or remove sandbox", "goals")
        if not self.sandbox and not self.goals:
            raise refusal('is empty, so any agent would pass; add one, or "sandbox": true', "goals")
        if not self.sandbox and not self.request.strip():
            raise refusal("is empty; write what the user asks for", "request")
        if (follow_up := self.script.follow_up) and follow_up.first_goal >= len(self.goals):
            problem = f"is past the last of {counted(len(self.goals), 'goal')}; count from 0"
            raise refusal(problem, "script", "follow_up", "first_goal")
        for n, event in enumerate(self.world.events):
            for name in sorted(event.model_fields_set & _WRITTEN_BY_CALLS):
                if getattr(event, name):
                    problem = "is written only by an agent's calls; remove it"
                    raise refusal(problem, "world", "events", n, name)
        check_script(self.script, self.world, "script")
        check_goals(self.goals, self.world, self.script)
        return self


def guests_edit_for_everyone(task: WorkspaceTask) -> bool:
    """A sandbox has no goal that could need it."""
    return task.version == 1 and not task.sandbox


def user_words(task: WorkspaceTask) -> str:
    """The request, and any follow-up to it."""
    follow_up = task.script.follow_up
    return f"{task.request}\n{follow_up.message}" if follow_up else task.request
