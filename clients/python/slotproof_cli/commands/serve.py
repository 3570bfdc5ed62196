"""Implements `slotproof serve`, which runs and supervises the services."""

import argparse
import os
import sys
import threading
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, NoReturn

from slotproof._client.blocking import Client
from slotproof._client.processes import (
    ServiceName,
    service_command,
    service_environment,
)
from slotproof._errors import SlotproofError, invalid_field
from slotproof._files.output import InputPath
from slotproof._generation import GeneratorSettings
from slotproof._models.validation import validate
from slotproof._transport.addresses import (
    DEFAULT_ENV,
    DEFAULT_ORACLE,
    ORACLE_VARIABLE,
    STORE_VARIABLE,
    TLS_CERT_VARIABLE,
    TLS_KEY_VARIABLE,
)
from slotproof._transport.tokens import server_token
from slotproof_cli.flags.common import add_mix_flag, amount, whole_number
from slotproof_cli.output.terminal import note
from slotproof_common.extras import require_extra
from slotproof_common.processes import gc_frozen_imports, usable_cores
from slotproof_common.server.certificate import Certificate, load_certificate
from slotproof_common.server.listening import announce, check_address
from slotproof_common.server.supervisor import Supervisor

if TYPE_CHECKING:
    from slotproof_gateway.http.server import HttpServer

_DEFAULT_STORE = "sqlite:///slotproof.db"
# The other core is for the oracle, which does the work of checks and scores.
_CORES_PER_REPLICA = 2
_INAPPLICABLE_FLAGS = {
    "oracle": ("store", "oracle", "http", "replicas", "expire_after_days", "max_open_episodes"),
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
        help="also serve OpenEnv, MCP and Google Calendar's REST API at this HOST:PORT",
    )
    served = parser.add_mutually_exclusive_group()
    add_mix_flag(served, "the tasks of an OpenEnv reset that names no family")
    served.add_argument(
        "--tasks", type=InputPath, metavar="FILE", help="or a task file for those resets"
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
    parser.add_argument(
        "--replicas",
        type=whole_number(1, 256),
        metavar="N",
        help="the episode service's processes, on one port (default: one for each two cores)",
    )
    for flag, variable, meaning in (
        ("--tls-cert", TLS_CERT_VARIABLE, "use TLS on every port, with this PEM certificate chain"),
        ("--tls-key", TLS_KEY_VARIABLE, "the certificate's private key"),
    ):
        default = os.environ.get(variable) or None
        parser.add_argument(
            flag, metavar="FILE", default=default, help=f"{meaning} (default: ${variable})"
        )


def run(options: argparse.Namespace) -> int:
    _complete(options)
    mix = None if options.mix is None else validate(GeneratorSettings, {"mix": options.mix})
    certificate = load_certificate(options.tls_cert, options.tls_key)
    tls = certificate.arguments if certificate else []
    workers = _forwarded_flags(options, "workers")
    limits = _forwarded_flags(options, "expire_after_days", "max_open_episodes")
    if options.service and options.replicas == 1 and not (options.http or options.metrics):
        own = workers if options.service == "oracle" else [f"--oracle={options.oracle}", *limits]
        _exec_service(options.service, f"--listen={options.listen}", *tls, *own)

    from slotproof_common.server.logs import configure_logs

    configure_logs("http" if options.http else "serve")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        supervisor = Supervisor(stack, tls, with_metrics=bool(options.metrics))
        http = metrics = None
        if options.http:
            http = stack.enter_context(closing(_http_server(options, certificate, mix)))
        if options.metrics:
            from slotproof_gateway.http.metrics import serving_metrics

            endpoint = serving_metrics(options.metrics, supervisor.scratch, certificate)
            metrics = stack.enter_context(endpoint)
        oracle = options.oracle
        if options.service != "env":
            oracle = supervisor.start("oracle", options.oracle, workers)
        if mix and options.service != "env":
            # Only the oracle knows the presets. It checks every part before it draws a task.
            with Client(oracle=oracle, token=server_token()) as client:
                list(client.generate(mix))
        if options.service != "oracle":
            own = [f"--oracle={oracle}", *limits, *(_exam_urls(http.address) if http else [])]
            env = supervisor.start("env", options.listen, own, options.replicas)
        if metrics:
            announce("metrics", metrics)
        if http is None:
            os.wait()
        else:
            threading.Thread(target=_stop_when_a_child_exits, args=(http,), daemon=True).start()
            http.run(env)
        note("slotproof: one service stopped, so the rest are stopping too")
        return 1
    return 0


def _complete(options: argparse.Namespace) -> None:
    """Checks the flags, and fills in their defaults."""
    for name in _INAPPLICABLE_FLAGS.get(options.service, ()):
        if getattr(options, name) is not None:
            raise invalid_field(
                _flag(name), f"does not apply to `serve {options.service}`; drop it"
            )
    for name in ("mix", "tasks"):
        if getattr(options, name) is not None and options.http is None:
            raise invalid_field(_flag(name), "is for OpenEnv's resets; add --http HOST:PORT")
    # Any user can read a process's arguments, and the URL may hold a password.
    os.environ[STORE_VARIABLE] = options.store or os.environ.get(STORE_VARIABLE) or _DEFAULT_STORE
    if options.service == "oracle":
        options.oracle = options.listen = options.listen or DEFAULT_ORACLE
    elif options.service == "env":
        options.oracle = options.oracle or os.environ.get(ORACLE_VARIABLE) or DEFAULT_ORACLE
    else:
        options.oracle = options.oracle or DEFAULT_ORACLE
        check_address(options.oracle, "--oracle")
    options.listen = options.listen or DEFAULT_ENV
    check_address(options.listen)
    for name in ("http", "metrics"):
        if (address := getattr(options, name)) is not None:
            check_address(address, _flag(name), unix=False)

    # Other systems give all of a shared port's connections to one process.
    shareable = sys.platform == "linux" and not options.listen.startswith("unix:")
    if options.replicas is None:
        several = shareable and options.service != "oracle"
        options.replicas = max(usable_cores() // _CORES_PER_REPLICA, 1) if several else 1
    elif options.replicas > 1 and not shareable:
        raise invalid_field("--replicas", "above 1 needs Linux, and --listen as HOST:PORT")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _forwarded_flags(options: argparse.Namespace, *names: str) -> list[str]:
    return [f"{_flag(name)}={value}" for name in names if (value := getattr(options, name))]


def _exam_urls(address: str) -> list[str]:
    """Returns the flag that gives exams their MCP URLs, unless MCP is not installed."""
    try:
        require_extra("mcp")
    except SlotproofError as error:
        note(f"slotproof: MCP is off, so exams get no URLs: {error.message}")
        return []
    return [f"--http={address}"]


def _http_server(
    options: argparse.Namespace, certificate: Certificate | None, mix: GeneratorSettings | None
) -> "HttpServer":
    with gc_frozen_imports():
        from slotproof_gateway.http.server import HttpServer
        from slotproof_gateway.openenv.served import ServedFile, ServedTasks

    served = ServedTasks(mix) if options.tasks is None else ServedFile(options.tasks)
    return HttpServer(options.http, certificate, served)


def _stop_when_a_child_exits(http: "HttpServer") -> None:
    with suppress(ChildProcessError):
        os.wait()
    http.stop()


def _exec_service(name: ServiceName, *arguments: str) -> NoReturn:
    os.execve(sys.executable, service_command(name, *arguments), service_environment())
