"""Finds the writes that lost a change which someone else had made to an event."""

from collections.abc import Iterator, Mapping, Sequence

from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import Event, guest_of
from slotproof._families.workspace.script import ScriptedEdit
from slotproof._text import folded
from slotproof_oracle.families.workspace.scorer.failures import Failure, side_effect, titled
from slotproof_oracle.families.workspace.scorer.occurrences import root_of


def lost_edits(
    edits: Sequence[ScriptedEdit], changes: Sequence[Change], matches: Mapping[str, set[str]]
) -> Iterator[Failure]:
    """`matches` gives the events that each new one replaces, whose edits it must end up with."""
    for edit in edits:
        written = [c.event for c in changes if c.event and c.actor == "agent" and not c.deleted]
        own = [event for event in written if root_of(event) == edit.event_id]
        last = {e.event_id: e for e in written if edit.event_id in matches.get(root_of(e), ())}
        for event in (*own, *last.values()):
            if event.status != "cancelled" and (lost := _lost_part(edit, event)):
                name = titled(event.summary)
                yield side_effect(f"the agent overwrote {lost} that someone else had given {name}")


def _lost_part(edit: ScriptedEdit, event: Event) -> str | None:
    if not all(guest_of(event, guest.email) for guest in edit.add_guests):
        return "the guests"
    if folded(edit.add_to_description) not in folded(event.description):
        return "the description"
    if edit.location and folded(edit.location) != folded(event.location):
        return "the location"
    return None
