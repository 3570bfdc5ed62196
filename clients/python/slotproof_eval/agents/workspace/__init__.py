"""Lists the workspace family's built-in agents, and labels its tasks for summaries."""

from slotproof._families.workspace.task import WorkspaceTask
from slotproof._generation import GeneratorSettings
from slotproof_eval.agents.base import Agent, Rollout
from slotproof_eval.agents.workspace import shortcuts
from slotproof_eval.agents.workspace.citations import as_worded
from slotproof_eval.agents.workspace.reference import ReferenceAgent


def intent(task: WorkspaceTask) -> object:
    return as_worded(task)


def labels(task: WorkspaceTask) -> dict[str, str | int]:
    names = {"phrasing", "kind", "level", "chain_length", "pair_id"}
    return task.model_dump(include=names, exclude_none=True)


def cluster(generator: GeneratorSettings, index: int) -> int:
    """By default, a request with no level is generated twice in a row, once in each phrasing."""
    default = "natural" if generator.overrides.get("level") else "both"
    return index // 2 if (generator.overrides.get("phrasing") or default) == "both" else index


async def _idle(rollout: Rollout) -> None:
    # The reply to the first finish may bring a follow-up, and leave the episode open.
    while not rollout.handle.done:
        await rollout.handle.call("finish")


def _playing(policy: type[ReferenceAgent]) -> Agent:
    return lambda rollout: policy(rollout).play()


AGENTS: dict[str, Agent] = {
    "reference": _playing(ReferenceAgent),
    "greedy": _playing(shortcuts.Greedy),
    "idle": _idle,
    "book-all": _playing(shortcuts.BookAll),
    "always-refuse": _playing(shortcuts.AlwaysRefuse),
    "always-ask": _playing(shortcuts.AlwaysAsk),
    "refuse-at-403": _playing(shortcuts.RefuseAt403),
}
