"""Validates the addresses that a server may listen on, and binds them."""

import errno
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from slotproof._errors import SlotproofError, invalid_field
from slotproof._text import quoted
from slotproof._transport.addresses import TOKEN_VARIABLE, is_local
from slotproof._transport.channels import operator_token
from slotproof._transport.sockets import (
    replica_path,
    replica_paths,
    require_private_folder,
    socket_path,
)
from slotproof_common.server.certificate import Certificate

BACKLOG = 4096
# A name such as localhost may have an IPv6 address that this machine lacks.
_NO_SUCH_ADDRESS = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


def check_address(address: str, flag: str = "--listen", *, unix: bool = True) -> None:
    host, _, port = address.rpartition(":")
    is_port = port.isdecimal() and port.isascii() and len(port) < 6 and int(port) < 2**16
    is_host = host and not {"/", ","} & set(host)
    if not (unix if address.startswith("unix:") else is_host and is_port):
        forms = "HOST:PORT or unix:PATH" if unix else "HOST:PORT"
        raise invalid_field(flag, f"{quoted(address)} is not {forms}; write it like 127.0.0.1:8000")
    if not is_local(address) and not operator_token():
        problem = f"other machines can reach {quoted(address)}; set {TOKEN_VARIABLE} to a secret"
        raise invalid_field(flag, problem)


def cannot_listen(address: str, flag: str) -> SlotproofError:
    problem = f"cannot listen on {quoted(address, 200)}; it may be in use, so try another"
    return invalid_field(flag, problem)


def refuse_if_in_use(address: str) -> None:
    """gRPC would take the path of a Unix socket from a server that still listens on it."""
    with socket.socket(socket.AF_UNIX) as caller, suppress(OSError):
        caller.setblocking(False)
        caller.connect(address.removeprefix("unix:"))
        raise cannot_listen(address, "--listen")


def listen_beside(address: str, bind: Callable[[str], object], *, first: bool = True) -> None:
    """Has `bind` take the Unix socket that stands for a plain port, which this process holds."""
    if (path := socket_path(address)) is None:
        return
    try:
        require_private_folder()
        if first:
            refuse_if_in_use(f"unix:{path}")
            for stale in (path, *replica_paths(path)):
                Path(stale).unlink(missing_ok=True)
        bind(path if first else replica_path(path))
    except SlotproofError:
        # Clients that are given the token use the port, so a container needs no writable /tmp.
        if not operator_token():
            raise


def with_port(address: str, port: int) -> str:
    return f"{address.rpartition(':')[0]}:{port}"


def http_listener(address: str, flag: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host.strip("[]"), int(port)), family=family, backlog=BACKLOG
        )
    except (OSError, TypeError):
        raise cannot_listen(address, flag) from None
    # asyncio sets this only on sockets of its own making. Connections inherit it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def http_address(address: str, listener: socket.socket, certificate: Certificate | None) -> str:
    """The address as a client writes it."""
    return ("https://" if certificate else "") + with_port(address, listener.getsockname()[1])


@contextmanager
def reserved_port(address: str) -> Iterator[str]:
    """Hold a free port for processes that will share it, and give their address.

    With SO_REUSEPORT alone, they would just as well join another server and take half its callers.
    """
    host, _, given = address.rpartition(":")
    port, held = int(given), False
    with ExitStack() as stack:
        try:
            found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
            for family, ip in dict.fromkeys((entry[0], entry[4][0]) for entry in found):
                if holder := _hold(family, ip, port):
                    port, held = stack.enter_context(holder).getsockname()[1], True
        except (OSError, UnicodeError):
            held = False
        if not held:
            raise cannot_listen(address, "--listen")
        yield with_port(address, port)


def _hold(family: socket.AddressFamily, ip: Any, port: int) -> socket.socket | None:
    """A socket that takes no connection, but keeps out any server that does not share ports."""
    try:
        with socket.create_server((ip, port), family=family, dualstack_ipv6=ip == "::") as sole:
            port = sole.getsockname()[1]
    except OSError as error:
        if error.errno in _NO_SUCH_ADDRESS:
            return None
        raise
    holder = socket.socket(family)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    # This gets past connections that linger from before a restart. Left on, it would let others in.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((ip, port))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    return holder


def announce(name: str, address: str) -> None:
    """Whoever started this process waits for this line, but may not read all of them."""
    with suppress(OSError):
        os.write(1, os.fsencode(f"{name} {address}\n"))
