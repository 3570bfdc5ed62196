"""Checks that an optional dependency is installed, and says how to install it if not."""

import re
from importlib import metadata

from grpc import StatusCode

from slotproof._errors import SlotproofError

# Each extra's distribution and floor. A test holds these to pyproject.toml.
FLOORS = {
    "inspect": ("inspect-ai", "0.3.298"),
    "mcp": ("mcp", "2.0"),
    "postgres": ("psycopg", "3.2"),
    "trl": ("trl", "1.21"),
    "verifiers": ("verifiers", "0.4"),
}


def require_extra(extra: str) -> None:
    """Call this before importing a framework. One that is too old would fail far less clearly."""
    distribution, floor = FLOORS[extra]
    try:
        version = metadata.version(distribution)
    except metadata.PackageNotFoundError:
        found = "it is not installed"
    else:
        if _numbers(version) >= _numbers(floor):
            return
        found = f"{version} is installed"
    raise SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"this needs {distribution} {floor} or later, and {found}; "
        f"in your clone of Slotproof, run: pip install '.[{extra}]'",
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
