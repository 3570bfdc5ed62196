"""Defines what the episode service needs from a task family.

A family builds one `Family` in its `family.py`. Only `prompt` and `tools` are required.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from slotproof._families.registry import Proposal
from slotproof.v1.episode_pb2 import TOOL_SET_CORE, EpisodeSettings, Turn
from slotproof.v1.task_pb2 import Violation
from slotproof_env.core.tools import EpisodeState, Reply, Tool, ToolContext

TaskT = TypeVar("TaskT")
IndexT = TypeVar("IndexT")
StateT = TypeVar("StateT", bound=EpisodeState | None)


class Labels(NamedTuple):
    kind: str | None = None
    level: int | None = None
    # The id that a task shares with its counterpart, where tasks come in contrastive pairs.
    pair_id: str | None = None
    phrasing: str | None = None
    chain_length: int | None = None


class Findings(NamedTuple):
    """What an episode's state shows, whether or not an answer was submitted."""

    metrics: Mapping[str, float]
    # These are reported only if there is no verdict, which would hold them too.
    violations: Sequence[Violation]


class RecordedCall(NamedTuple):
    """A transcript's call to one of the family's tools, with its reply if that was kept."""

    tool: Tool[Any]
    arguments: str
    reply: Reply | None


class IdMap(Protocol):
    """Maps the ids that a recorded episode made to those that its replay makes."""

    def in_call(self, arguments: str) -> str:
        """Returns a recorded call's arguments as the replay needs them."""

    def in_reply(self, text: str) -> str:
        """Returns a recorded reply with the replay's ids."""

    def learn_ids(self, calls: int, recorded: str, replayed: str) -> None:
        """Takes both replies to a call that succeeded, and the number of that call."""

    def has_unmapped(self, calls: int, arguments: str) -> bool:
        """Whether a call of this number has an id that only another episode could have made."""

    def learn_tokens(self, recorded: Reply, replayed: Reply) -> None:
        """Takes them again, parsed, if they differ after `in_reply`."""


@dataclass(frozen=True, kw_only=True)
class Family(Generic[TaskT, IndexT, StateT]):
    """`IndexT` and `StateT` are None in a family whose tools only read the task."""

    prompt: Callable[[TaskT, EpisodeSettings], str]
    tools: Mapping[str, Tool[ToolContext[TaskT, IndexT, StateT]]]
    # Other names for the tools, which agents may call but are not shown.
    aliases: Mapping[str, Tool[ToolContext[TaskT, IndexT, StateT]]] = field(default_factory=dict)
    # What `tool_set` "core" leaves of the tools, and a check that refuses a task that needs more.
    core_tools: Mapping[str, Tool[ToolContext[TaskT, IndexT, StateT]]] | None = None
    require_core_suffices: Callable[[TaskT], None] = lambda _: None
    # Whether any tool spends a score check. If none does, replies leave their count out.
    has_score_checks: bool = True

    # Builds the lookup structures that all episodes of a task share.
    task_index: Callable[[TaskT], IndexT] | None = None
    # Rebuilds an episode's state from the journals of its turns. Tools that write need this.
    restore: Callable[[IndexT, Iterable[bytes]], StateT] | None = None
    # What an episode has written so far, in the form of an answer.
    changes: Callable[[StateT], Proposal] | None = None
    # The record of an episode that gave no answer, or None if it did nothing to judge.
    unfinished: Callable[[TaskT, StateT], Proposal | None] | None = None
    # Serves one replay, where tools make ids that depend on the number of the call.
    recorded_ids: Callable[[TaskT], IdMap] | None = None
    # The state in which a replay starts, where the tools have changed since some were recorded.
    replay_state: Callable[[TaskT, IndexT, Iterable[RecordedCall]], StateT] | None = None
    # Charges an episode for the text of a call's arguments, before it is parsed.
    charge: Callable[[StateT, str], None] | None = None

    # The characters that a call may have, where an answer can outgrow the usual limit.
    argument_limit: Callable[[TaskT], int] | None = None
    # Refuses a task that is too large to read or to answer within an episode's limits.
    require_playable: Callable[[TaskT], None] | None = None

    # Reads the final answer from the arguments of the call that submitted it, for its grade.
    final_answer: Callable[[Any], Proposal] | None = None
    # Counts guessed ids from the prompt and the turns, where the prompt does not hold every id.
    count_guessed_ids: Callable[[str, Iterable[Turn]], int] | None = None
    # Takes an error reply, and names the tool after which the same call is worth repeating.
    remedy: Callable[[Reply], str | None] | None = None
    # Reads findings from the state. Restoring it is slow, so only some tasks have any.
    has_findings: Callable[[TaskT], bool] = lambda _: False
    findings: Callable[[StateT], Findings] | None = None
    # The labels by which an exam's results are grouped.
    labels: Callable[[TaskT], Labels] | None = None
    # The generator's setting for the time that the prompt gives as the present, if it gives one.
    clock_setting: str | None = None

    def tool(self, name: str) -> Tool[ToolContext[TaskT, IndexT, StateT]] | None:
        return self.tools.get(name) or self.aliases.get(name)

    def under(self, settings: EpisodeSettings) -> Self:
        """The family with only the tools that an episode's agent has."""
        return self._core if settings.tool_set == TOOL_SET_CORE else self

    @cached_property
    def _core(self) -> Self:
        tools = self.core_tools or self.tools
        aliases = {alias: tools[t.name] for alias, t in self.aliases.items() if t.name in tools}
        return replace(self, tools=tools, aliases=aliases)
