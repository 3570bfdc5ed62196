"""A task as rows of text that fit a terminal."""

import textwrap
from collections.abc import AsyncIterator

from slotproof._client.asynchronous import AsyncClient
from slotproof._models.families import Task
from slotproof._show.exhibit import Exhibit
from slotproof._show.families import PAGES
from slotproof._show.picture import picture
from slotproof._text import printable


async def page(
    client: AsyncClient, task: Task, place: str, show_oracle: bool, width: int
) -> AsyncIterator[list[str]]:
    """The rows, a part at a time. A task that has a scene gets its picture."""
    if task.family not in PAGES:
        async for rows in picture(await Exhibit.open(client, task, place, show_oracle), width):
            yield rows
        return
    solution = await client.solve(task) if show_oracle else None
    lines = PAGES[task.family](task, solution, place)
    yield [row for line in lines for row in _wrapped(line, width)]


def _wrapped(line: str, width: int) -> list[str]:
    indent = " " * (len(line) - len(line.lstrip(" ")) + 2)
    rows = textwrap.wrap(printable(line), width, subsequent_indent=indent, break_on_hyphens=False)
    return rows or [""]
