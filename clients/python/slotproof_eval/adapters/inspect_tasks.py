"""Registers an Inspect task for each family, such as `slotproof/meeting`, and `slotproof/mix`."""

from slotproof_common.extras import require_extra

require_extra("inspect")

import asyncio
import logging
import time
from functools import cache
from typing import Any, TypeVar

from inspect_ai import Task, task
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessageTool,
    ChatMessageUser,
    ContentReasoning,
    GenerateConfig,
    ModelOutput,
    get_model,
)
from inspect_ai.scorer import Metric, Score, Scorer, Target, grouped, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo, ToolParams
from inspect_ai.util import LimitExceededError, StoreModel
from rich.markup import escape

from slotproof import __version__
from slotproof._client.asynchronous import AsyncAgentHandle
from slotproof._families.registry import FAMILY_MODELS
from slotproof_eval.adapters.episodes import (
    EpisodeSpec,
    connect,
    discard,
    episode_specs,
    finish,
    stopping_at_oversized_turn,
)
from slotproof_eval.adapters.inspect_calls import RawResponse
from slotproof_eval.agents.base import OutageError, SetupError, TruncationError
from slotproof_eval.chat.agent import Usage
from slotproof_eval.chat.completion import PROMPT_TOO_LONG, RequestBackoff
from slotproof_eval.chat.errors import (
    ErrorKind,
    RequestError,
    classify_choice,
    classify_status,
    is_truncated,
)
from slotproof_eval.chat.messages import is_json_object, nudge, reply_text
from slotproof_eval.runs.records import miss_in_words

_Function = TypeVar("_Function")
_PLACEHOLDER = "The episode's prompt takes the place of this line."
_warn_once = cache(logging.getLogger(__name__).warning)


class SlotproofState(StoreModel):
    episode_id: str | None = None
    stopped_by: str | None = None
    # Until the model has been asked, no wait can be its fault.
    delayed: bool = True
    # `inspect score` reads this from the log, when the services may be long gone.
    result: dict[str, Any] | None = None


def _in_slotproof(function: _Function) -> _Function:
    """Inspect prefixes a name with its function's package, and users write `slotproof/meeting`."""
    function.__module__ = "slotproof"
    return function


