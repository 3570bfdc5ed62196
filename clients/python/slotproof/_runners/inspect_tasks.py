"""Inspect's entry point: a task for each family, such as `slotproof/meeting`."""

from slotproof._extras import require_extra

require_extra("inspect")

import time
from typing import Any

from inspect_ai import Task, task
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageTool, ChatMessageUser, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo, ToolParams
from inspect_ai.util import LimitExceededError, StoreModel
from rich.markup import escape

from slotproof import __version__
from slotproof._agents.chat import nudge, reply_text
from slotproof._client.asynchronous import AsyncAgentHandle
from slotproof._models.families import FAMILY_MODELS
from slotproof._runners.episodes import (
    Assignment,
    assignments,
    connect,
    discard,
    finish,
    stopping_at_oversized_turn,
)
from slotproof._runners.inspect_calls import WrittenCalls

_STAND_IN = "The episode's prompt takes the place of this line."


class SlotproofState(StoreModel):
    episode_id: str | None = None
    stopped_by: str | None = None
    # Until the model has been asked, no wait can be its fault.
    delayed: bool = True
    # `inspect score` reads this from the log, when the services may be long gone.
    result: dict[str, Any] | None = None


@solver(name="play")
def _play() -> Solver:
    """Not Inspect's own tool loop, which answers a bad call itself and so makes it free."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        async with connect() as client:
            opened = await Assignment.model_validate(state.metadata).open(client)
            state.store_as(SlotproofState).episode_id = opened.episode_id
            try:
                with stopping_at_oversized_turn():
                    await _converse(state, await client.join(opened.token))
            except LimitExceededError:
                raise
            except Exception:
                # With --score-on-error the scorer still runs, and must find no reward.
                await discard(opened.episode_id)
                raise
        return state

    return solve


async def _converse(state: TaskState, handle: AsyncAgentHandle) -> None:
    kept = state.store_as(SlotproofState)
    state.user_prompt.text = handle.prompt
    tools = [
        ToolInfo(name=t.name, description=t.description, parameters=ToolParams(**t.input_schema))
        for t in handle.tools
    ]
    while not handle.done:
        written, asked_at, kept.delayed = WrittenCalls(), time.monotonic(), False
        state.output = await get_model().generate(state.messages, tools, on_stream=written.hear)
        # Inspect retries an endpoint that is down for as long as it takes, and times the last try.
        waited = time.monotonic() - asked_at
        kept.delayed = waited > 2 * (state.output.time or waited)
        if state.output.stop_reason == "model_length":
            kept.stopped_by = "context_overflow"
            return
        state.messages.append(state.output.message)
        calls = state.output.message.tool_calls or []
        replies = await handle.turn(written.behind(calls))
        state.messages.extend(
            ChatMessageTool(content=reply_text(reply), tool_call_id=call.id, function=call.function)
            for call, reply in zip(calls, replies, strict=True)
        )
        if not calls and not handle.done:
            state.messages.append(ChatMessageUser(content=nudge(handle.remaining_turns)["content"]))


@scorer(name="episode", metrics={"*": [mean(), stderr()]})
def _episode() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        kept = state.store_as(SlotproofState)
        if kept.episode_id is None:
            return Score.unscored(explanation="No episode was opened. Keep the task's own solver.")
        kept.result = result = kept.result or await finish(
            kept.episode_id, stopped_by=kept.stopped_by, delayed=kept.delayed
        )
        details = {key: value for key, value in result.items() if key not in ("reward", "metrics")}
        if result["reward"] is None:
            return Score.unscored(explanation=result["end_reason"], metadata=details)
        value = {"reward": result["reward"], **dict(sorted(result["metrics"].items()))}
        return Score(value=value, explanation=result["end_reason"], metadata=details)

    return score


async def _leave_nothing_open(state: TaskState) -> None:
    kept = state.store_as(SlotproofState)
    if kept.episode_id and not kept.result:
        await discard(kept.episode_id)


def _refusal(message: str) -> Exception:
    """Inspect prints any other exception as a traceback, even SystemExit. It reads markup."""
    refusal: Exception = PrerequisiteError(escape(message))
    return refusal


def _register(family: str) -> None:
    @task(name=family)
    def family_task(**options: Any) -> Task:
        if "family" in options:
            raise _refusal("slotproof: family: is given by the task's name; leave it out")
        samples = [
            Sample(_STAND_IN, id=each.name, metadata=each.model_dump(mode="json"))
            for each in assignments(options | {"family": family}, _refusal)
        ]
        return Task(
            dataset=MemoryDataset(samples, name=f"slotproof-{family}"),
            solver=_play(),
            scorer=_episode(),
            cleanup=_leave_nothing_open,
            version=__version__,
        )


for _family in FAMILY_MODELS:
    _register(_family)
