"""Draws time-outs, empty pages and others' edits, from what the steps say and not how they end."""

from collections.abc import Sequence

from slotproof._families.workspace.events import Guest
from slotproof._families.workspace.script import EmptyPage, ScriptedEdit, Timeout
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.draft import Draft
from slotproof_oracle.families.workspace.generator.errands import OPTIMISING
from slotproof_oracle.families.workspace.generator.presets import WorkspaceConfig
from slotproof_oracle.families.workspace.generator.step import Step
from slotproof_oracle.families.workspace.generator.twists.texts import say

_INSERTING = ("create", "create_series", "best_time")
# Only an insert makes a duplicate when it is repeated, so it times out more often.
_INSERT_PROBABILITY = 0.6


def draw_timeouts(
    config: WorkspaceConfig, steps: Sequence[Step], rng: KeyedRng
) -> tuple[Timeout, ...]:
    writes = sum(step.action != "answer" for step in steps)
    if not (writes and rng.chance("times out", config.timeout_probability)):
        return ()
    inserts, tool = sum(step.action in _INSERTING for step in steps), None
    if inserts and rng.chance("insert", _INSERT_PROBABILITY):
        writes, tool = inserts, "events_insert"
    after, takes_effect = rng.integer("after", (0, writes - 1)), rng.chance("effect", 0.5)
    return (Timeout(tool=tool, after_writes=after, takes_effect=takes_effect),)


def draw_empty_pages(
    config: WorkspaceConfig, steps: Sequence[Step], rng: KeyedRng
) -> tuple[EmptyPage, ...]:
    """It goes by a count alone, since a calendar's id would mark that calendar."""
    if not rng.chance("empty", config.empty_page_probability):
        return ()
    if lists := sum(bool(step.event) or step.action == "clear_day" for step in steps):
        return (EmptyPage(after_calls=rng.integer("after", (0, lists - 1))),)
    return (EmptyPage(tool="directory_search"),)


def draw_edits(draft: Draft, rng: KeyedRng) -> tuple[ScriptedEdit, ...]:
    """Someone edits every event with the title of a step's, so that the edit marks none of them."""
    scene, split = draft.scene, draft.scene.split
    options = [
        (move.action, each.title)
        for move, each in zip(draft.outline.moves, draft.drawn, strict=True)
        if move.action in ("add_guest", "reschedule") and move.event != "one_to_one"
    ]
    if not (options and rng.chance("edited", scene.builder.config.stale_etag_probability)):
        return ()
    # Adding a guest replaces the whole list, so that is where a stale read does most harm.
    action, title = rng.choice("step", [e for e in options if e[0] == "add_guest"] or options)
    groups = (group for _, group in scene.groups if not group.gaps)
    events = [m.event for group in groups for m in group.members if m.event.summary == title]
    change: dict[str, object]
    if action == "add_guest" and draft.outline.moves[-1].action not in OPTIMISING:
        # The guest has no calendar here, so no other step's time comes to clash.
        guest = Guest(email=f"contact@{say(split, rng, 'domain')}", response="accepted")
        change = {"add_guests": (guest,)}
    elif rng.chance("location", 0.5):
        change = {"location": say(split, rng, "location")}
    else:
        change = {"add_to_description": say(split, rng, "note")}
    ids = sorted(event.event_id for event in events)
    return tuple(ScriptedEdit.model_validate({"event_id": each} | change) for each in ids)
