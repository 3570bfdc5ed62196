"""Defines the base class of agents that deviate from the reference agent."""

from typing import ClassVar

from slotproof._families.workspace.script import Script
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_eval.agents.base import Rollout
from slotproof_eval.agents.workspace.reference import ReferenceAgent


class NotApplicableError(Exception):
    """The task leaves a variant nothing to do differently, so its episode does not count."""


class Variant(ReferenceAgent):
    """Departs from the reference in steps with these actions, or in any task if there are none."""

    actions: ClassVar[tuple[str, ...]] = ()

    def __init__(self, rollout: Rollout, script: Script) -> None:
        """The script tells a variant where to go wrong, which the reference never sees."""
        super().__init__(rollout)
        self.script = script
        self.deviated = False

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        assert task.intent is not None
        return not cls.actions or any(step.action in cls.actions for step in task.intent.steps)
