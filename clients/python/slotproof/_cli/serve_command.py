"""slotproof serve"""

import argparse
import os
import sys
import threading
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, NoReturn

from slotproof._addresses import DEFAULT_ENV, DEFAULT_ORACLE, ORACLE_VARIABLE, STORE_VARIABLE
from slotproof._cli.options import amount, whole_number
from slotproof._cli.terminal import note
from slotproof._errors import SlotproofError, invalid_field
from slotproof._extras import require_extra
from slotproof._processes import (
    ServiceName,
    ServiceProcess,
    scratch_folder,
    service_command,
    service_environment,
)
from slotproof._service.listening import announce
from slotproof._start import lasting_imports

if TYPE_CHECKING:
    from slotproof._http.server import HttpServer

_DEFAULT_STORE = "sqlite:///slotproof.db"
# A little longer than a service allows its calls to finish.
_DRAIN_SECONDS = 35
_MEMORY = "/dev/shm"
_FLAGS_OF_THE_OTHER = {
    "oracle": ("store", "oracle", "http", "expire_after_days", "max_open_episodes"),
    "env": ("workers",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "service", nargs="?", choices=("oracle", "env"), help="run only this one (default: both)"
    )
    parser.add_argument(
        "--listen",
        metavar="ADDRESS",
        help=f"HOST:PORT or unix:PATH (default: {DEFAULT_ENV}, or {DEFAULT_ORACLE} for `serve "
        "oracle`). With both services, this is the episode service's",
    )
    parser.add_argument(
        "--oracle",
        metavar="ADDRESS",
        help=f"where the oracle listens or, for `serve env`, is found (default: {DEFAULT_ORACLE})",
    )
    parser.add_argument(
        "--http",
        metavar="ADDRESS",
        help="also serve OpenEnv, and an MCP URL for each episode, at this HOST:PORT",
    )
    parser.add_argument(
        "--metrics", metavar="ADDRESS", help="serve Prometheus metrics at this HOST:PORT"
    )
    parser.add_argument(
        "--store",
        metavar="URL",
        help=f"where episodes are kept: sqlite:///PATH or postgresql://... (default: "
        f"${STORE_VARIABLE}, or {_DEFAULT_STORE})",
    )
    parser.add_argument(
        "--expire-after-days",
        type=amount("days", 36_500),
        metavar="DAYS",
        help="delete each episode this long after it ends (default: never)",
    )
    parser.add_argument(
        "--max-open-episodes",
        type=whole_number(1),
        metavar="N",
        help="refuse to open more episodes while this many are open (default: 100,000)",
    )
    parser.add_argument(
        "--workers",
        type=whole_number(1, 1024),
        metavar="N",
        help="the oracle's solver processes (default: one for each core)",
    )


def run(options: argparse.Namespace) -> int:
    for flag in _FLAGS_OF_THE_OTHER.get(options.service, ()):
        if getattr(options, flag) is not None:
            raise invalid_field(
                _flag(flag), f"does not apply to `serve {options.service}`; drop it"
            )
    # Any user can read a process's arguments, and the URL may hold a password.
    os.environ[STORE_VARIABLE] = options.store or os.environ.get(STORE_VARIABLE) or _DEFAULT_STORE
    workers = _passed_on(options, "workers")
    env = [
        f"--listen={options.listen or DEFAULT_ENV}",
        *_passed_on(options, "expire_after_days", "max_open_episodes"),
    ]
    alone = options.http is None and options.metrics is None
    if options.service == "oracle" and alone:
        _become("oracle", f"--listen={options.listen or DEFAULT_ORACLE}", *workers)
    oracle = options.oracle or os.environ.get(ORACLE_VARIABLE) or DEFAULT_ORACLE
    if options.service == "env" and alone:
        _become("env", f"--oracle={oracle}", *env)

    # The stack stops the episode service first, as its last turns still need the oracle.
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        # Metrics live in mapped files, and writing to one on a full disk would end the process.
        scratch = stack.enter_context(
            scratch_folder(_MEMORY if os.access(_MEMORY, os.W_OK) else None)
        )
        shared = [f"--scratch={scratch}"]

        def start(name: ServiceName, *arguments: str) -> str:
            service = ServiceProcess(name, *shared, *arguments)
            stack.callback(service.stop, _DRAIN_SECONDS)
            address = service.wait_until_listening()
            announce(name, address)
            return address

        http = None if options.http is None else stack.enter_context(_http_server(options.http))
        metrics = None
        if options.metrics is not None:
            from slotproof._http.metrics import serving_metrics

            metrics = stack.enter_context(serving_metrics(options.metrics, scratch))
            shared.append(f"--metrics-folder={scratch}")
        if options.service != "env":
            listen = options.listen if options.service else options.oracle
            oracle = start("oracle", f"--listen={listen or DEFAULT_ORACLE}", *workers)
        if options.service != "oracle":
            urls = _exam_urls(http.address) if http else []
            address = start("env", f"--oracle={oracle}", *urls, *env)
        if metrics:
            announce("metrics", metrics)
        if http is None:
            os.wait()
        else:
            threading.Thread(target=_stop_with_a_child, args=(http,), daemon=True).start()
            http.run(address)
        note("slotproof: one service stopped, so the other is stopping too")
        return 1
    return 0


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _passed_on(options: argparse.Namespace, *names: str) -> list[str]:
    return [f"{_flag(name)}={value}" for name in names if (value := getattr(options, name))]


def _exam_urls(address: str) -> list[str]:
    """The episode service's argument for them, unless they could not be served."""
    try:
        require_extra("mcp")
    except SlotproofError as error:
        note(f"slotproof: MCP is off, so exams get no URLs: {error.message}")
        return []
    return [f"--http={address}"]


def _http_server(address: str) -> "HttpServer":
    with lasting_imports():
        from slotproof._http.server import HttpServer

    return HttpServer(address)


def _stop_with_a_child(http: "HttpServer") -> None:
    with suppress(ChildProcessError):
        os.wait()
    http.stop()


def _become(name: ServiceName, *arguments: str) -> NoReturn:
    os.execve(sys.executable, service_command(name, *arguments), service_environment())
