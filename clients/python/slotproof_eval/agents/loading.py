"""Imports the function that `--agent module:function` names, and finds its files."""

import ast
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from slotproof._errors import invalid_field
from slotproof._text import quoted
from slotproof_eval.agents.function import describe, is_library


def _parse_reference(reference: str) -> tuple[str, str, str]:
    """Returns the folder to import from, the module and the function."""
    module_name, _, name = reference.rpartition(":")
    folder = os.getcwd()
    if module_name.endswith(".py"):
        folder, file_name = os.path.split(os.path.abspath(module_name))
        module_name = file_name.removesuffix(".py")
    return folder, module_name, name


def load_function(reference: str, field: str = "agent") -> Callable[[Any], Any]:
    """Returns the function in `module:function` or `path/file.py:function`."""
    folder, module_name, name = _parse_reference(reference)
    # Last, so that a file such as random.py beside the agent cannot replace a module that we need.
    sys.path.append(folder)
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        problem = f"cannot import {quoted(module_name)}: {describe(error)}"
        raise invalid_field(field, problem) from None
    file, path = getattr(module, "__file__", None), reference.rpartition(":")[0]
    is_file = path.endswith(".py") and os.path.isfile(path)
    if is_file and not (file and os.path.exists(file) and os.path.samefile(file, path)):
        problem = f"another module is already called {quoted(module_name)}; rename {quoted(path)}"
        raise invalid_field(field, problem)
    function = getattr(module, name, None)
    if not callable(function):
        where = quoted(file or module_name, 200)
        raise invalid_field(field, f"{where} has no function {quoted(name)}; check the name")
    return function  # type: ignore[no-any-return]


def reference_to(function: Callable[..., Any]) -> str | None:
    """Returns the name by which `source_files` finds a function, if it is at the top of a file."""
    module, name = inspect.getmodule(function), getattr(function, "__qualname__", "")
    if not module or getattr(module, name, None) is not function:
        return None
    if not os.path.isfile(file := getattr(module, "__file__", None) or ""):
        return None
    return f"{file if module.__name__ == '__main__' else module.__name__}:{name}"


def source_files(reference: str) -> dict[str, Path]:
    """Returns the files of a loaded agent and of the user's code that it imports, by module.

    Imports are read from the source, since one inside a function has not run yet.
    """
    folder, module_name, _ = _parse_reference(reference)
    package = module_name.partition(".")[0]
    roots = [Path(folder)]
    if file := getattr(sys.modules.get(module_name), "__file__", None):
        roots.insert(0, Path(file).parents[module_name.count(".") + file.endswith("__init__.py")])
    found: dict[str, Path] = {}
    pending = [module_name]
    while pending:
        if not (name := pending.pop()) or name in found:
            continue
        pending.append(parent := name.rpartition(".")[0])
        stem = name.replace(".", "/")
        candidates = (root / (stem + end) for root in roots for end in ("/__init__.py", ".py"))
        path = next(filter(Path.is_file, candidates), None)
        if path and (name.partition(".")[0] == package or not is_library(str(path))):
            found[name] = path
            pending.extend(_imports(path, name if path.stem == "__init__" else parent))
    return found


def data_files(sources: Iterable[Path]) -> set[Path]:
    """Returns the files that the code names, from its own folder or the current one.

    A name may be split in two, as in `folder / "prompts" / "system.txt"`. Hidden files are left
    out, since they hold keys, which a resumed run may change.
    """
    found = set()
    for source in sources:
        texts = (node.value for node in _nodes(source) if isinstance(node, ast.Constant))
        names = {text for text in texts if isinstance(text, str)}
        bases = {os.path.join(base, name) for base in (source.parent, Path.cwd()) for name in names}
        folders = filter(os.path.isdir, bases)
        paths = {*bases, *(os.path.join(folder, name) for folder in folders for name in names)}
        found |= {Path(path).resolve() for path in paths if os.path.isfile(path)}
    # A file of /proc has no size, and changes by itself.
    readable = (path for path in found if os.access(path, os.R_OK) and path.stat().st_size)
    return {path for path in readable if not path.name.startswith(".")}


def _nodes(path: Path) -> Iterator[ast.AST]:
    # A file that does not parse cannot use any other.
    with suppress(SyntaxError, ValueError):
        yield from ast.walk(ast.parse(path.read_bytes()))


def _imports(path: Path, package: str) -> Iterator[str]:
    """Yields every name that the file imports and that could be a module."""
    for node in _nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else None
            for alias in node.names:
                yield ".".join(filter(None, (base, node.module, alias.name)))
