"""The asyncio client."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, cast

import grpc

from slotproof import _addresses
from slotproof._channels import as_error, bearer, open_async_channel, operator_token
from slotproof._client import requests
from slotproof._client.turn_stream import StreamBrokenError, TurnStream
from slotproof._models.episodes import Episode, EpisodeSettings, OpenedEpisode, ToolCall
from slotproof._models.families import Proposal, Solution, Task, Verdict
from slotproof._models.generation import GeneratedTask, GeneratorSettings
from slotproof._models.results import RewardMode, Score, SolveProgress
from slotproof._wire import episodes, tasks
from slotproof.v1 import episode_service_pb2 as env_pb
from slotproof.v1 import oracle_service_pb2 as oracle_pb
from slotproof.v1.episode_service_pb2_grpc import EpisodeServiceStub
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub

if TYPE_CHECKING:
    from slotproof.v1.episode_service_pb2_grpc import EpisodeServiceAsyncStub

_TakeTurn = Callable[[env_pb.TakeTurnRequest], Awaitable[env_pb.TakeTurnResponse]]


class _Link:
    """One service. The channel connects on its first call."""

    def __init__(self, name: str, address: str) -> None:
        self.label = f"the {name} at {address}"
        self.channel = open_async_channel(address)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            raise as_error(failure, self.label) from None

    async def stream(self, call: Any) -> AsyncIterator[Any]:
        try:
            with self.errors():
                async for response in call:
                    yield response
        finally:
            call.cancel()


class _TurnSender:
    """The agents' way to the episode service. It holds no operator's token."""

    def __init__(self, link: _Link, stub: "EpisodeServiceAsyncStub", streamed: bool) -> None:
        self._link, self._stub, self._streamed = link, stub, streamed
        self._stream: TurnStream | None = None

    async def __call__(self, request: env_pb.TakeTurnRequest) -> env_pb.TakeTurnResponse:
        if self._streamed:
            if self._stream is None or self._stream.broken:
                self._stream = TurnStream(self._stub.TakeTurns(), self._link.label)
            # The request id makes it safe to fall back on a unary call, which gRPC retries.
            with suppress(StreamBrokenError):
                return await self._stream.send(request)
        with self._link.errors():
            return await self._stub.TakeTurn(request)

    def close(self) -> None:
        self._streamed = False
        if self._stream is not None:
            self._stream.close()


class AsyncAgentHandle(requests.HandleState):
    """All that an agent may do: read `prompt` and `tools`, and take turns until `done`."""

    def __init__(self, send: _TakeTurn, token: str, briefing: env_pb.ListToolsResponse) -> None:
        super().__init__(token, briefing)
        self._send = send

    async def turn(
        self, calls: Iterable[ToolCall], *, request_id: str | None = None
    ) -> list[dict[str, Any]]:
        """Spend one turn on any number of calls. Repeating a `request_id` costs nothing."""
        return self._replies(await self._send(self._request(calls, request_id)))

    async def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Spend one turn on one call."""
        return (await self.turn([ToolCall(tool=tool, arguments=arguments)]))[0]


