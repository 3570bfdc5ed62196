"""Starts and stops the services as child processes."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Literal, NamedTuple, ParamSpec

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._transport.addresses import LOG_LEVEL_VARIABLE, STORE_VARIABLE, TOKEN_VARIABLE

ServiceName = Literal["oracle", "env"]
P = ParamSpec("P")

FULL_INSTALL = "in your clone of Slotproof run: pip uninstall slotproof-client && pip install ."
_ONLY_THE_SDK = (
    "slotproof-client holds only the SDK, so it cannot start the services; connect to running ones "
    f"with Client(oracle=..., env=...), or {FULL_INSTALL}"
)
_STOP_SECONDS = 5
# The path of a Unix socket holds about 100 bytes.
_LONGEST_TEMP_FOLDER = 60


class Endpoints(NamedTuple):
    oracle: str | None
    env: str | None
    token: str | None


def service_command(name: ServiceName, *arguments: str) -> list[str]:
    # -P keeps the working folder, which may hold a user's own env.py or random.py, off the path.
    return [sys.executable, "-P", "-m", f"slotproof_{name}", *arguments]


def service_environment(extra: Mapping[str, str] = {}) -> dict[str, str]:
    defaults = {
        # gRPC's own messages are not JSON.
        "GRPC_VERBOSITY": "NONE",
        # NumPy's threads would only spin beside our workers.
        "OPENBLAS_NUM_THREADS": "1",
        # Looking for plugins reads the metadata of every installed package.
        "PYDANTIC_DISABLE_PLUGINS": "__all__",
    }
    return {**defaults, **os.environ, **extra}


class ServiceProcess:
    """A service that ends with this process, even if this process is killed."""

    def __init__(self, name: ServiceName, *arguments: str, variables: Mapping[str, str] = {}):
        if find_spec(f"slotproof_{name}") is None:
            raise SlotproofError(StatusCode.FAILED_PRECONDITION, _ONLY_THE_SDK)
        self.name = name
        self.process = subprocess.Popen(
            service_command(name, "--parent", str(os.getpid()), *arguments),
            env=service_environment(variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            # Ctrl-C then reaches only the parent, which stops the services in order.
            start_new_session=True,
        )

    def wait_until_listening(self) -> str:
        assert self.process.stdout is not None
        with self.process.stdout as output:
            address: str = output.readline().strip().removeprefix(f"{self.name} ")
        if not address:
            self.process.wait()
            raise SlotproofError(
                StatusCode.FAILED_PRECONDITION, f"the {self.name} service did not start"
            )
        return address


def stop_all(services: Sequence[ServiceProcess], grace_seconds: float = _STOP_SECONDS) -> None:
    """They drain together, and any that outlasts `grace_seconds` is killed."""
    for service in services:
        service.process.terminate()
    deadline = time.monotonic() + grace_seconds
    for service in services:
        try:
            service.process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            service.process.kill()
            service.process.wait()


def unless_forked(clean_up: Callable[P, object]) -> Callable[P, None]:
    """A forked child inherits its parent's `with` blocks and finalizers, but owns none of it."""
    owner = os.getpid()

    def in_owner(*arguments: P.args, **options: P.kwargs) -> None:
        if os.getpid() == owner:
            clean_up(*arguments, **options)

    return in_owner


@contextmanager
def scratch_folder(within: str | None = None) -> Iterator[str]:
    """A folder that only its owner can open, with a path short enough for a socket."""
    if within is None and len(os.fsencode(tempfile.gettempdir())) > _LONGEST_TEMP_FOLDER:
        within = "/tmp"
    folder = tempfile.mkdtemp(prefix="slotproof-", dir=within)
    with ExitStack() as stack:
        stack.callback(unless_forked(shutil.rmtree), folder, ignore_errors=True)
        yield folder


@contextmanager
def private_services(
    *,
    oracle: str | None = None,
    env: str | None = None,
    token: str | None = None,
    store: str | None = None,
    with_env: bool = True,
    with_oracle: bool = True,
    only_listing: bool = False,
) -> Iterator[Endpoints]:
    """Start each service that has no address yet, on a socket that only its owner can open."""
    # Beside a running service, the private ones fall back on the token file as that one does.
    if not (token or oracle or (env and with_env)):
        token = secrets.token_urlsafe(32)
    variables = {
        TOKEN_VARIABLE: token or "",
        LOG_LEVEL_VARIABLE: os.environ.get(LOG_LEVEL_VARIABLE) or "warning",
    }
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        variables[STORE_VARIABLE] = store or f"{scratch}/episodes.db"
        started = []

        def start(name: ServiceName, *arguments: str) -> str:
            address = f"unix:{scratch}/{name}.sock"
            service = ServiceProcess(
                name, "--listen", address, "--scratch", scratch, *arguments, variables=variables
            )
            stack.callback(unless_forked(stop_all), [service])
            started.append(service)
            return address

        if not oracle and (with_oracle or not env):
            oracle = start("oracle")
        if with_env and not env:
            env = start("env", f"--oracle={oracle}", *["--only-listing"] * only_listing)
        for service in started:
            service.wait_until_listening()
        yield Endpoints(oracle, env, token)
