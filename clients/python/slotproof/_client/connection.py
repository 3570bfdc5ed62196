"""Connects a client to one service, and adds tokens, errors and retries to its calls."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import closing
from itertools import chain, islice
from typing import Any, TypeVar

import grpc

from slotproof._client.chunks import CHUNKS_PER_REPLICA, Chunk, Pipeline
from slotproof._client.requests import Feed
from slotproof._client.retry import retry, retry_async
from slotproof._errors import SlotproofError
from slotproof._transport.channels import Metadata, as_error, open_async_channel, open_channel
from slotproof._transport.replicas import target_of
from slotproof._transport.routing import route
from slotproof._transport.tokens import needs_socket, operator_metadata
from slotproof.v1.oracle_service_pb2 import BatchCheckProposalsRequest
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub

Result = TypeVar("Result")

# Round robin passes over a replica that is still connecting. Without this wait after the first has
# answered, that one would get all of a short run.
CONNECT_SECONDS = 0.2


class _Connection:
    """What the blocking and the asyncio connection share. A channel connects on its first call."""

    _open_channel: Callable[..., Any]

    def __init__(self, stub_type: Callable[[Any], Any], address: str, token: str | None) -> None:
        is_oracle = stub_type is OracleServiceStub
        self.label = f"the {'oracle' if is_oracle else 'episode service'} at {address}"
        self.target = target_of(address)
        self.address, self._token = address, token
        # A unary call about a task goes to the oracle replica that has proved it.
        self._keyed = is_oracle and self.target.replicated
        self._by_socket = by_socket = needs_socket(address, token)
        self._channels = [self._open_channel(address, by_socket=by_socket)]
        if self._keyed:
            self._channels.append(self._open_channel(address, keyed=True, by_socket=by_socket))
        self._round_robin_stub = stub_type(self._channels[0])
        self.stub = stub_type(self._channels[-1])
        # An agent may be another user, who has no socket. An operator's turns follow its other
        # calls once one has succeeded, and so reach the replica that opened the episode.
        self.agent_stub = self.stub
        if by_socket and not is_oracle:
            self._channels.append(self._open_channel(address))
            self.agent_stub = stub_type(self._channels[-1])
        self._replicas_connected = False

    def error(self, failure: grpc.RpcError) -> SlotproofError:
        return as_error(failure, self.label, by_socket=self._by_socket)

    def _metadata(self, request: object = None) -> Metadata:
        # The token is read for each call, as its file can be replaced while a client lives.
        routing = route(request) if self._keyed else ()
        return operator_metadata(self.address, self._token) + routing

    def _pipeline(self, chunks: Iterable[Chunk[Result]], window: int) -> Pipeline[Result]:
        def start(chunk: Chunk[Result]) -> Any:
            return chunk.open(self._round_robin_stub, self._metadata())

        return Pipeline(chunks, window, start, failover=self.target.replicated)


class Connection(_Connection):
    """Makes blocking calls. Each `method` is one of `stub`, and each failure a `SlotproofError`."""

    _open_channel = staticmethod(open_channel)

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def call(self, method: Callable[..., Any], request: object, *, as_agent: bool = False) -> Any:
        """A unary call. One of `agent_stub` is made `as_agent`, without the operator's token."""
        metadata = () if as_agent else self._metadata(request)

        def attempt() -> Any:
            try:
                return method(request, metadata=metadata)
            except grpc.RpcError as failure:
                raise self.error(failure) from None

        response = retry(attempt)
        if not as_agent:
            self.agent_stub = self.stub
        return response

    def stream(self, method: Callable[..., Any], request: object) -> Generator[Any, None, None]:
        """A server stream. It cannot be resumed, so it is retried only until it first answers."""

        def attempt() -> tuple[list[Any], Generator[Any, None, None]]:
            responses = self._responses(method(request, metadata=self._metadata()))
            return list(islice(responses, 1)), responses

        first, rest = retry(attempt)
        with closing(rest):
            yield from chain(first, rest)

    def exchange(
        self, method: Callable[..., Any], requests: Iterable[object]
    ) -> Generator[Any, None, None]:
        """A bidirectional stream, which is not retried."""
        feed = Feed(requests)
        yield from self._responses(method(iter(feed), metadata=self._metadata()))
        feed.raise_failure()

    def window(self) -> int:
        """How many chunks to keep in flight at the oracle. It first lets the replicas connect."""
        replicas = self.target.replicas()
        if replicas > 1 and not self._replicas_connected:
            self.call(self._round_robin_stub.BatchCheckProposals, BatchCheckProposalsRequest())
            time.sleep(CONNECT_SECONDS)
            self._replicas_connected = True
        return CHUNKS_PER_REPLICA * replicas

    def map_ordered(
        self, chunks: Iterable[Chunk[Result]], window: int
    ) -> Generator[Result, None, None]:
        """Starts a window of chunks at once, and returns the results of all chunks in order."""
        return self._results(self._pipeline(chunks, window))

    def _results(self, pipeline: Pipeline[Result]) -> Generator[Result, None, None]:
        with closing(pipeline):
            for call in pipeline:
                try:
                    for response in call:
                        yield from pipeline.take(response)
                except grpc.RpcError as failure:
                    time.sleep(pipeline.delay_after(self.error(failure)))

    def _responses(self, call: Any) -> Generator[Any, None, None]:
        try:
            yield from call
        except grpc.RpcError as failure:
            raise self.error(failure) from None
        finally:
            call.cancel()


class AsyncConnection(_Connection):
    """`Connection` for asyncio."""

    _open_channel = staticmethod(open_async_channel)

    async def close(self) -> None:
        for channel in self._channels:
            await channel.close(None)

    async def call(
        self, method: Callable[..., Any], request: object, *, as_agent: bool = False
    ) -> Any:
        metadata = () if as_agent else self._metadata(request)

        async def attempt() -> Any:
            try:
                return await method(request, metadata=metadata)
            except grpc.RpcError as failure:
                raise self.error(failure) from None

        response = await retry_async(attempt)
        if not as_agent:
            self.agent_stub = self.stub
        return response

    async def count_replicas(self) -> int:
        return await asyncio.to_thread(self.target.replicas) if self.target.replicated else 1

    async def window(self) -> int:
        replicas = await self.count_replicas()
        if replicas > 1 and not self._replicas_connected:
            empty = BatchCheckProposalsRequest()
            await self.call(self._round_robin_stub.BatchCheckProposals, empty)
            await asyncio.sleep(CONNECT_SECONDS)
            self._replicas_connected = True
        return CHUNKS_PER_REPLICA * replicas

    async def map_ordered(
        self, chunks: Iterable[Chunk[Result]], window: int
    ) -> AsyncGenerator[Result, None]:
        with closing(self._pipeline(chunks, window)) as pipeline:
            for call in pipeline:
                try:
                    async for response in call:
                        for result in pipeline.take(response):
                            yield result
                except grpc.RpcError as failure:
                    await asyncio.sleep(pipeline.delay_after(self.error(failure)))