@solver(name="play")
@_in_slotproof
def _play() -> Solver:
    """Replaces Inspect's own tool loop, which answers a bad call itself and so makes it free."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        async with connect() as client:
            fields = {name: state.metadata[name] for name in EpisodeSpec.model_fields}
            opened = await EpisodeSpec.model_validate(fields).open(client)
            store = state.store_as(SlotproofState)
            store.episode_id = opened.episode_id
            try:
                settings = (await client.get_episode(opened.episode_id)).settings
                handle = await client.join(opened.token)
                with stopping_at_oversized_turn():
                    await _run_turns(state, handle, settings.idle_timeout_seconds or 0)
            except TruncationError as stop:
                store.stopped_by, store.delayed = stop.end_reason, False
            except LimitExceededError:
                raise
            except Exception:
                # With --score-on-error the scorer still runs, and must find no reward.
                await discard(opened.episode_id)
                raise
        return state

    return solve


async def _run_turns(state: TaskState, handle: AsyncAgentHandle, idle_timeout: float) -> None:
    state.user_prompt.text = handle.prompt
    tools = [
        ToolInfo(name=t.name, description=t.description, parameters=ToolParams(**t.input_schema))
        for t in handle.tools
    ]
    usage = Usage(_warn_once, "--max-tokens")
    while not handle.done:
        output, raw = await _generate(state, tools, idle_timeout)
        state.output = output or ModelOutput.from_content(get_model().name, "(no reply)")
        may_shrink = state.messages[-1].role == "user" and any(
            isinstance(part, ContentReasoning) for each in state.messages for part in each.content
        )
        usage.add({"prompt_tokens": _prompt_tokens(state.output)}, may_shrink=may_shrink)
        state.messages.append(state.output.message)
        calls = state.output.message.tool_calls or []
        written = raw.original_calls(calls)
        replies = await handle.turn(written)
        state.messages.extend(
            ChatMessageTool(content=reply_text(reply), tool_call_id=call.id, function=call.function)
            for call, reply in zip(calls, replies, strict=False)
        )
        truncated = is_truncated(state.output.stop_reason)
        has_whole_call = any(is_json_object(str(each.arguments)) for each in written)
        is_last = handle.done and not state.store_as(SlotproofState).delayed
        usage.add_turn(truncated=truncated, has_whole_call=has_whole_call, is_last=is_last)
        if not calls and not handle.done:
            text = nudge(handle.remaining_turns, readable=output is not None, truncated=truncated)
            state.messages.append(ChatMessageUser(content=text["content"]))


async def _generate(
    state: TaskState, tools: list[ToolInfo], idle_timeout: float
) -> tuple[ModelOutput | None, RawResponse]:
    """The output is None if the model responded but the endpoint could not parse it."""
    store, model, backoff = state.store_as(SlotproofState), get_model(), RequestBackoff()
    asked_at, store.delayed = time.monotonic(), False
    while True:
        raw = RawResponse(model.api)
        try:
            output = await model.generate(state.messages, tools, on_stream=raw.on_stream)
        except Exception as error:
            # Inspect's own message quotes the request, and so whatever the model wrote.
            message = getattr(error, "provider_message", None) or getattr(error, "message", "")
            status = getattr(error, "status_code", None) or 400
            kind: ErrorKind | None = classify_status(status, str(message))
            if kind not in (ErrorKind.OVERFLOW, ErrorKind.UNREADABLE):
                raise
            output = None
        else:
            is_full = output.stop_reason == "model_length"
            kind = ErrorKind.OVERFLOW if is_full else classify_choice(raw.choice)
        if kind is ErrorKind.OVERFLOW:
            if any(message.role == "assistant" for message in state.messages):
                raise TruncationError("context_overflow")
            raise SetupError(PROMPT_TOO_LONG.format(max_tokens="--max-tokens"))
        if kind is None or kind is ErrorKind.UNREADABLE:
            # Inspect retries an endpoint that is down, and times only the last try.
            waited = time.monotonic() - asked_at
            store.delayed |= waited > 2 * ((output and output.time) or waited)
            if waited > idle_timeout and not store.delayed:
                store.delayed = await _is_queueing(state, tools, idle_timeout)
            return None if kind else output, raw
        store.delayed = True
        problem = f"broke off a response (finish_reason {raw.choice.get('finish_reason')})"
        if not await backoff.wait(RequestError(kind, problem)):
            raise OutageError(f"the endpoint {problem}")


async def _is_queueing(state: TaskState, tools: list[ToolInfo], seconds: float) -> bool:
    """Sends a control request. If even one token is this slow, the endpoint has a queue."""
    try:
        async with asyncio.timeout(seconds):
            one_token = GenerateConfig(max_tokens=1)
            await get_model().generate([state.user_prompt], tools, config=one_token)
    except TimeoutError:
        return True
    return False


def _prompt_tokens(output: ModelOutput) -> int | None:
    """Inspect counts cached tokens apart."""
    if not (usage := output.usage):
        return None
    counts = usage.input_tokens, usage.input_tokens_cache_read, usage.input_tokens_cache_write
    return sum(count or 0 for count in counts)


@scorer(name="episode", metrics={"*": [mean(), stderr(cluster="request")]})
@_in_slotproof
def _episode() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        store = state.store_as(SlotproofState)
        if store.episode_id is None:
            return Score.unscored(explanation="No episode was opened. Keep the task's own solver.")
        store.result = result = store.result or await finish(
            store.episode_id, stopped_by=store.stopped_by, delayed=store.delayed
        )
        details = {key: value for key, value in result.items() if key not in ("reward", "metrics")}
        if result["reward"] is None:
            return Score.unscored(explanation=result["end_reason"], metadata=details)
        value = {"reward": result["reward"], **dict(sorted(result["metrics"].items()))}
        explanation = result["end_reason"]
        if missed := result.get("missed_optimum"):
            explanation = "\n".join([explanation, *miss_in_words(missed)])
        return Score(value=value, explanation=explanation, metadata=details)

    return score


async def _discard_open_episode(state: TaskState) -> None:
    store = state.store_as(SlotproofState)
    if store.episode_id and not store.result:
        await discard(store.episode_id)


def _error(message: str) -> Exception:
    """Inspect prints any other exception as a traceback, even SystemExit. It reads markup."""
    error: Exception = PrerequisiteError(escape(message))
    return error


def _task(name: str, specs: list[EpisodeSpec]) -> Task:
    samples = [
        Sample(
            _PLACEHOLDER,
            id=each.name,
            metadata=each.model_dump(mode="json") | {"reward_group": each.reward_group},
        )
        for each in specs
    ]
    return Task(
        dataset=MemoryDataset(samples, name=f"slotproof-{name}"),
        solver=_play(),
        scorer=_episode(),
        metrics=_by_group() if len({each.reward_group for each in specs}) > 1 else None,
        cleanup=_discard_open_episode,
        version=__version__,
    )


def _by_group() -> dict[str, list[Metric]]:
    """Unlike rewards get no common mean. Inspect could not take a metric that some tasks lack."""
    return {
        key: [
            grouped(metric, "reward_group", all=False, name_template=f"{{group_name}}{suffix}")
            for metric, suffix in ((mean(), ""), (stderr(cluster="request"), "_stderr"))
        ]
        for key in ("reward", "submission_valid", "submission_optimal")
    }


def _register(family: str) -> None:
    @task(name=family)
    @_in_slotproof
    def family_task(**options: Any) -> Task:
        if "family" in options:
            raise _error("slotproof: family: is given by the task's name; leave it out")
        if "mix" in options:
            raise _error("slotproof: mix: is an option of the task slotproof/mix; use that")
        own = {} if "tasks" in options else {"family": family}
        specs = list(episode_specs(options | own, _error))
        if others := sorted({each.family for each in specs} - {family}):
            raise _error(f"slotproof: tasks: the file has {others[0]} tasks; use slotproof/mix")
        return _task(family, specs)


@task(name="mix")
@_in_slotproof
def _mix(**options: Any) -> Task:
    if not options.keys() & {"mix", "tasks"}:
        raise _error("slotproof: mix: is missing; add -T mix=meeting,agenda or -T tasks=FILE")
    return _task("mix", list(episode_specs(options, _error)))


for _family in FAMILY_MODELS:
    _register(_family)
