"""Which addresses a server may listen on, and taking one."""

import os
import socket
from contextlib import suppress

from slotproof._addresses import TOKEN_VARIABLE, is_local
from slotproof._channels import operator_token
from slotproof._errors import SlotproofError, invalid_field
from slotproof._text import quoted

BACKLOG = 4096


def check_address(address: str, flag: str = "--listen", *, unix: bool = True) -> None:
    host, _, port = address.rpartition(":")
    is_port = port.isdecimal() and port.isascii() and len(port) < 6 and int(port) < 2**16
    if not (unix if address.startswith("unix:") else host and "/" not in host and is_port):
        forms = "HOST:PORT or unix:PATH" if unix else "HOST:PORT"
        raise invalid_field(flag, f"{quoted(address)} is not {forms}; write it like 127.0.0.1:8000")
    if not is_local(address) and not operator_token():
        problem = f"other machines can reach {quoted(address)}; set {TOKEN_VARIABLE} to a secret"
        raise invalid_field(flag, problem)


def cannot_listen(address: str, flag: str) -> SlotproofError:
    problem = f"cannot listen on {quoted(address, 200)}; it may be in use, so try another"
    return invalid_field(flag, problem)


def with_port(address: str, port: int) -> str:
    return f"{address.rpartition(':')[0]}:{port}"


def http_listener(address: str, flag: str) -> socket.socket:
    check_address(address, flag, unix=False)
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


def announce(name: str, address: str) -> None:
    """Whoever started this process waits for this line, but may not read all of them."""
    with suppress(OSError):
        os.write(1, os.fsencode(f"{name} {address}\n"))
