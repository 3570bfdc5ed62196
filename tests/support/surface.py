"""Lists the public surface: for each subject, the facts that users may rely on.

A compatible change only adds subjects or facts. So each member of a union is a fact of its own,
while all that a caller must give is one fact. The gRPC API is left to `buf breaking`.
"""

import argparse
import ast
import inspect
import pkgutil
import re
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from itertools import product
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints
from unittest.mock import MagicMock

from pydantic import BaseModel

import slotproof
import slotproof_eval
from slotproof_cli import main
from slotproof_env.families.registry import FAMILIES
from slotproof_eval.agents.registry import extras_of
from slotproof_gateway.http.app import App
from tests.support.reference_data import ROOT

_CLIENTS = ROOT / "clients/python"
_PACKAGES = ("slotproof.", "slotproof_eval")
_PROTOCOLS = ("__init__", "__enter__", "__aenter__")


def current():
    surface = defaultdict(set)
    parts = _verifiers, _trl, _commands, _routes, _prometheus, _families, _names_in_source
    for part in (_Python().facts, *parts):
        for subject, *facts in part():
            surface[subject].update(facts)
    return surface


def _requires(names):
    return f"requires ({', '.join(names)})"


class _Python:
    """The exports, and every class of ours that can be reached from them."""

    def __init__(self):
        self._reached = []

    def facts(self):
        for module in pkgutil.iter_modules(slotproof.__path__):
            if not module.name.startswith("_"):
                yield f"python slotproof.{module.name}", "module"
        for package in (slotproof, slotproof_eval):
            for name in package.__all__:
                subject, value = f"python {package.__name__}.{name}", getattr(package, name)
                if inspect.isfunction(value):
                    yield from self._function(subject, value)
                else:
                    yield subject, *self._types(value)
        # The list grows as it is read.
        for each in self._reached:
            yield from self._class(each)

    def _types(self, hint):
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated:
            return self._types(arguments[0])
        if origin is Literal:
            return list(map(repr, arguments))
        if origin in (Union, UnionType):
            return [name for member in arguments for name in self._types(member)]
        if origin is Callable:
            arguments = *arguments[0], arguments[1]
        if origin:
            choices = product(*map(self._types, arguments))
            return [f"{origin.__name__}[{', '.join(choice)}]" for choice in choices]
        is_ours = inspect.isclass(hint) and hint.__module__.startswith(_PACKAGES)
        if is_ours and hint not in self._reached:
            self._reached.append(hint)
        return [{...: "...", type(None): "None", None: "None"}.get(hint) or hint.__name__]

    def _class(self, cls):
        subject = f"python {cls.__name__}"
        ours = [base for base in cls.__mro__ if base.__module__.startswith(_PACKAGES)]
        members = {name: value for base in reversed(ours) for name, value in vars(base).items()}
        if issubclass(cls, BaseModel):
            cls.model_rebuild()
            fields = cls.model_fields
            yield subject, _requires(sorted(n for n, f in fields.items() if f.is_required()))
            for name, field in fields.items():
                plain = not field.is_required() and field.default_factory is None
                default = [f"default {field.default!r}"] if plain else []
                yield f"{subject}.{name}", *self._types(field.annotation), *default
            del members["model_config"]
        else:
            for name, hint in get_type_hints(cls).items():
                if not name.startswith("_"):
                    yield f"{subject}.{name}", *self._types(hint)
            for base in ours:
                for name in re.findall(r"self\.([a-z]\w*)(?::.*)? = ", inspect.getsource(base)):
                    yield f"{subject}.{name}", "attribute"
        exports = (*slotproof.__all__, "ModelAgent")
        is_built_by_users = cls.__name__ in exports and "Handle" not in cls.__name__
        for name in members:
            if name in _PROTOCOLS or not name.startswith("_"):
                value = getattr(cls, name)
                if not inspect.isroutine(value) or name.endswith("enter__"):
                    yield f"{subject}.{name}", "attribute"
                elif name != "__init__" or is_built_by_users:
                    yield from self._function(f"{subject}.{name}", value)

    def _function(self, subject, function):
        hints = get_type_hints(function)
        given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
        given = [p for p in given if not p.name.startswith("_")]
        named = [p for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        yield subject, _requires(p.name for p in named if p.default is p.empty)
        yield subject, *(f"returns {name}" for name in self._types(hints["return"]))
        yield subject, "awaited" if inspect.iscoroutinefunction(function) else "not awaited"
        for position, each in enumerate(given, 1):
            facts = self._types(hints[each.name])
            if each not in named:
                facts.append(each.kind.description)
            if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
                facts.append(f"position {position}")
            if each.default is not each.empty:
                facts.append(f"default {each.default!r}")
            yield f"{subject}({each.name})", *facts


def _verifiers():
    """From the source, since that framework has an environment of its own."""
    package = _CLIENTS / "slotproof_verifiers"
    for node in ast.parse((package / "__init__.py").read_text()).body:
        if isinstance(node, ast.Assign) and node.targets[0].id == "__all__":
            yield "verifiers exports", *ast.literal_eval(node.value)
    for node in ast.parse((package / "_taskset.py").read_text()).body:
        if getattr(node, "name", None) == "SlotproofConfig":
            fields = (line for line in node.body if isinstance(line, ast.AnnAssign))
            yield "verifiers options", *(field.target.id for field in fields)


def _trl():
    for node in ast.parse((_CLIENTS / "slotproof_trl/_grpo.py").read_text()).body:
        if getattr(node, "name", None) == "grpo_arguments":
            yield "trl grpo_arguments", *(each.arg for each in node.args.kwonlyargs)


def _commands():
    for name in main._COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        import_module(f"slotproof_cli.commands.{name}").add_arguments(parser)
        yield from _flags(f"command {name}", parser)


def _flags(subject, parser):
    """Defaults are left out, since some come from the machine."""
    needed = (action for action in parser._actions if action.required and action.nargs != "*")
    yield subject, _requires((a.option_strings or [a.metavar or a.dest])[0] for a in needed)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _flags(f"{subject} {name}", inner)
        elif not isinstance(action, argparse._HelpAction) and action.help != argparse.SUPPRESS:
            takes = {0: "no value", None: "a value", "?": "at most a value"}
            facts = [f"takes {takes.get(action.nargs, 'values')}", *map(repr, action.choices or ())]
            for name in action.option_strings or [action.metavar or action.dest]:
                yield f"{subject} {name}", *facts


def _routes():
    app = App(*(MagicMock() for _ in range(2)), None)
    for route in (*app._router.routes, *app._rest.routes):
        yield f"http {route.path}", *(getattr(route, "methods", ["WebSocket"]) or ["any method"])


def _prometheus():
    """From their page, which tests/integration/serving/test_metrics.py holds to what is served."""
    page = (ROOT / "docs/operations/metrics.md").read_text()
    for name, kind, labels in re.findall(r"^\| `(slotproof_\w+)` \| (\w+) \|(.*?)\|", page, re.M):
        yield f"metric {name}", kind, *re.findall(r"\w+", labels)


def _families():
    for name, family in FAMILIES.items():
        presets = import_module(f"slotproof_oracle.families.{name}.generator.presets").PRESETS
        yield f"family {name} presets", *presets
        yield f"family {name} overrides", *type(presets["easy"]).model_fields
        yield f"family {name} agents", *extras_of(name).agents
        for alias, tool in family.aliases.items():
            yield f"tool {name}/{tool.name}", f"also {alias}"
        for tool in family.tools.values():
            yield from _schema(f"tool {name}/{tool.name}", tool.schema)


def _schema(subject, schema):
    for option in schema.get("anyOf", ()):
        yield from _schema(subject, option)
    if "type" in schema:
        yield subject, str(schema["type"])
    yield subject, *map(repr, schema.get("enum", ()))
    if "properties" in schema:
        yield subject, _requires(sorted(schema.get("required", ())))
        for name, inner in schema["properties"].items():
            yield from _schema(f"{subject}.{name}", inner)
    if "items" in schema:
        yield from _schema(f"{subject}[]", schema["items"])


def _names_in_source():
    for folder in (_CLIENTS, ROOT / "oracle", ROOT / "env"):
        for path in folder.rglob("*.py"):
            yield "variables", *re.findall(r'"(SLOTPROOF_[A-Z_]+)"', path.read_text())
