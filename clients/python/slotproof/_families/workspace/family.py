"""Joins the workspace family's models and its default settings."""

from slotproof._families.family import Defaults, FamilyModels
from slotproof._families.workspace.answers import (
    WorkspaceProposal,
    WorkspaceSolution,
    WorkspaceVerdict,
)
from slotproof._families.workspace.task import WorkspaceTask

_SANDBOX_CALLS = 5_000
_REQUEST_CALLS = 100
# A request to plan dozens of meetings comes with a meeting policy, which any agent can read.
_PLANNING_CALLS = 300


def _defaults(task: WorkspaceTask) -> Defaults:
    # An agent sees its budget, so that must say nothing of the goals.
    calls = (_PLANNING_CALLS if task.world.policy else _REQUEST_CALLS) + len(task.world.calendars)
    return Defaults("gain", _SANDBOX_CALLS if task.sandbox else calls, has_core_tools=True)


FAMILY = FamilyModels(
    task=WorkspaceTask,
    proposal=WorkspaceProposal,
    solution=WorkspaceSolution,
    verdict=WorkspaceVerdict,
    defaults=_defaults,
    needs_transcript=True,
)
