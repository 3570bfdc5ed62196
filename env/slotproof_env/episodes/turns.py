"""Starts an episode and plays its turns under the budgets, for live play and for replay alike.

Nothing here knows of the store.
"""

from collections.abc import Sequence
from typing import Any

import pydantic_core
from pydantic import BaseModel

from slotproof._families.defaults import with_defaults
from slotproof._families.registry import Proposal
from slotproof._models.episodes import EpisodeSettings
from slotproof._text import counted, nearest, quoted
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import digest_of, encode_proposal, encode_task
from slotproof.v1 import task_pb2
from slotproof.v1.episode_pb2 import TOOL_SET_CORE, ToolCall, ToolReply, Turn
from slotproof.v1.episode_service_pb2 import TakeTurnResponse
from slotproof_env.core import limits
from slotproof_env.core.arguments import parse_arguments
from slotproof_env.core.scheduling import Pacer, run_in_thread_if_large
from slotproof_env.core.status import EpisodeStatus
from slotproof_env.core.tools import Reply, Tool, ToolError
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_env.episodes.tasks import ProvedTask, TaskCache

_FEW_TURNS = 2
# Arguments are checked field by field, so a character takes as long as this many plain bytes.
_COST_OF_CHARACTER = 12


async def start_episode(
    message: task_pb2.Task,
    settings: EpisodeSettings,
    oracle: OracleClient,
    request_id: str,
    unproved_after: float | None = None,
    *,
    known: TaskCache | None = None,
) -> tuple[ProvedTask, EpisodeStatus]:
    """Has the oracle prove the task, and returns it with the status before the first turn."""
    # Bytes that hash to a known digest are that task's canonical form, already validated.
    digest = digest_of(message)
    cached = known.get(digest) if known else None
    task = cached or ProvedTask(digest, message.SerializeToString(), unproved_after)
    await task.parse()
    # `grade` also takes answers that were not sent as calls.
    if unproved_after is None and not cached and (require := task.family.require_playable):
        await run_in_thread_if_large(len(task.encoded), lambda: require(task.model))
    complete = encode_settings(with_defaults(settings, task.model))
    if complete.tool_set == TOOL_SET_CORE:
        task.family.require_core_suffices(task.model)
    score = await oracle.score_no_answer(message, complete.reward_mode, request_id, unproved_after)
    if not cached and score.task_digest != digest:
        task.digest, task.encoded = score.task_digest, encode_task(task.model).SerializeToString()
    return task, EpisodeStatus(complete, score)


async def play_turn(
    task: ProvedTask, status: EpisodeStatus, turn: Turn, oracle: OracleClient, request_id: str
) -> TakeTurnResponse:
    """Runs the calls that `within_limits` kept, and updates `status`. Drop that if this raises."""
    if was_open := not status.over:
        status.turns_used += 1
        if restore := task.family.restore:
            status.state = (status.state or restore(task.task_index, ())).next_turn()
    # A replay for a grade is the operator's own work, so it keeps its priority.
    pacer = Pacer(backs_off=not task.grading, steps=len(turn.calls))
    context = _TurnContext(task, status, oracle, request_id, pacer)
    response = TakeTurnResponse()
    for number, call in enumerate(turn.calls):
        if number:
            await pacer.yield_to_loop()
        if status.over:
            _refuse_late_call(task, status, call.tool, response.replies.add())
        else:
            await context.run(call, response.replies.add())
    if not status.over and not status.remaining_turns:
        status.end_reason = "max_turns"
    if was_open and status.over:
        await judge_unfinished(task, status, oracle, request_id)
    response.remaining_turns, response.done = status.remaining_turns, status.over
    return response


async def judge_unfinished(
    task: ProvedTask, status: EpisodeStatus, oracle: OracleClient, request_id: str
) -> None:
    """Scores what a truncated episode did, so that never answering does not excuse harm."""
    state, unfinished = status.state, task.family.unfinished
    if not (status.is_judged_unfinished and state and unfinished):
        return

    def encoded() -> task_pb2.Proposal | None:
        record = unfinished(task.model, state)
        return encode_proposal(record) if record else None

    if message := await run_in_thread_if_large(state.size, encoded):
        status.score = await oracle.score(task, message, status.settings.reward_mode, request_id)
        status.score.metrics["submission_made"] = 0


def refuse_turn(
    task: ProvedTask, status: EpisodeStatus, calls: Sequence[ToolCall]
) -> TakeTurnResponse:
    """For an episode that is over. No budget bounds such turns, so a long one gets one reply."""
    response = TakeTurnResponse(done=True)
    for call in calls[:1] if len(calls) > limits.MAX_LATE_REPLIES else calls:
        _refuse_late_call(task, status, call.tool[: limits.MAX_TOOL_NAME], response.replies.add())
    return response


