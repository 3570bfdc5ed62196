"""slotproof serve"""

import argparse
import os
import sys
import threading
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, NoReturn

from slotproof._addresses import DEFAULT_ENV, DEFAULT_ORACLE, ORACLE_VARIABLE
from slotproof._cli.options import whole_number
from slotproof._cli.terminal import note
from slotproof._errors import SlotproofError, invalid_field
from slotproof._extras import require_extra
from slotproof._processes import ServiceName, ServiceProcess, service_command, service_environment
from slotproof._start import lasting_imports

if TYPE_CHECKING:
    from slotproof._http.server import HttpServer

_DEFAULT_STORE = "sqlite:///slotproof.db"
# A little longer than a service allows its calls to finish.
_DRAIN_SECONDS = 35
_FLAGS_OF_THE_OTHER = {"oracle": ("store", "oracle", "http"), "env": ("workers",)}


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
        "--store", metavar="URL", help=f"where episodes are kept (default: {_DEFAULT_STORE})"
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
                f"--{flag}", f"does not apply to `serve {options.service}`; drop it"
            )
    workers = [f"--workers={options.workers}"] if options.workers else []
    env = [
        f"--listen={options.listen or DEFAULT_ENV}",
        f"--store={options.store or _DEFAULT_STORE}",
    ]
    if options.service == "oracle":
        _become("oracle", f"--listen={options.listen or DEFAULT_ORACLE}", *workers)
    oracle = options.oracle or os.environ.get(ORACLE_VARIABLE) or DEFAULT_ORACLE
    if options.service == "env" and options.http is None:
        _become("env", f"--oracle={oracle}", *env)

    # The stack stops the episode service first, as its last turns still need the oracle.
    with suppress(KeyboardInterrupt), ExitStack() as stack:

        def start(name: ServiceName, *arguments: str) -> str:
            service = ServiceProcess(name, *arguments)
            stack.callback(service.stop, _DRAIN_SECONDS)
            address = service.wait_until_listening()
            print(f"{name} {address}", flush=True)
            return address

        http = None if options.http is None else stack.enter_context(_http_server(options.http))
        if options.service is None:
            oracle = start("oracle", f"--listen={options.oracle or DEFAULT_ORACLE}", *workers)
        if http is None:
            start("env", f"--oracle={oracle}", *env)
            os.wait()
        else:
            address = start("env", f"--oracle={oracle}", *_exam_urls(http.address), *env)
            threading.Thread(target=_stop_with_a_child, args=(http,), daemon=True).start()
            http.run(address)
        note("slotproof: one service stopped, so the other is stopping too")
        return 1
    return 0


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
