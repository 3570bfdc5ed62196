"""Defines the types of numeric flags, and the flags that locate the services."""

import argparse
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from slotproof._client.processes import Endpoints, private_services
from slotproof._text import quoted
from slotproof._transport.addresses import ENV_VARIABLE, ORACLE_VARIABLE
from slotproof._transport.channels import operator_token

Number = TypeVar("Number", int, float)


def number(
    kind: type[Number], is_allowed: Callable[[Number], bool], wanted: str
) -> Callable[[str], Number]:
    """Returns an argparse type. `wanted` completes its refusal "must be ..."."""

    def parse(text: str) -> Number:
        with suppress(ValueError):
            if is_allowed(value := kind(text)):
                return value
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {quoted(text)}")

    return parse


def whole_number(least: int, most: int = 10**15) -> Callable[[str], int]:
    return number(int, lambda n: least <= n <= most, f"a whole number from {least:,} to {most:,}")


def seconds(most: float) -> Callable[[str], float]:
    return amount("seconds", most)


def amount(unit: str, most: float) -> Callable[[str], float]:
    wanted = f"a number of {unit} above 0 and at most {most:,.0f}"
    return number(float, lambda value: 0 < value <= most, wanted)


def add_mix_flag(parser: argparse._ActionsContainer, purpose: str) -> None:
    parser.add_argument(
        "--mix",
        metavar="PARTS",
        help=f"{purpose}, by weight, as in meeting:easy=2,agenda:hard,workspace:1-3=4",
    )


def add_json_flag(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--json", action="store_true", help=f"print {what}")


def add_time_limit_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--time-limit",
        type=seconds(3_600),
        metavar="SECONDS",
        help="how long CP-SAT may search on each task (default: 300)",
    )


def add_service_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running services (without these, private ones are started)")
    for flag, variable, name in (
        ("--oracle", ORACLE_VARIABLE, "oracle"),
        ("--env", ENV_VARIABLE, "episode service"),
    ):
        group.add_argument(
            flag,
            metavar="ADDRESS",
            default=os.environ.get(variable) or None,
            help=f"the {name}'s HOST:PORT or tls://HOST:PORT (default: ${variable})",
        )


def services(
    options: argparse.Namespace, *, with_env: bool, with_oracle: bool = True
) -> AbstractContextManager[Endpoints]:
    """Returns the services that the flags name, with private ones for any that they leave out."""
    return private_services(
        oracle=options.oracle,
        env=options.env,
        token=operator_token(),
        with_env=with_env,
        with_oracle=with_oracle,
    )
