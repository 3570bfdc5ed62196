"""Reads the grammar. Each rule is a list of productions, in this notation:

    <rule>         another rule, with the same facts
    {fact}         a fact, which is text or has a rule of its own
    {fact:form}    the fact, by the rule whose name ends in _form
    [a|b|]         one of these
    [a ~ b ~ c]    all of these, in any order
    [? a {fact}]   only if there is such a fact
    ^              makes its sentence a question
    &              marks a clause that can run on from another, after "so" or "and then"
    chat email:    at the start of a production, keeps it to those registers

Spaces and the capitals of sentences are mended afterwards.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import permutations
from typing import TypeAlias

REGISTERS = ("plain", "chat", "email", "spoken")
_TAGS = re.compile(rf"(?:(?:{'|'.join(REGISTERS)}) ?)+: ")
_TOKEN = re.compile(r"<\w+>|{[\w:]+}|\[\??|[\]|~]|[^<{\[\]|~]+")


@dataclass(frozen=True)
class Reference:
    rule: str


@dataclass(frozen=True)
class Fact:
    name: str
    form: str = ""

    def rule_for(self, rule: str) -> str:
        return f"{rule}_{self.form}" if self.form else rule


@dataclass(frozen=True)
class Choice:
    options: tuple["Parts", ...]


@dataclass(frozen=True)
class IfGiven:
    parts: "Parts"


Parts: TypeAlias = tuple[str | Reference | Fact | Choice | IfGiven, ...]


@dataclass(frozen=True)
class Production:
    parts: Parts
    registers: tuple[str, ...]


Rules: TypeAlias = Mapping[str, tuple[Production, ...]]


@cache
def tables(name: str) -> dict[str, dict[str, list[str]]]:
    """The text of `shared`, or of a split."""
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text("utf-8"))


@cache
def rules_of(split: str) -> Rules:
    both = (*tables("shared").values(), *tables(split).values())
    return {name: tuple(map(production, texts)) for table in both for name, texts in table.items()}


def production(text: str) -> Production:
    tags = _TAGS.match(text)
    body = text[tags.end() :] if tags else text
    tokens = _TOKEN.findall(body)
    if "".join(tokens) != body or body.count("[") != body.count("]"):
        raise ValueError(f"a bracket is not closed in the production {text!r}")
    registers = tuple(re.findall(r"\w+", tags[0])) if tags else REGISTERS
    return Production(_group(iter(tokens)), registers)


def _group(tokens: Iterator[str]) -> Parts:
    """Reads up to the bracket that closes the group."""
    items: list[Parts] = [()]
    separator = ""
    for token in tokens:
        if token == "]":
            break
        if token in ("|", "~"):
            separator = token
            items.append(())
        elif token.startswith("["):
            inner = _group(tokens)
            items[-1] += (IfGiven(inner),) if token == "[?" else inner
        elif token.startswith("<"):
            items[-1] += (Reference(token[1:-1]),)
        elif token.startswith("{"):
            items[-1] += (Fact(*token[1:-1].split(":")),)
        else:
            items[-1] += (token,)
    if separator == "~":
        orders = permutations(items)
        items = [tuple(part for item in order for part in (" ", *item, " ")) for order in orders]
    return (Choice(tuple(items)),) if separator else items[0]
