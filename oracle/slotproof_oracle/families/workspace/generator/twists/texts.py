"""Reads the words of invitations and others' edits. The splits share none."""

import tomllib
from functools import cache
from importlib.resources import files

from slotproof_oracle.core.generation.keyed_rng import KeyedRng


@cache
def texts(split: str) -> dict[str, list[str]]:
    return tomllib.loads((files(__package__) / "templates" / f"{split}.toml").read_text("utf-8"))


def say(split: str, rng: KeyedRng, key: str, **parts: object) -> str:
    return rng.choice(key, texts(split)[key]).format(**parts)