class AsyncClient:
    """`Client` for asyncio. Make it inside the event loop that will use it.

    The turns of all its episodes share one stream, unless `stream_turns` is false. Unary turns cost
    more, but a load balancer can spread them.
    """

    def __init__(
        self,
        *,
        oracle: str | None = None,
        env: str | None = None,
        token: str | None = None,
        stream_turns: bool = True,
    ) -> None:
        self._operator = bearer(operator_token(token))
        oracle = requests.address_of(oracle, _addresses.ORACLE_VARIABLE, _addresses.DEFAULT_ORACLE)
        env = requests.address_of(env, _addresses.ENV_VARIABLE, _addresses.DEFAULT_ENV)
        self._oracle_link = _Link("oracle", oracle)
        self._env_link = _Link("episode service", env)
        self._oracle = OracleServiceStub(self._oracle_link.channel)
        self._env = EpisodeServiceStub(self._env_link.channel)
        self._send_turn = _TurnSender(self._env_link, self._env, stream_turns)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._send_turn.close()
        await self._oracle_link.channel.close(None)
        await self._env_link.channel.close(None)

    async def solve(
        self,
        task: Task,
        *,
        time_limit: float | None = None,
        max_alternatives: int = 0,
        on_progress: Callable[[SolveProgress], object] | None = None,
    ) -> Solution:
        """Prove a task's optimum or its infeasibility.

        `on_progress` hears the best score and the bound as they improve. For an agenda of one
        meeting, `max_alternatives` also lists up to that many of its best times.
        """
        request = requests.solve(task, time_limit, max_alternatives)
        if on_progress is None:
            response = await self._ask_oracle(self._oracle.SolveTask, request)
            return tasks.decode_solution(response.solution)
        watched = oracle_pb.WatchSolveRequest(request=request)
        call = self._oracle.WatchSolve(watched, metadata=self._operator)
        try:
            async for update in self._oracle_link.stream(call):
                solution = requests.hear(update, on_progress)
        finally:
            call.cancel()
        return tasks.decode_solution(solution)

    async def solve_all(
        self, all_tasks: Iterable[Task], /, *, time_limit: float | None = None
    ) -> AsyncIterator[Solution]:
        """Solve tasks on all of the oracle's cores, and yield the solutions in order."""
        to_solve = requests.Feed(requests.solve(task, time_limit) for task in all_tasks)
        source = requests.solve_messages(to_solve)
        call = self._oracle.SolveTasks(cast(Any, source), metadata=self._operator)
        async for response in self._oracle_link.stream(call):
            for result in response.results:
                yield requests.solution_of(result)
        to_solve.raise_failure()

    async def check(self, task: Task, proposal: Proposal, *, prove: bool = False) -> Verdict:
        """Judge a proposal. With `prove`, CP-SAT confirms the verdict."""
        request = requests.check(task, proposal, prove)
        response = await self._ask_oracle(self._oracle.CheckProposal, request)
        return tasks.decode_verdict(response.verdict)

    async def score(
        self, task: Task, proposal: Proposal | None, *, reward_mode: RewardMode | None = None
    ) -> Score:
        """The reward for a final answer, against the proved optimum."""
        request = requests.score(task, proposal, reward_mode)
        return tasks.decode_score(await self._ask_oracle(self._oracle.ScoreSubmission, request))

    async def generate(
        self, generator: GeneratorSettings | None = None, *, count: int = 1, start: int = 0
    ) -> AsyncIterator[GeneratedTask]:
        """Yield the proved tasks with indices from `start`."""
        request = requests.generate(generator, start, count)
        call = self._oracle.GenerateTasks(request, metadata=self._operator)
        async for response in self._oracle_link.stream(call):
            for generated in response.tasks:
                yield tasks.decode_generated(generated)

    async def create_episode(
        self,
        source: Task | GeneratorSettings | None = None,
        *,
        index: int = 0,
        settings: EpisodeSettings | None = None,
        request_id: str | None = None,
    ) -> OpenedEpisode:
        """Open an episode on a task, or on task `index` of a generator."""
        request = requests.create_episode(source, index, settings, request_id)
        return requests.opened(await self._ask_env(self._env.CreateEpisode, request))

    async def join(self, episode_token: str) -> AsyncAgentHandle:
        """The agent's handle on an episode. It does not need or use the operator's token."""
        return AsyncAgentHandle(self._send_turn, episode_token, await self._briefing(episode_token))

    async def get_episode(self, episode_id: str, *, include_turns: bool = False) -> Episode:
        request = env_pb.GetEpisodeRequest(episode_id=episode_id, include_turns=include_turns)
        return episodes.decode_episode((await self._ask_env(self._env.GetEpisode, request)).episode)

    async def end_episode(
        self, episode_id: str, *, failed: bool = False, include_turns: bool = False
    ) -> Episode:
        """End an episode if it still runs: with reward 0, or with none if it `failed`."""
        request = env_pb.EndEpisodeRequest(
            episode_id=episode_id, failed=failed, include_turns=include_turns
        )
        return episodes.decode_episode((await self._ask_env(self._env.EndEpisode, request)).episode)

    async def _briefing(self, episode_token: str) -> env_pb.ListToolsResponse:
        with self._env_link.errors():
            return await self._env.ListTools(env_pb.ListToolsRequest(episode_token=episode_token))

    async def _ask_oracle(self, method: Callable[..., Awaitable[Any]], request: object) -> Any:
        with self._oracle_link.errors():
            return await method(request, metadata=self._operator)

    async def _ask_env(self, method: Callable[..., Awaitable[Any]], request: object) -> Any:
        with self._env_link.errors():
            return await method(request, metadata=self._operator)
