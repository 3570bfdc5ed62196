"""Bounds the text that it takes to read and to answer an agenda.

The bounds depend only on what the agent can see, so a limit made from them gives nothing away.
"""

import heapq
import json

from slotproof._errors import invalid_field
from slotproof._families.agenda.task import AgendaMeeting, AgendaRoom, AgendaTask, Person
from slotproof_env.core.limits import (
    MAX_ANSWER_CHARACTERS,
    MAX_ARGUMENT_CHARACTERS,
    MAX_CALL_BYTES,
    MAX_REPLY_BYTES,
)

# An entry of a schedule without its ids, with a UTC offset, and the field that pools add to it.
_ENTRY, _CHOSEN = 100, 25
# What an indent of 4 and empty fields add to an entry, and an indent to each person in it.
_INDENTS_OF_ENTRY, _INDENT_OF_ID = 150, 20
# The bytes of each part of a view, without its ids and names.
_VIEW, _LOCAL_DAY, _RANGE, _INVITATION, _GAP = 700, 140, 75, 25, 90
_CURRENT_PLACE, _POOL, _FEATURES, _DAILY_LIMIT = 170, 50, 20, 30
_CALL = 50


def argument_limit(task: AgendaTask) -> int:
    """The length of the longest schedule, indented."""
    ids = _Lengths()
    people = sum(each.optional for meeting in task.meetings for each in meeting.attendees)
    people += sum(pool.count for meeting in task.meetings for pool in meeting.pools)
    indents = _INDENTS_OF_ENTRY * len(task.meetings) + _INDENT_OF_ID * people
    longest = _CALL + indents + sum(_entry(meeting, ids) for meeting in task.meetings)
    return min(max(longest, MAX_ARGUMENT_CHARACTERS), MAX_ANSWER_CHARACTERS)


def require_playable(task: AgendaTask) -> None:
    """An agent must be able to view everything once, and then to send any schedule."""
    ids = _Lengths()
    answer = _CALL + sum(_entry(meeting, ids) for meeting in task.meetings)
    named = [
        *((each.person_id, each.display_name) for each in task.people),
        *((each.room_id, each.display_name) for each in task.rooms),
        *((each.meeting_id, each.display_name) for each in task.meetings),
    ]
    calls = sum(_CALL + ids[id_] for id_, _ in named)
    replies = sum(_VIEW + ids[id_] + ids[name or ""] for id_, name in named)
    replies += sum(person_bytes(task, person) for person in task.people)
    replies += sum(_DAILY_LIMIT for each in task.people if each.max_meetings_per_day is not None)
    replies += sum(room_bytes(room) + _feature_bytes(room.features, ids) for room in task.rooms)
    replies += sum(_meeting_bytes(meeting, ids) for meeting in task.meetings)
    # Both of its meetings show a gap.
    replies += 2 * sum(_GAP + ids[g.first_meeting_id] + ids[g.second_meeting_id] for g in task.gaps)
    for what, size, most, fewer in (
        ("characters in a schedule", answer, MAX_ANSWER_CHARACTERS, "optional attendees or pools"),
        ("bytes of calls to be read", calls, MAX_CALL_BYTES, "people"),
        ("bytes of replies to be read", replies, MAX_REPLY_BYTES, "days, people or invitations"),
    ):
        if size > most:
            problem = f"can take {size:,} {what}, and an episode allows {most:,}"
            raise invalid_field("task", f"{problem}; use shorter ids, or fewer {fewer}")


def person_bytes(task: AgendaTask, person: Person) -> int:
    """The size of the lists in a person's view."""
    # The bounds may cut a local day at either end, and a night shift may begin the day before.
    days = (task.end_time - task.start_time).days + 3
    shifts = sum(len(hours.weekdays) or 7 for hours in person.working_hours) * (days // 7 + 1)
    ranges = shifts + len(person.busy)
    return days * _LOCAL_DAY + ranges * _RANGE


def room_bytes(room: AgendaRoom) -> int:
    return len(room.busy) * _RANGE


class _Lengths(dict[str, int]):
    """The length of each id in a list, escaped to ASCII as many JSON writers do."""

    def __missing__(self, text: str) -> int:
        self[text] = length = len(json.dumps(text)) + len(", ")
        return length


def _entry(meeting: AgendaMeeting, ids: _Lengths) -> int:
    room = max((ids[room_id] for room_id in meeting.room_ids), default=0)
    absent = sum(ids[each.person_id] for each in meeting.attendees if each.optional)
    chosen = _CHOSEN * bool(meeting.pools)
    for pool in meeting.pools:
        chosen += sum(heapq.nlargest(pool.count, (ids[each] for each in pool.person_ids)))
    return _ENTRY + ids[meeting.meeting_id] + room + absent + chosen


def _meeting_bytes(meeting: AgendaMeeting, ids: _Lengths) -> int:
    invited = [each.person_id for each in meeting.attendees]
    invited += (person_id for pool in meeting.pools for person_id in pool.person_ids)
    size = sum(_INVITATION + ids[each] for each in invited) + _POOL * len(meeting.pools)
    size += sum(ids[room_id] for room_id in meeting.room_ids)
    if meeting.current:
        size += _CURRENT_PLACE + ids[meeting.current.room_id or ""]
    return size + _feature_bytes(meeting.room_features, ids)


def _feature_bytes(features: tuple[str, ...], ids: _Lengths) -> int:
    return _FEATURES * bool(features) + sum(ids[feature] for feature in features)