class _TurnContext:
    """Runs the calls of one turn, and is the `ToolContext` that their tools get."""

    def __init__(
        self,
        task: ProvedTask,
        status: EpisodeStatus,
        oracle: OracleClient,
        request_id: str,
        pacer: Pacer,
    ) -> None:
        self.task, self.task_index, self.state = task.model, task.task_index, status.state
        self.call_number = status.tool_calls
        self.pacer = pacer
        self._proved, self._status = task, status
        self._family = task.family.under(status.settings)
        self._oracle, self._request_id = oracle, request_id
        # This is for the arguments of the call that is running.
        self._cost = 0

    async def check(self, proposal: Proposal) -> task_pb2.Verdict:
        if not self._status.remaining_checks:
            advice = ["Work out the scores from the rules in the prompt, and submit your best."]
            raise ToolError("budget_exhausted", "No score checks are left.", advice)
        self._status.checks_used += 1
        message = await self._encode(proposal)
        verdict = await self._oracle.check(self._proved, message, self._request_id)
        self.pacer.restart()
        return verdict

    async def submit(self, proposal: Proposal) -> task_pb2.Verdict:
        status, message = self._status, await self._encode(proposal)
        mode = status.settings.reward_mode
        status.score = await self._oracle.score(self._proved, message, mode, self._request_id)
        status.end_reason = "submitted"
        return status.score.verdict

    async def run(self, call: ToolCall, reply: ToolReply) -> None:
        status, name = self._status, call.tool
        self.call_number = status.tool_calls = status.tool_calls + 1
        try:
            tool = self._tool_named(name)
            ok, content = True, await tool.run(self, await self._parse(tool, call.arguments_json))
        except ToolError as error:
            ok, content = False, error.reply(name, detailed=status.settings.error_details)
            status.tool_errors += 1
        if status.tool_calls == status.settings.max_tool_calls and not status.over:
            status.end_reason = "max_tool_calls"
        _write(self._proved, status, reply, ok, name, content)
        status.call_bytes += call.ByteSize()
        status.reply_bytes += reply.ByteSize()
        if limits.is_too_large(status.call_bytes, status.reply_bytes) and not status.over:
            status.end_reason = "max_bytes"
            _write(self._proved, status, reply, ok, name, content)

    def _tool_named(self, name: str) -> Tool[Any]:
        if (tool := self._family.tool(name)) is None:
            raise ToolError(
                "not_found",
                f"There is no tool {quoted(name)}.",
                [f"Call one of: {', '.join(self._family.tools)}."],
                did_you_mean=nearest(name, self._family.tools),
            )
        return tool

    async def _parse(self, tool: Tool[Any], text: str) -> BaseModel:
        family = self._family
        if family.charge:
            family.charge(self.state, text)
        self._cost = _COST_OF_CHARACTER * len(text)

        def parse() -> BaseModel:
            if family.argument_limit and len(text) > limits.MAX_ARGUMENT_CHARACTERS:
                return parse_arguments(tool, text, family.argument_limit(self.task))
            return parse_arguments(tool, text)

        return await run_in_thread_if_large(self._cost, parse)

    async def _encode(self, proposal: Proposal) -> task_pb2.Proposal:
        size = self._cost + (self.state.size if self.state else 0)
        return await run_in_thread_if_large(size, lambda: encode_proposal(proposal))


def _refuse_late_call(task: ProvedTask, status: EpisodeStatus, name: str, reply: ToolReply) -> None:
    message = f"The episode is over ({status.end_reason}), so this call was not run."
    error = ToolError("budget_exhausted", message)
    content = error.reply(name, detailed=status.settings.error_details)
    _write(task, status, reply, False, name, content)


def _write(
    task: ProvedTask, status: EpisodeStatus, reply: ToolReply, ok: bool, name: str, content: Reply
) -> None:
    whole = {
        "ok": ok,
        "tool": name,
        **content,
        "remaining_turns": status.remaining_turns,
        "score_checks_remaining": status.remaining_checks,
        "tool_calls_remaining": status.settings.max_tool_calls - status.tool_calls,
    }
    if not task.family.has_score_checks:
        del whole["score_checks_remaining"]
    if status.remaining_turns <= _FEW_TURNS and not status.over:
        left = counted(status.remaining_turns, "turn")
        loss = "you fail" if status.is_shaped else "the reward is 0"
        whole["warning"] = f"You have {left} left. With no submission, {loss}."
    reply.ok, reply.content_json = ok, pydantic_core.to_json(whole).decode()
