"""Playing one turn under the budgets. Nothing here knows of the store."""

from typing import Any

import pydantic_core

from slotproof._models.families import Proposal, Task
from slotproof._text import counted, nearest, quoted
from slotproof._wire.tasks import encode_proposal
from slotproof.v1 import episode_pb2, task_pb2
from slotproof.v1.episode_service_pb2 import TakeTurnResponse
from slotproof_env.arguments import parse_arguments
from slotproof_env.oracle_link import OracleLink
from slotproof_env.pacing import Pacer, aside_if_large
from slotproof_env.sizes import is_too_large
from slotproof_env.state import ProvedTask, State
from slotproof_env.tools import Memory, Reply, Tool, ToolError

_FEW_TURNS = 2


async def play_turn(
    task: ProvedTask,
    state: State,
    kept: episode_pb2.Turn,
    oracle: OracleLink,
    request_id: str,
) -> TakeTurnResponse:
    """Run what `within_limits` kept, and update `state`. Drop that if this raises."""
    turn = _Turn(task, state, oracle, request_id)
    if not state.over:
        state.turns_used += 1
        if recall := task.family.recall:
            state.memory = (state.memory or recall(task.stage, ())).next_turn()
    replies: list[episode_pb2.ToolReply] = []
    pacer = Pacer()
    for call in kept.calls:
        if replies:
            await pacer.give_way()
        replies.append(await turn.answer(call))
    if not state.over and not state.remaining_turns:
        state.end_reason = "max_turns"
    return TakeTurnResponse(replies=replies, remaining_turns=state.remaining_turns, done=state.over)


class _Turn:
    def __init__(self, task: ProvedTask, state: State, oracle: OracleLink, request_id: str) -> None:
        self._task = task
        self._state = state
        self._oracle = oracle
        self._request_id = request_id

    @property
    def task(self) -> Task:
        return self._task.model

    @property
    def stage(self) -> Any:
        return self._task.stage

    @property
    def memory(self) -> Memory | None:
        return self._state.memory

    @property
    def call_number(self) -> int:
        return self._state.tool_calls

    async def check(self, proposal: Proposal) -> task_pb2.Verdict:
        if not self._state.remaining_checks:
            advice = ["Work out the scores from the rules in the prompt, and submit your best."]
            raise ToolError("budget_exhausted", "No score checks are left.", advice)
        self._state.checks_used += 1
        return await self._oracle.check(self._task, encode_proposal(proposal), self._request_id)

    async def submit(self, proposal: Proposal) -> task_pb2.Verdict:
        state = self._state
        size = state.memory.size if state.memory else 0
        message = await aside_if_large(size, lambda: encode_proposal(proposal))
        state.score = await self._oracle.score(
            self._task, message, state.settings.reward_mode, self._request_id
        )
        state.end_reason = "submitted"
        return state.score.verdict

    async def answer(self, call: episode_pb2.ToolCall) -> episode_pb2.ToolReply:
        state, name = self._state, call.tool
        counts = not state.over
        try:
            ok, content = True, await self._run(call)
        except ToolError as error:
            ok, content = False, error.reply(name, detailed=state.settings.error_details)
            state.tool_errors += counts
        if not state.over and state.tool_calls == state.settings.max_tool_calls:
            state.end_reason = "max_tool_calls"
        reply = self._reply(ok, name, content)
        if counts:
            state.call_bytes += call.ByteSize()
            state.reply_bytes += reply.ByteSize()
            if not state.over and is_too_large(state.call_bytes, state.reply_bytes):
                state.end_reason = "max_bytes"
                return self._reply(ok, name, content)
        return reply

    def _reply(self, ok: bool, name: str, content: Reply) -> episode_pb2.ToolReply:
        reply = {"ok": ok, "tool": name, **content, **self._budgets()}
        return episode_pb2.ToolReply(ok=ok, content_json=pydantic_core.to_json(reply).decode())

    async def _run(self, call: episode_pb2.ToolCall) -> Reply:
        if self._state.over:
            message = f"The episode is over ({self._state.end_reason}), so this call was not run."
            raise ToolError("budget_exhausted", message)
        self._state.tool_calls += 1
        tool = self._tool_named(call.tool)
        return await tool.run(self, parse_arguments(tool, call.arguments_json))

    def _tool_named(self, name: str) -> Tool:
        tool, tools = self._task.family.tool(name), self._task.family.tools
        if tool is None:
            raise ToolError(
                "not_found",
                f"There is no tool {quoted(name)}.",
                [f"Call one of: {', '.join(tools)}."],
                did_you_mean=nearest(name, tools),
            )
        return tool

    def _budgets(self) -> Reply:
        state = self._state
        budgets: Reply = {
            "remaining_turns": state.remaining_turns,
            "score_checks_remaining": state.remaining_checks,
            "tool_calls_remaining": state.settings.max_tool_calls - state.tool_calls,
        }
        if not state.over and state.remaining_turns <= _FEW_TURNS:
            left = counted(state.remaining_turns, "turn")
            budgets["warning"] = f"You have {left} left. With no submission, the reward is 0."
        return budgets
