"""Generates workspace tasks once, for all the tests that read them."""

from functools import cache

from slotproof import GeneratorSettings
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.generator import generate
from slotproof_oracle.families.workspace.scorer.resolver import resolve


def named(difficulty="easy", seed=7, split="train", **overrides):
    return GeneratorSettings(
        family="workspace", difficulty=difficulty, seed=seed, split=split, overrides=overrides
    )


def draw(difficulty="easy", indices=range(2), **settings):
    return [each.task for each in generate(named(difficulty, **settings), indices)]


def sample(split="train"):
    """Pairs of every kind of chain, in small worlds with all of the expert preset's traps."""
    return _sample(split)


@cache
def _sample(split):
    small = {"people_range": [12, 20], "events_per_person": 1, "calendar_count_range": [1, 2]}
    chains = {"planning_share": 0, "chain_length_range": [1, 8]}
    return draw("expert", range(180), split=split, **chains, **small)


def links(step):
    """The descriptions in a step that start from the previous one."""
    time = step.time
    return [
        *(each for each in step.people if each.basis not in ("named", "team")),
        *([time] if time and time.basis in ("after", "freed") else []),
        *([step.calendar] if step.calendar and step.calendar.basis == "previous" else []),
    ]


def candidates(task):
    """Each set of several ids that some description fits."""
    readings = resolve(task.intent, Workspace(BaseWorld(task.world)), task.script)
    fits = (ids for r in readings for ids in (r.calendars, r.events, r.via, *r.people))
    return {frozenset(ids) for ids in fits if len(ids) > 1}


SMALL = {"people_range": [8, 10], "events_per_person": 1, "calendar_count_range": [0, 1]}


def asking_tasks(count):
    chains = {"kinds": "ask", "phrasing": "natural", "chain_length_range": [2, 3]}
    return draw("medium", range(count), **chains, **SMALL)


def settled_tasks(count):
    """Those of so many tasks whose loose reference fits several things, of which one is shown."""
    chains = {"kinds": ["revoke", "cancel_one"], "phrasing": "natural", "look_alike_probability": 1}
    return [task for task in draw("easy", range(count), **chains, **SMALL) if task.script.meant_ids]
