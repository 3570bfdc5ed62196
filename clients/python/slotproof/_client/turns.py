"""Sends the turns of an asyncio client's episodes, multiplexed over one stream for each replica."""

import asyncio
import zlib
from collections import deque
from functools import partial

import grpc

from slotproof._batches import take_batch
from slotproof._client.connection import CONNECT_SECONDS, AsyncConnection
from slotproof._client.retry import retry_async
from slotproof._errors import SlotproofError, decode_error
from slotproof.v1 import episode_service_pb2 as pb

# Small groups keep the client and both services busy at once.
_TURNS_IN_MESSAGE = 32

_Answer = asyncio.Future[pb.TakeTurnResponse]


class StreamBrokenError(SlotproofError):
    """The stream failed, not this turn, so the turn is worth sending again."""


class TurnSender:
    """It sends only episodes' tokens. An episode's turns share a stream, so they stay in order."""

    def __init__(self, env: AsyncConnection, streamed: bool) -> None:
        self._env, self._streamed = env, streamed
        self._streams: list[TurnStream] = []
        self._opening = asyncio.Lock()

    async def send(self, request: pb.TakeTurnRequest) -> pb.TakeTurnResponse:
        """The request id is an idempotency key, so it is safe to send a turn again."""
        if self._streamed:
            try:
                return await retry_async(partial(self._send_on_stream, request))
            except StreamBrokenError as error:
                if error.retry_delay is not None:
                    raise
        # Unlike a stream, this is retried by gRPC, on another replica if there is one.
        response: pb.TakeTurnResponse = await self._env.call(
            self._env.agent_stub.TakeTurn, request, as_agent=True
        )
        return response

    def close(self) -> None:
        self._streamed = False
        for stream in self._streams:
            stream.close()

    async def _send_on_stream(self, request: pb.TakeTurnRequest) -> pb.TakeTurnResponse:
        async with self._opening:
            if not self._streams:
                if (replicas := await self._env.count_replicas()) > 1:
                    await asyncio.sleep(CONNECT_SECONDS)
                # Round robin gives streams that are opened in a row one replica each.
                self._streams = [TurnStream(self._env) for _ in range(replicas)]
        index = zlib.crc32(request.episode_token.encode()) % len(self._streams)
        if self._streams[index].broken:
            self._streams[index] = TurnStream(self._env)
        return await self._streams[index].send(request)


class TurnStream:
    """Turns that wait at the same moment share a message. Once `broken`, it takes no more."""

    def __init__(self, env: AsyncConnection) -> None:
        self._env = env
        self._call = env.agent_stub.TakeTurns()
        self._unsent: deque[pb.TakeTurnRequest] = deque()
        self._has_unsent = asyncio.Event()
        self._answers: dict[int, _Answer] = {}
        self._next_position = 0
        self._writer = asyncio.create_task(self._write())
        self._reader = asyncio.create_task(self._read())

    @property
    def broken(self) -> bool:
        return self._reader.done()

    def send(self, request: pb.TakeTurnRequest) -> _Answer:
        self._answers[self._next_position] = answer = asyncio.get_running_loop().create_future()
        self._next_position += 1
        self._unsent.append(request)
        self._has_unsent.set()
        return answer

    def close(self) -> None:
        self._call.cancel()

    async def _write(self) -> None:
        try:
            while await self._has_unsent.wait():
                turns = take_batch(self._unsent, _TURNS_IN_MESSAGE, pb.TakeTurnRequest.ByteSize)
                if not self._unsent:
                    self._has_unsent.clear()
                await self._call.write(pb.TakeTurnsRequest(requests=turns))
        except (grpc.RpcError, asyncio.InvalidStateError):
            # The reader meets the same failure, and passes it on.
            return

    async def _read(self) -> None:
        error = SlotproofError(
            grpc.StatusCode.UNAVAILABLE, f"the stream to {self._env.label} ended"
        )
        try:
            async for message in self._call:
                for result in message.results:
                    answer = self._answers.pop(result.position)
                    if answer.cancelled():
                        continue
                    if result.HasField("error"):
                        answer.set_exception(decode_error(result.error))
                    else:
                        answer.set_result(result.response)
        except grpc.RpcError as failure:
            error = self._env.error(failure)
        finally:
            self._writer.cancel()
            for answer in self._answers.values():
                if not answer.cancelled():
                    answer.set_exception(
                        StreamBrokenError(error.code, error.message, (), error.retry_delay)
                    )
