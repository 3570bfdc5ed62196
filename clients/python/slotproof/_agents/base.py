"""What an agent is to the evaluation loop."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from slotproof._client.asynchronous import AsyncAgentHandle
from slotproof._models.families import Solution, Task


@dataclass
class Rollout:
    """One agent's turn at one episode. Nothing here tells it the task."""

    handle: AsyncAgentHandle
    token: str
    family: str
    random: Random
    # The oracle, for a task that the agent has pieced together from what it read.
    solve: Callable[[Task], Awaitable[Solution]]
    # What the agent wants kept in the episode's record.
    notes: dict[str, Any] = field(default_factory=dict)


Agent = Callable[[Rollout], Awaitable[None]]


class AgentError(Exception):
    """The agent itself broke. Its episode counts, with whatever it had earned."""


class OutageError(Exception):
    """Something that the agent relies on is down. Its episode has no reward."""
