"""Chooses the task of a reset that names no source of its own, from a server's mix or task file."""

import secrets
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from slotproof._errors import invalid_field
from slotproof._files.tasks import read_entries, task_line
from slotproof._generation import SPLIT_SIZES, GeneratorSettings
from slotproof._nesting import loads
from slotproof_gateway.openenv.messages import Json, Reset

_FAST = 1


class Choice(NamedTuple):
    reset: Reset
    # If the task was drawn at random, the arguments that open it again.
    drawn: Json | None


class ServedTasks:
    """Without a mix, a reset that says nothing of its task gets a sandbox."""

    sizes: Mapping[str, int] = SPLIT_SIZES

    def __init__(self, mix: GeneratorSettings | None = None) -> None:
        self.mix = mix

    def choose(self, reset: Reset) -> Choice:
        if self.mix and not reset.names_source:
            reset = reset.model_copy(update={"mix": self.mix.mix})
        drawn = reset.random_task()
        if drawn is None:
            return Choice(reset, None)
        # `drawn` holds the mix as plain data, and the reset holds its models.
        return Choice(reset.model_copy(update=drawn | {"mix": reset.mix}), drawn)


class ServedFile(ServedTasks):
    """The file is one split, so that no trainer measures on the tasks that it trains on."""

    def __init__(self, path: str) -> None:
        super().__init__()
        # A parsed workspace takes megabytes.
        self._lines = [
            zlib.compress(task_line(task, settings).encode(), _FAST)
            for task, settings, _ in read_entries(path)
        ]
        self.sizes = {"train": len(self._lines)}

    def choose(self, reset: Reset) -> Choice:
        if reset.names_source:
            return super().choose(reset)
        count, index, drawn = len(self._lines), reset.index, None
        if reset.split == "eval":
            raise invalid_field("split", "this server's task file is the split train; leave it out")
        if index is None and reset.seed is None:
            drawn = {"index": (index := secrets.randbelow(count))}
        elif index is None:
            index = (reset.seed or 0) % count
        elif not 0 <= index < count:
            raise invalid_field(
                "index", f"must be from 0 to {count - 1:,} in this server's task file"
            )
        line = loads(zlib.decompress(self._lines[index]))
        changes = {"task": line, "index": None, "seed": None, "split": None}
        return Choice(reset.model_copy(update=changes), drawn)
