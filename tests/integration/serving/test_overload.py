"""The bounds on the calls that a server works on."""

import asyncio
import signal
import threading
from contextlib import asynccontextmanager

import grpc
import pytest

from slotproof._transport.channels import MAX_REQUEST_BYTES, as_error, bearer
from slotproof._wire.tasks import encode_task
from slotproof.v1 import episode_service_pb2 as pb
from slotproof.v1.episode_service_pb2_grpc import EpisodeServiceStub
from slotproof_common.server import methods
from slotproof_common.server.methods import RpcMethod
from tests.support.meetings import sloped
from tests.support.servers import TOKEN, wait_until

Code = grpc.StatusCode
SERVICE = pb.DESCRIPTOR.services_by_name["EpisodeService"]


class Held:
    """A service whose answers wait until they are let go."""

    def __init__(self):
        self.arrived, self.go = asyncio.Queue(), asyncio.Event()

    def is_idle(self):
        return all(limiter.is_empty for limiter in self.limiters)

    async def turn(self, request):
        self.arrived.put_nowait(request)
        await self.go.wait()
        return pb.TakeTurnResponse()

    async def turns(self, messages):
        async for message in messages:
            await self.turn(message)
            yield pb.TakeTurnsResponse()

    async def tools(self, _):
        return pb.ListToolsResponse(prompt="still here")


@asynccontextmanager
async def held_server():
    held, server = Held(), grpc.aio.server()
    behaviours = {"TakeTurn": held.turn, "TakeTurns": held.turns, "ListTools": held.tools}
    served = {
        name: RpcMethod(SERVICE.methods_by_name[name], behaviour, None, asyncio.Event())
        for name, behaviour in behaviours.items()
    }
    held.limiters = [method._limiter for method in served.values()]
    handlers = {name: method.handler() for name, method in served.items()}
    generic = grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)
    server.add_generic_rpc_handlers([generic])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            yield held, EpisodeServiceStub(channel)
    finally:
        await server.stop(None)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("bound", "value"), [("MAX_CALLS", 3), ("MAX_HELD_BYTES", 3_500)])
def test_calls_beyond_the_bound_are_told_when_to_return(monkeypatch, streamed, bound, value):
    monkeypatch.setattr(methods, bound, value)
    request = pb.TakeTurnRequest(episode_token="x" * 1_000)

    async def scenario():
        async with held_server() as (held, stub):

            async def call():
                if not streamed:
                    return await stub.TakeTurn(request)
                stream = stub.TakeTurns()
                # If the refusal comes first, the read still gets it.
                await asyncio.gather(
                    stream.write(pb.TakeTurnsRequest(requests=[request])), return_exceptions=True
                )
                try:
                    return await stream.read()
                finally:
                    stream.cancel()

            async def fill():
                calls = [asyncio.create_task(call()) for _ in range(3)]
                for _ in calls:
                    await held.arrived.get()
                return calls

            calls = await fill()
            with pytest.raises(grpc.RpcError) as raised:
                await call()
            error = as_error(raised.value, "it")
            assert (error.code, error.retry_delay) == (Code.RESOURCE_EXHAUSTED, 1)
            assert held.arrived.empty()
            assert (await stub.ListTools(pb.ListToolsRequest())).prompt == "still here"

            # A call releases its permit whether it is cancelled or answered.
            calls.pop().cancel()
            held.go.set()
            await asyncio.gather(*calls)
            await asyncio.to_thread(wait_until, held.is_idle, "every permit is released")
            await asyncio.gather(*await fill())

    asyncio.run(asyncio.wait_for(scenario(), 60))


@pytest.mark.long
def test_requests_beyond_the_bytes_are_told_when_to_return(servers):
    servers.start_both()
    request = pb.CreateEpisodeRequest(task=encode_task(sloped())).SerializeToString()
    # An unknown field, number 1000, of 30 MB.
    request += b"\xc2\x3e\x80\x80\x80\x0f" + bytes(30 * 2**20)
    fitting = methods.MAX_HELD_BYTES // len(request)
    servers.oracle.process.send_signal(signal.SIGSTOP)
    with grpc.insecure_channel(servers.env.address) as channel:
        create = channel.unary_unary(f"/{SERVICE.full_name}/CreateEpisode")
        calls = [create.future(request, metadata=bearer(TOKEN)) for _ in range(fitting + 2)]
        wait_until(lambda: sum(call.done() for call in calls) == 2, "two are refused")
        errors = [as_error(call.exception(), "it") for call in calls if call.done()]
        assert {(e.code, e.retry_delay) for e in errors} == {(Code.RESOURCE_EXHAUSTED, 1)}
        servers.oracle.process.send_signal(signal.SIGCONT)
        assert [call.code() for call in calls].count(Code.OK) == fitting

        # Trying this one again would not help.
        too_large = create.future(bytes(MAX_REQUEST_BYTES + 1), metadata=bearer(TOKEN))
        error = as_error(too_large.exception(), "it")
        assert (error.code, error.retry_delay) == (Code.RESOURCE_EXHAUSTED, None)


def test_stalled_uploads_hold_up_only_their_own_connection(shared_servers, client):
    request = pb.ListToolsRequest(episode_token=client.create_episode(sloped()).token)
    resume = threading.Event()

    def stalled():
        resume.wait()
        yield request.SerializeToString()

    own_connection = [("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(shared_servers.env.address, own_connection) as channel:
        send = channel.stream_unary(f"/{SERVICE.full_name}/ListTools")
        uploads = [send.future(stalled()) for _ in range(methods.MAX_UPLOADS_PER_CONNECTION)]
        try:

            def is_held_up():
                late = EpisodeServiceStub(channel).ListTools.future(request, timeout=0.3)
                return late.code() is Code.DEADLINE_EXCEEDED

            wait_until(is_held_up, "every upload slot is taken")
            assert client.join(request.episode_token).tools
        finally:
            resume.set()
        assert {upload.code() for upload in uploads} == {Code.OK}
