"""Defines the asyncio client, and the handle that it gives to an agent."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import aclosing
from functools import partial, wraps
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from slotproof._client import chunks, requests
from slotproof._client.blocking import Client
from slotproof._client.connection import AsyncConnection
from slotproof._client.harness import harness
from slotproof._client.processes import Endpoints
from slotproof._client.requests import Json
from slotproof._client.selection import Tasks, select
from slotproof._client.turns import TurnSender
from slotproof._families.registry import Proposal, Solution, Task, Verdict
from slotproof._generation import GeneratedTask, GeneratorSettings
from slotproof._models.episodes import Episode, EpisodeSettings, OpenedEpisode, ToolCall
from slotproof._models.results import RewardMode, Score, SolveProgress
from slotproof._models.runs import Results
from slotproof._transport.addresses import service_addresses
from slotproof._transport.channels import operator_token
from slotproof._transport.replicas import target_of
from slotproof._wire import episodes, tasks
from slotproof.v1 import episode_service_pb2 as env_pb
from slotproof.v1.episode_service_pb2_grpc import EpisodeServiceStub
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub

_TakeTurn = Callable[[env_pb.TakeTurnRequest], Awaitable[env_pb.TakeTurnResponse]]
_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def _in_thread(
    method: Callable[Concatenate[Client, _P], _Result],
) -> Callable[Concatenate["AsyncClient", _P], Coroutine[Any, Any, _Result]]:
    """For methods that read files. Cancelling closes the thread's client, which ends its calls."""

    @wraps(method)
    async def awaited(self: "AsyncClient", /, *arguments: _P.args, **options: _P.kwargs) -> _Result:
        with Client(**self._endpoints._asdict()) as client:
            return await asyncio.to_thread(method, client, *arguments, **options)

    return awaited


class AsyncAgentHandle(requests.HandleState):
    """All that an agent may do: read `prompt` and `tools`, and take turns until `done`."""

    def __init__(self, send: _TakeTurn, token: str, info: env_pb.ListToolsResponse) -> None:
        super().__init__(token, info)
        self._send = send

    async def turn(
        self, calls: Iterable[ToolCall | Json], *, request_id: str | None = None
    ) -> list[dict[str, Any]]:
        """Spend one turn on any number of calls. Repeating a `request_id` costs nothing."""
        request = self._request(calls, request_id)
        return self._replies(request, await self._send(request))

    async def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Spend one turn on one call."""
        return (await self.turn([ToolCall(tool=tool, arguments=arguments)]))[0]


class LoopConnections:
    """A client's connections in one event loop. gRPC binds a channel to the loop that made it."""

    def __init__(self, oracle: str, env: str, token: str | None, stream_turns: bool) -> None:
        self.oracle = AsyncConnection(OracleServiceStub, oracle, token)
        self.env = AsyncConnection(EpisodeServiceStub, env, token)
        self.turns = TurnSender(self.env, stream_turns)

    async def list_tools(self, episode_token: str) -> env_pb.ListToolsResponse:
        request = env_pb.ListToolsRequest(episode_token=episode_token)
        info: env_pb.ListToolsResponse = await self.env.call(
            self.env.agent_stub.ListTools, request, as_agent=True
        )
        return info

    async def close(self) -> None:
        self.turns.close()
        await self.oracle.close()
        await self.env.close()


