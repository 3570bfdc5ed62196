"""Runs the two services and the command line inside the test's own process.

The services are the real classes on a background thread, so a test reaches the families and the
turn loop through the public client. Only the oracle's worker processes are replaced.
"""

import asyncio
import gc
import io
import os
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, chdir, redirect_stderr, redirect_stdout
from functools import partial
from unittest import mock

import structlog

from slotproof._client.processes import private_services
from slotproof.v1 import episode_service_pb2, oracle_service_pb2
from slotproof_cli import main
from slotproof_common.server.admission import Limiter
from slotproof_common.server.server import serve, service_arguments
from slotproof_env.episodes.admission import DEFAULT_MAX_OPEN_EPISODES
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_env.server.service import AGENT_METHODS, EpisodeService
from slotproof_env.store.locations import open_store
from slotproof_oracle.server.pool import MAX_WAITING, MAX_WAITING_BYTES
from slotproof_oracle.server.service import OracleService
from tests.support.commands import Commands, Result
from tests.support.servers import TOKEN, Endpoints
from tests.support.stores import SqliteFile


class ThreadPool:
    """Stands in for the oracle's pool of worker processes, and runs one job at a time."""

    size = 1

    def __init__(self):
        self.limiter = Limiter("jobs wait at the oracle", MAX_WAITING, MAX_WAITING_BYTES)
        self._thread = ThreadPoolExecutor(self.size)

    async def run(self, function, *arguments):
        return await asyncio.wrap_future(self._thread.submit(function, *arguments))

    async def run_reporting(self, listener, function, *arguments):
        loop = asyncio.get_running_loop()
        return await self.run(
            function, *arguments, lambda report: loop.call_soon_threadsafe(listener, report)
        )


class _BackgroundLoop(asyncio.SelectorEventLoop):
    """Signals reach only the main thread, so this keeps the handlers that drain the services."""

    def __init__(self):
        super().__init__()
        self.drains = set()

    def add_signal_handler(self, _number, callback):
        self.drains.add(callback)


class InProcessServices(Endpoints):
    """Both services on Unix sockets, with a SQLite store and a log in `folder`."""

    def __init__(self, folder):
        self.folder, self.token = folder, TOKEN
        self.store = SqliteFile(folder / "episodes.db")
        # The path of a socket may have about 100 bytes, which pytest's folders can exceed.
        self._sockets = tempfile.TemporaryDirectory(prefix="slotproof-")
        self.addresses = {name: f"unix:{self._sockets.name}/{name}" for name in ("oracle", "env")}
        self._loop, self._started = _BackgroundLoop(), Future()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._log = (self.folder / "services.log").open("w")
        # Left as it is, structlog would print into the output of the command under test.
        structlog.configure(logger_factory=structlog.PrintLoggerFactory(self._log))
        with mock.patch.dict(os.environ, SLOTPROOF_TOKEN=self.token):
            self._thread.start()
            self._started.result(60)
        return self

    def __exit__(self, *_):
        for drain in self._loop.drains:
            self._loop.call_soon_threadsafe(drain)
        self._thread.join(60)
        structlog.reset_defaults()
        self._log.close()
        self._sockets.cleanup()

    def _run(self):
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except Exception as error:
            self._started.set_exception(error)

    async def _serve(self):
        async with AsyncExitStack() as stack:
            link = await stack.enter_async_context(OracleClient(self.addresses["oracle"]))
            store = await stack.enter_async_context(open_store(self.store.url, must_exist=False))
            oracle = OracleService(*[ThreadPool()] * 3)
            env = EpisodeService(store, link, DEFAULT_MAX_OPEN_EPISODES, "")
            await stack.enter_async_context(env.maintenance(None))
            group = await stack.enter_async_context(asyncio.TaskGroup())
            for name, module, service, agent_methods in (
                ("oracle", oracle_service_pb2, oracle, ()),
                ("env", episode_service_pb2, env, AGENT_METHODS),
            ):
                (descriptor,) = module.DESCRIPTOR.services_by_name.values()
                options = service_arguments().parse_args(["--listen", self.addresses[name]])
                group.create_task(serve(name, descriptor, service, options, agent_methods))
            # Each server asks for its signals once it has bound its socket.
            while len(self._loop.drains) < len(self.addresses):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            self._started.set_result(None)


def in_process(*arguments, status=0, stdin=b""):
    """Runs `slotproof ARGUMENTS` here, which saves the second that a process takes to start."""
    assert "serve" not in arguments[:1], "`serve` can replace this process; use `cli_process`"
    threshold = gc.get_threshold()
    with (
        tempfile.TemporaryFile("w+") as piped,
        mock.patch("sys.stdin", piped),
        # A command exempts what it has imported from garbage collection, which suits only a process
        # of its own.
        mock.patch("gc.freeze"),
        # An audit would start an episode service of its own.
        mock.patch(
            "slotproof_eval.audit.playing.private_services",
            partial(private_services, env=os.environ.get("SLOTPROOF_ENV")),
        ),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        piped.buffer.write(stdin.encode() if isinstance(stdin, str) else stdin)
        piped.seek(0)
        try:
            actual = main._run([str(argument) for argument in arguments])
        except SystemExit as stop:
            actual = stop.code
    gc.set_threshold(*threshold)
    assert "Traceback" not in err.getvalue(), err.getvalue()
    assert actual == status, err.getvalue()
    return Result(out.getvalue(), err.getvalue())


class InProcessCommands(Commands):
    def __call__(self, *arguments, status=0, stdin=b"", variables=None):
        with chdir(self.folder), mock.patch.dict(os.environ, self.variables | (variables or {})):
            return in_process(*arguments, status=status, stdin=stdin)
