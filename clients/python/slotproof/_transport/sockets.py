"""Names the Unix socket that stands for a loopback port, in a folder that only its user can open.

Any user can take a port that is free, but nobody else can listen on such a socket.
"""

import glob
import os
import secrets
import stat
from collections.abc import Sequence
from contextlib import suppress

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._transport.addresses import TOKEN_VARIABLE, is_loopback

# A home folder may be shared between machines, or have a path too long for a socket.
FOLDER = f"/tmp/slotproof-{os.geteuid()}"
# A client may reach one server by any of these.
_USUAL_HOSTS = ("127.0.0.1", "localhost", "::1", "0.0.0.0", "::")


def socket_path(address: str) -> str | None:
    """The socket for HOST:PORT, if loopback reaches that address."""
    host, _, port = address.rpartition(":")
    if (host := host.strip("[]")) in _USUAL_HOSTS:
        return f"{FOLDER}/{port}"
    return f"{FOLDER}/{host}-{port}" if is_loopback(host) else None


def replica_path(path: str) -> str:
    """Processes cannot share a socket as they do a port, so each after the first has its own."""
    return f"{path}.{os.getpid()}"


def replica_paths(path: str) -> list[str]:
    return glob.glob(f"{glob.escape(path)}.*")


def sockets_uri(addresses: Sequence[str]) -> str:
    """What gRPC connects to in place of loopback addresses."""
    paths = [path for address in addresses if (path := socket_path(address))]
    if len(paths) == 1:
        # This spreads clients over the replicas. gRPC goes on to the first if the other is gone.
        paths.insert(0, secrets.choice([*paths, *replica_paths(paths[0])]))
    return f"unix:{','.join(dict.fromkeys(paths))}"


def require_private_folder() -> None:
    """Makes the folder if it is missing, so that nobody else can afterwards."""
    try:
        with suppress(FileExistsError):
            os.mkdir(FOLDER, 0o700)
        status = os.lstat(FOLDER)
    except OSError as error:
        problem = f"cannot be made ({error.strerror}); make it"
    else:
        is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
        if is_ours and not status.st_mode & 0o077:
            return
        problem = "is not a folder that only you can open; have it deleted"
    raise SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"{FOLDER}, which holds the services' sockets, {problem}, or set {TOKEN_VARIABLE}",
    )