class AsyncClient:
    """`Client` for asyncio. It can be made anywhere, and connects in each loop that uses it.

    The turns of all its episodes share one stream to each replica, unless `stream_turns` is false.
    Unary turns cost more, but a proxy can spread them.
    """

    def __init__(
        self,
        *,
        oracle: str | None = None,
        env: str | None = None,
        token: str | None = None,
        stream_turns: bool = True,
    ) -> None:
        token = operator_token(token)
        oracle, env = service_addresses(oracle, env)
        # A bad address is refused here, as `Client` does, and not at the first call.
        for address in (oracle, env):
            target_of(address)
        self._endpoints = Endpoints(oracle, env, token)
        self._connect = partial(LoopConnections, oracle, env, token, stream_turns)
        self._connections: dict[asyncio.AbstractEventLoop, LoopConnections] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await connections(self).close()

    async def solve(
        self,
        task: Task | Json,
        *,
        time_limit: float | None = None,
        max_alternatives: int = 0,
        certificate: bool = False,
        on_progress: Callable[[SolveProgress], object] | None = None,
    ) -> Solution:
        """Prove a task's optimum or its infeasibility.

        `on_progress` gets the best score and the bound as they improve. For an agenda of one
        meeting, `max_alternatives` also lists up to that many of its best times. With
        `certificate`, the solution carries its certificate, for `slotproof.checker`.
        """
        request = requests.solve(task, time_limit, max_alternatives, certificate=certificate)
        if on_progress is None:
            response = await self._oracle.call(self._oracle.stub.SolveTask, request)
            return tasks.decode_solution(response.solution)
        async with aclosing(self._oracle.map_ordered([chunks.WatchedSolve(request)], 1)) as updates:
            async for update in updates:
                solution = requests.report_progress(update, on_progress)
        return tasks.decode_solution(solution)

    async def solve_all(
        self,
        all_tasks: Iterable[Task | Json],
        /,
        *,
        time_limit: float | None = None,
        certificate: bool = False,
    ) -> AsyncIterator[Solution]:
        """Solve tasks on every core of every replica, and yield the solutions in order."""
        to_solve = requests.Feed(
            requests.solve(task, time_limit, certificate=certificate) for task in all_tasks
        )
        window = await self._oracle.window()
        results = self._oracle.map_ordered(chunks.solve_chunks(to_solve, window), window)
        async with aclosing(results):
            async for result in results:
                yield requests.solution_of(result)
        to_solve.raise_failure()

    async def check(
        self, task: Task | Json, proposal: Proposal | Json, *, prove: bool = False
    ) -> Verdict:
        """Judge a proposal. With `prove`, CP-SAT confirms the verdict."""
        request = requests.check(task, proposal, prove)
        response = await self._oracle.call(self._oracle.stub.CheckProposal, request)
        return tasks.decode_verdict(response.verdict)

    async def score(
        self,
        task: Task | Json,
        proposal: Proposal | Json | None,
        *,
        reward_mode: RewardMode | None = None,
    ) -> Score:
        """The reward for a final answer, against the proved optimum."""
        request = requests.score(task, proposal, reward_mode)
        return tasks.decode_score(
            await self._oracle.call(self._oracle.stub.ScoreSubmission, request)
        )

    async def generate(
        self, generator: GeneratorSettings | Json | None = None, *, count: int = 1, start: int = 0
    ) -> AsyncIterator[GeneratedTask]:
        """Yield the proved tasks with indices from `start`."""
        request = requests.generate(generator, start, count)
        window = await self._oracle.window()
        results = self._oracle.map_ordered(chunks.generate_chunks(request, window), window)
        async with aclosing(results):
            async for generated in results:
                yield tasks.decode_generated(generated)

    async def create_episode(
        self,
        source: Task | GeneratorSettings | Json | None = None,
        *,
        index: int = 0,
        settings: EpisodeSettings | Json | None = None,
        request_id: str | None = None,
    ) -> OpenedEpisode:
        """Open an episode on a task, or on task `index` of a generator."""
        request = requests.create_episode(source, index, settings, request_id)
        return requests.opened(await self._env.call(self._env.stub.CreateEpisode, request))

    async def join(self, episode_token: str) -> AsyncAgentHandle:
        """The agent's handle on an episode. It does not need or use the operator's token."""
        info = await connections(self).list_tools(episode_token)
        # The handle may be used in a later loop, so it finds the connection for each turn.
        return AsyncAgentHandle(
            lambda request: connections(self).turns.send(request), episode_token, info
        )

    async def get_episode(self, episode_id: str, *, include_turns: bool = False) -> Episode:
        request = env_pb.GetEpisodeRequest(episode_id=episode_id, include_turns=include_turns)
        response = await self._env.call(self._env.stub.GetEpisode, request)
        return episodes.decode_episode(response.episode)

    async def end_episode(
        self, episode_id: str, *, failed: bool = False, include_turns: bool = False
    ) -> Episode:
        """End an episode if it still runs: as abandoned, or with no reward if it `failed`.

        `failed` also takes back the 0 of an idle time-out.
        """
        request = env_pb.EndEpisodeRequest(
            episode_id=episode_id, failed=failed, include_turns=include_turns
        )
        response = await self._env.call(self._env.stub.EndEpisode, request)
        return episodes.decode_episode(response.episode)

    async def evaluate(
        self,
        agent: str | Callable[[Any], object] | None = None,
        tasks: Tasks = None,
        *,
        count: int | None = None,
        start: int = 0,
        settings: EpisodeSettings | Json | None = None,
        rollouts: int = 1,
        concurrency: int = 8,
        output: str | os.PathLike[str] | None = None,
        chat: str | os.PathLike[str] | None = None,
        chat_format: Literal["openai", "transformers"] = "openai",
    ) -> Results:
        """Play tasks in the running loop, as `Client.evaluate` does."""
        chosen = select(tasks, count, start, settings, "eval")
        results: Results = await harness("evaluate_async")(
            self._endpoints, agent, chosen, rollouts, concurrency, output, chat, chat_format
        )
        return results

    grade = _in_thread(Client.grade)
    audit = _in_thread(Client.audit)
    compare = _in_thread(Client.compare)
    open_exam = _in_thread(Client.open_exam)
    reopen_exam = _in_thread(Client.reopen_exam)
    list_exams = _in_thread(Client.list_exams)
    exam_results = _in_thread(Client.exam_results)

    @property
    def _oracle(self) -> AsyncConnection:
        return connections(self).oracle

    @property
    def _env(self) -> AsyncConnection:
        return connections(self).env


def connections(client: AsyncClient) -> LoopConnections:
    """The client's connections in the running loop, for it and for Slotproof's own packages."""
    by_loop = client._connections
    if (loop := asyncio.get_running_loop()) not in by_loop:
        for earlier in list(by_loop):
            if earlier.is_closed():
                by_loop.pop(earlier, None)
        by_loop[loop] = client._connect()
    return by_loop[loop]
