"""Prints text, tables and progress bars. It escapes all text, so a task cannot drive a terminal."""

import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from slotproof._text import printable


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def wrapped(text: str, width: int, lead: str = "", indent: int = 0) -> list[str]:
    """The first row starts with `lead`, and the others `indent` columns further in than its end."""
    rest = " " * (len(lead) + indent)
    return textwrap.wrap(
        printable(text), width, initial_indent=lead, subsequent_indent=rest, break_on_hyphens=False
    )


def table(rows: Sequence[Sequence[str]], align: str) -> None:
    for line in table_lines(rows, align):
        print(line)


def table_lines(rows: Sequence[Sequence[str]], align: str) -> Iterator[str]:
    """`align` has a `<` or `>` for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (f"{cell:{a}{w}}" for cell, a, w in zip(row, align, widths, strict=True))
        yield "  ".join(padded).rstrip()


@contextmanager
def progress(
    label: str, total: int | None, *, prints: bool = False
) -> Iterator[Callable[[], None]]:
    """Shows a bar on standard error, if that is a terminal. Call the result after each item.

    A command that `prints` as it goes gets no bar when its output would break into it.
    """
    if not sys.stderr.isatty() or (prints and sys.stdout.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        job = bar.add_task(label, total=total)
        yield lambda: bar.advance(job)
