"""Implements Google's `fields` parameter, which selects the parts of a reply to return."""

import re
from collections import deque
from functools import partial
from typing import Any, TypeAlias

from pydantic import PlainValidator

from slotproof._models.base import refusal
from slotproof._text import quoted, suggest

# Each name with the names below it. It describes all that a reply can hold, or a selection of it.
FieldTree: TypeAlias = dict[str, "FieldTree"]

MAX_SELECTOR_LENGTH = 1_000
_ALL = "*"
# In a selection, this stands for all that is below. No name can be empty.
_WHOLE = ""
_TOKEN = re.compile(r"[^\s,/()]+|\S")
# A map, or a part whose names are not checked. A selector may go this deep into it.
ANY_NAMES: FieldTree = {_ALL: {_ALL: {_ALL: {_ALL: {}}}}}


def leaves(*names: str) -> FieldTree:
    return {name: {} for name in names}


def selector_of(known: FieldTree) -> PlainValidator:
    """Parses `fields` with the other arguments, so that a write with a wrong one is not made."""
    return PlainValidator(partial(_parse, known), json_schema_input_type=str)


def selected(value: Any, selection: FieldTree) -> Any:
    if _WHOLE in selection:
        return value
    if isinstance(value, list):
        return [selected(each, selection) for each in value]
    if not isinstance(value, dict):
        return value
    every = selection.get(_ALL, {})
    return {
        name: selected(inner, _merged(every, selection.get(name, {})))
        for name, inner in value.items()
        if every or name in selection
    }


def _merged(one: FieldTree, other: FieldTree) -> FieldTree:
    if not (one and other):
        return one or other
    return {name: _merged(one.get(name, {}), other.get(name, {})) for name in one | other}


def _parse(known: FieldTree, text: object) -> FieldTree:
    if not isinstance(text, str) or len(text) > MAX_SELECTOR_LENGTH:
        raise refusal(f"must be a text of at most {MAX_SELECTOR_LENGTH:,} characters")
    tokens = deque(_TOKEN.findall(text) or _ALL)
    # Without its token, the first page of a list would pass for the whole.
    selection: FieldTree = {"nextPageToken": leaves(_WHOLE)}
    _read_list(tokens, known, selection)
    if tokens:
        raise refusal(f"has an unexpected {quoted(tokens[0])}")
    return selection


def _read_list(tokens: deque[str], known: FieldTree, selection: FieldTree) -> None:
    _read_path(tokens, known, selection)
    while _take(tokens, ","):
        _read_path(tokens, known, selection)


def _read_path(tokens: deque[str], known: FieldTree, selection: FieldTree) -> None:
    if not tokens:
        raise refusal("ends where a name should follow")
    name = tokens.popleft()
    if name in ",/()" or not (name == _ALL or name in known or _ALL in known):
        raise refusal(f"selects {quoted(name)}, which is no field there; {_advice(name, known)}")
    inner, below = selection.setdefault(name, {}), known.get(name, known.get(_ALL))
    if below and _take(tokens, "/"):
        _read_path(tokens, below, inner)
    elif below and _take(tokens, "("):
        _read_list(tokens, below, inner)
        if not _take(tokens, ")"):
            raise refusal(f'lacks the ")" that closes {quoted(name + "(")}')
    else:
        inner[_WHOLE] = {}


def _advice(name: str, known: FieldTree) -> str:
    if name in known.get("items", ()):
        return f'write "items({name})"'
    return suggest(name, list(known))


def _take(tokens: deque[str], wanted: str) -> bool:
    if found := bool(tokens) and tokens[0] == wanted:
        tokens.popleft()
    return found
