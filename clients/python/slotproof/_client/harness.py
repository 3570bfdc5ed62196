"""Finds the evaluation harness, which the light install of the SDK lacks."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from grpc import StatusCode

from slotproof._client.processes import FULL_INSTALL
from slotproof._errors import SlotproofError


def harness(method: str) -> Callable[..., Any]:
    """The harness imports the SDK, so the function behind a client's method is found by name."""
    if find_spec("slotproof_eval") is None:
        message = f"slotproof-client holds only the SDK, which lacks this method; {FULL_INSTALL}"
        raise SlotproofError(StatusCode.FAILED_PRECONDITION, message)
    function: Callable[..., Any] = getattr(import_module("slotproof_eval.client_methods"), method)
    return function
