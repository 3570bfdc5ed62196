"""Lists what the evaluation harness offers for each family, all of which is optional.

A family with no entry has no built-in agent. A model or a user's function still plays it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from slotproof._errors import invalid_field
from slotproof._families.registry import Task
from slotproof._generation import GeneratorSettings
from slotproof._text import quoted, suggest
from slotproof_eval.agents import agenda, meeting, workspace
from slotproof_eval.agents.base import Agent, Rollout, SetupError
from slotproof_eval.spreadsheets import CellParser

TaskT = TypeVar("TaskT")
Labels = Mapping[str, str | int]


@dataclass(frozen=True)
class FamilyExtras(Generic[TaskT]):
    agents: Mapping[str, Agent] = field(default_factory=dict)
    # The name of the agent that earns the optimum.
    default_agent: str = ""
    # What the built-in agents are told about a task, beyond its prompt.
    intent: Callable[[TaskT], object] = lambda _: None
    # The labels by which a summary breaks down the results.
    labels: Callable[[TaskT], Labels] = lambda _: {}
    # Generated tasks in the same cluster are not independent samples.
    cluster: Callable[[GeneratorSettings, int], int] = lambda _, index: index
    # The parser of each field of a proposal, if answers can be given as a table.
    table_columns: Mapping[str, CellParser] = field(default_factory=dict)


EXTRAS: dict[str, FamilyExtras[Any]] = {
    "meeting": FamilyExtras(meeting.AGENTS, "planner", table_columns=meeting.TABLE_COLUMNS),
    "agenda": FamilyExtras(agenda.AGENTS, "planner", labels=agenda.labels),
    "workspace": FamilyExtras(
        workspace.AGENTS, "reference", workspace.intent, workspace.labels, workspace.cluster
    ),
}


def extras_of(family: str) -> FamilyExtras[Task]:
    return EXTRAS.get(family) or FamilyExtras()


def labels_of(task: Task) -> Labels:
    """As a record holds them."""
    return {"family": task.family, **extras_of(task.family).labels(task)}


def built_in_agent(name: str | None) -> Agent:
    """Returns the agent of this name or, for None, one that uses each family's default."""
    names = dict.fromkeys(name for each in EXTRAS.values() for name in each.agents)
    if name is not None and name not in names:
        advice = f"{suggest(name, names)} Your own is named like module:function"
        raise invalid_field("agent", f"there is no agent {quoted(name)}; {advice}")

    async def agent(rollout: Rollout) -> None:
        if not (agents := extras_of(rollout.family).agents):
            problem = f"no built-in agent plays {rollout.family} tasks"
            raise SetupError(f"agent: {problem}; use a model, or your own module:function")
        chosen = name or extras_of(rollout.family).default_agent
        if chosen not in agents:
            problem = f"{quoted(name)} does not play {rollout.family} tasks"
            raise SetupError(f"agent: {problem}; use one of {', '.join(agents)}")
        await agents[chosen](rollout)

    return agent


def default_agent_name(families: set[str]) -> str:
    """Returns the name under which a run records the default agents of these families."""
    defaults = (each.default_agent for name, each in EXTRAS.items() if name in families)
    return " and ".join(filter(None, dict.fromkeys(defaults)))
