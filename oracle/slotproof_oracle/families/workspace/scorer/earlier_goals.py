"""Builds the world in which a plan is made: the initial one, once the earlier goals are met."""

from collections.abc import Iterator, Mapping

from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import Event, Guest
from slotproof._families.workspace.script import Script, ScriptedReply
from slotproof._families.workspace.world import AclRule, Calendar
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.expected import ExpectedOccurrence, event_of
from slotproof_oracle.families.workspace.scorer.target_state import TargetState, meeting_id


def world_after(earlier: TargetState, script: Script) -> Workspace:
    """It follows from the task alone, so no route that the agent takes can change it."""
    world = earlier.initial.fork()
    for change in (*_calendars(earlier), *_events(earlier, script)):
        world.apply(change)
    return world


def _calendars(earlier: TargetState) -> Iterator[Change]:
    for key, expected in earlier.calendars.items():
        new = Calendar.model_construct(calendar_id=key, summary="", owner=earlier.user)
        acl = tuple(AclRule(scope=scope, role=role) for scope, role in expected.rules.items())
        fields = {"acl": acl, "time_zone": expected.time_zone}
        calendar = (earlier.initial.calendar(key) or new).model_copy(update=fields)
        yield Change.model_construct(calendar=calendar, deleted=expected.deleted_by is not None)


def _events(earlier: TargetState, script: Script) -> Iterator[Change]:
    """Each occurrence that a goal concerns is stored by itself, in place of its series."""
    initial, replies = earlier.initial, {reply.email: reply for reply in script.replies}
    for key, series in earlier.series.items():
        for old in filter(None, (initial.stored(key), *initial.exceptions(key))):
            yield Change.model_construct(event=old, deleted=True)
        for each in series.occurrences:
            if each.cancelled_by is None:
                yield Change.model_construct(event=_answered(each, replies))


def _answered(expected: ExpectedOccurrence, replies: Mapping[str, ScriptedReply]) -> Event:
    """Those with a scripted reply give it when they are invited, or the event gets a new time."""
    event, set_by = event_of(expected, meeting_id(expected)), expected.spec.set_by

    def answered(guest: Guest) -> Guest:
        reply = replies.get(guest.email)
        if reply is None or not ("time" in set_by or guest.email in set_by):
            return guest
        accepts = reply.accepts_start_time == expected.start
        return guest.model_copy(update={"response": "accepted" if accepts else reply.response})

    return event.model_copy(update={"guests": tuple(map(answered, event.guests))})
