"""Records what gRPC answers to scripted transcripts, which every other protocol must match."""

import asyncio
import json
from dataclasses import dataclass
from random import Random

from slotproof import AsyncClient, Episode, EpisodeSettings, GeneratorSettings, Tool, ToolCall
from slotproof_eval.agents.base import Rollout
from slotproof_eval.agents.registry import built_in_agent

# Each family's best built-in agent, and the tool that spends a score check, if it has one.
_FAMILIES = {
    "meeting": ("planner", "check_proposal"),
    "agenda": ("planner", "check_schedule"),
    "workspace": ("reference", None),
}
FAMILIES = tuple(_FAMILIES)
# The end_reason of each script. In the last two, the budget ends it just before its final answer.
ENDINGS = ("submitted", "max_turns", "max_tool_calls")


def best_agent(family):
    return _FAMILIES[family][0]


@dataclass(frozen=True)
class Script:
    generator: GeneratorSettings
    index: int
    settings: EpisodeSettings
    # Each is (tool, arguments). The episode ends with the last, and no sooner.
    calls: list[tuple[str, dict]]
    # The right answer, which must be refused if it is sent after the end.
    late_call: tuple[str, dict]
    prompt: str
    tools: tuple[Tool, ...]
    replies: list[dict]
    late_reply: dict
    episode: Episode

    @property
    def options(self):
        """The task and the settings, under the keys of `-a`, but for the index."""
        task = self.generator.model_dump(exclude={"overrides"})
        return task | self.settings.model_dump(exclude_none=True)


class Scripts:
    """`scripts(family, ending)` plays each script once."""

    def __init__(self, client, connection):
        self._client, self._connection = client, connection
        self._played, self._solved = {}, {}

    def __call__(self, family, ending="submitted"):
        if (family, ending) not in self._played:
            self._played[family, ending] = self._play(family, ending)
        return self._played[family, ending]

    def _play(self, family, ending):
        generator = GeneratorSettings(family=family, difficulty="easy", seed=11, split="eval")
        index = 1
        if family not in self._solved:
            self._solved[family] = asyncio.run(self._solve(generator, index))
        *reads, answer = self._solved[family]
        calls = [("no_such_tool", {}), (reads[0][0], {"no_such_field": "né"})]
        if check := _FAMILIES[family][1]:
            # The second check is over the budget.
            calls += [reads[0], (check, answer[1]), (check, answer[1]), answer]
        else:
            calls += [*reads, answer]
        budgets = {"max_turns": "auto", "score_check_budget": 1}
        budgets["tool_set"] = "core" if ending == "submitted" else "all"
        if ending != "submitted":
            del calls[3 if len(calls) > 3 else -1 :]
            budgets[ending] = len(calls)
        if ending == "max_tool_calls":
            budgets["max_turns"] = 50
        settings = EpisodeSettings(reward_mode="utility" if check else None, **budgets)

        opened = self._client.create_episode(generator, index=index, settings=settings)
        agent = self._client.join(opened.token)
        *replies, late_reply = (
            agent.turn([ToolCall(tool=tool, arguments=arguments)])[0]
            for tool, arguments in (*calls, answer)
        )
        episode = self._client.get_episode(opened.episode_id)
        assert (episode.end_reason, episode.metrics["turns_used"]) == (ending, len(calls))
        assert (episode.reward > 0) == (ending == "submitted")
        assert late_reply["error_type"] == "budget_exhausted"
        briefing = agent.prompt, agent.tools
        return Script(
            generator, index, settings, calls, answer, *briefing, replies, late_reply, episode
        )

    async def _solve(self, generator, index):
        """The calls of the family's best agent."""
        family = generator.family
        async with AsyncClient(**self._connection) as client:
            opened = await client.create_episode(generator, index=index)
            handle = await client.join(opened.token)
            agent = built_in_agent(best_agent(family))
            (generated,) = [each async for each in client.generate(generator, start=index)]
            intent = getattr(generated.task, "intent", None)
            await agent(Rollout(handle, opened.token, family, Random(0), client.solve, intent))
            episode = await client.get_episode(opened.episode_id, include_turns=True)
        return [(c.tool, json.loads(c.arguments)) for turn in episode.turns for c in turn.calls]
