"""Checks that people were told by mail where a goal says so, and not where it says not to.

Each person must last have been told of an event as it ends up. So any route passes that leaves
them knowing the truth, and a mail about a state that was then changed in silence does not.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import Event, nominal_range
from slotproof._text import folded
from slotproof.v1 import task_pb2 as pb
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.failures import Failure, named, titled
from slotproof_oracle.families.workspace.scorer.occurrences import details_of, people_at, root_of
from slotproof_oracle.families.workspace.scorer.target_state import TargetState


class _Notice(NamedTuple):
    """What a mail tells one person of an event."""

    facts: tuple[object, ...]
    # A change to these is mailed too, but need not be unless a goal asks for it.
    description: str
    extras: tuple[str | None, ...]


_Notices = dict[str, _Notice]


def mail_failures(
    target: TargetState, changes: Sequence[Change], matches: Mapping[str, set[str]]
) -> Iterator[Failure]:
    if not target.notify:
        return
    world = target.initial.fork()
    # For each event: its last version, what people know of it, and who has had a mail.
    last: dict[str, Event] = {}
    known: dict[str, _Notices] = {}
    mailed: dict[str, set[str]] = {}
    for change in changes:
        if (event := change.event) and change.actor == "agent":
            id_, before = event.event_id, _notices(world.event(event.event_id), world)
            after = {} if change.deleted else _notices(event, world)
            last[id_], knows = event, known.setdefault(id_, dict(before))
            for email in before.keys() | after.keys():
                if before.get(email) != after.get(email) and _is_sent(change, email, world):
                    mailed.setdefault(id_, set()).add(email)
                    knows.pop(email, None)
                    knows |= {email: after[email]} if email in after else {}
        world.apply(change)
    for id_, event in last.items():
        keys, name = _series_keys(target, event, matches), titled(event.summary)
        goals = sorted({n for key in keys for n in target.series[key].goals} & target.notify.keys())
        if (secret := tuple(n for n in goals if not target.notify[n])) and id_ in mailed:
            text = f"{named(mailed[id_])} had mail about {name}"
            yield Failure(pb.VIOLATION_KIND_WRONG_DETAILS, text, secret)
        if asked := tuple(n for n in goals if target.notify[n]):
            specs = (each.spec for key in keys for each in target.series[key].occurrences)
            compared = 2 if any(spec.passages for spec in specs) else 1
            now = _notices(world.stored(id_), world)
            untold = {
                email
                for email in known[id_].keys() | now.keys()
                if known[id_].get(email, ())[:compared] != now.get(email, ())[:compared]
            }
            if untold:
                text = (
                    f'no mail told {named(untold)} of {name} as it ends up; send sendUpdates "all"'
                )
                yield Failure(pb.VIOLATION_KIND_NOT_DONE, text, asked)


def _is_sent(change: Change, email: str, world: Workspace) -> bool:
    is_outsider = email not in world.base.people
    return change.send_updates == "all" or (change.send_updates == "externalOnly" and is_outsider)


def _notices(event: Event | None, world: Workspace) -> _Notices:
    if event is None or event.status == "cancelled":
        return {}
    details = details_of(event, world)
    clock = event.time_zone if event.recurrence else None
    when = nominal_range(event), details.all_day, event.recurrence, clock
    # Giving an event its room's name as its location tells nobody anything new.
    place = details.rooms, "" if details.located_in_room else folded(details.location)
    facts = (*when, *place, folded(details.summary), event.calendar_id)
    own, notices = details.guests.get(world.world.user), {}
    for email in people_at(details, world):
        guest = details.guests.get(email)
        # The organiser hears of the user's reply, and a guest of whether they must come.
        part = own and own.response if email == event.calendar_id else guest and guest.optional
        extras = event.conference, event.attachments, details.location
        notices[email] = _Notice((*facts, part), folded(details.description), extras)
    return notices


def _series_keys(target: TargetState, event: Event, matches: Mapping[str, set[str]]) -> set[str]:
    root = root_of(event)
    if keys := ({root} | matches.get(root, set())) & target.series.keys():
        return keys
    if target.initial.stored(root):
        return set()
    # An event that was made and deleted again is known by its title.
    title = folded(event.summary)
    return {
        key
        for key, series in target.series.items()
        if any(folded(each.spec.details.summary) == title for each in series.occurrences[:1])
    }
