"""Finds the operator's token: the one that the user set, or else the one in the token file."""

import errno
import os
import re
import secrets
import tempfile
from contextlib import suppress

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._text import quoted
from slotproof._transport.addresses import TLS_PREFIX, TOKEN_FILE_VARIABLE, TOKEN_VARIABLE
from slotproof._transport.channels import Metadata, bearer, operator_token
from slotproof._transport.replicas import target_of
from slotproof._transport.sockets import require_private_folder

DEFAULT_TOKEN_FILE = "~/.slotproof/token"
_TOKEN_LINE = re.compile(rb"\s*([!-~]{16,1000})\s*")


def server_token() -> str:
    """The token that a service demands of its operator."""
    try:
        return operator_token() or _file_token()
    except OSError as error:
        raise _file_error(
            f"cannot be used ({error.strerror}); set {TOKEN_FILE_VARIABLE} to a path that you can "
            f"write, or {TOKEN_VARIABLE} to a secret"
        ) from None


def needs_socket(address: str, token: str | None) -> bool:
    """Whether the operator's calls must go by Unix socket, to keep the file's token off a port."""
    is_plain_port = not address.startswith((TLS_PREFIX, "unix:"))
    return token is None and is_plain_port and target_of(address).local


def operator_metadata(address: str, token: str | None) -> Metadata:
    """What the operator's calls to `address` carry. The file's token never leaves this machine."""
    if needs_socket(address, token):
        require_private_folder()
    if token is None and target_of(address).local:
        # The service may need no file, and says so if it lacks a token.
        with suppress(OSError):
            token = _file_token()
    return bearer(token)


def _file_token() -> str:
    """Whoever asks first makes the file, so a client need not wait for its server to start."""
    if (path := _path()).startswith("~"):
        raise OSError(errno.ENOENT, "there is no home folder")
    if not os.path.lexists(path):
        _create(os.path.abspath(path))
    with open(path, "rb") as file:
        status, line = os.fstat(file.fileno()), _TOKEN_LINE.fullmatch(file.read(2_000))
    if status.st_uid != os.geteuid():
        problem = "belongs to another user"
    elif status.st_mode & 0o077:
        problem = "is open to other users"
    elif line is None:
        problem = "holds no token"
    else:
        return line[1].decode()
    raise _file_error(f"{problem}; delete it and restart `slotproof serve`, which makes a new one")


def _create(path: str) -> None:
    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=folder) as draft:
        print(secrets.token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        # A link appears whole and replaces nothing, so processes that start together agree.
        with suppress(FileExistsError):
            os.link(draft.name, path)


def _path() -> str:
    return os.path.expanduser(os.environ.get(TOKEN_FILE_VARIABLE) or DEFAULT_TOKEN_FILE)


def _file_error(problem: str) -> SlotproofError:
    message = f"the token file {quoted(_path(), 200)} {problem}"
    return SlotproofError(StatusCode.FAILED_PRECONDITION, message)
