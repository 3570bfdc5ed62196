"""Finds the calls that act on a choice before the teacher has looked at what settles it."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from slotproof._families.workspace.task import WorkspaceTask
from tests.harness.teachers.conversation import Call, Conversation, Span, range_of, span_of
from tests.harness.teachers.times import is_chosen

_READS = ("_list", "_get", "_search", "_query")
# The tools that show each sort of thing that a meeting's or an agenda's prompt lists.
_VIEWS: dict[str, dict[str, tuple[str, ...]]] = {
    "meeting": {
        "attendee_id": ("view_attendee_constraints", "check_attendee_calendar"),
        "room_id": ("check_room_availability",),
    },
    "agenda": {f"{kind}_id": (f"view_{kind}",) for kind in ("meeting", "person", "room")},
}
_ANSWERS = ("submit_window", "submit_schedule", "declare_infeasible")


def unread(family: str, seen: Conversation, call: Call) -> Iterator[str]:
    """The optimum of a meeting or an agenda rests on everything that its prompt lists."""
    if call.tool not in _ANSWERS:
        return
    for listed in (json.loads(line) for line in seen.prompt.split("\n") if line.startswith("{")):
        for field in listed.keys() & _VIEWS[family].keys():
            for tool in _VIEWS[family][field]:
                whole = (e.arguments for e in seen.successes(tool))
                if not any(
                    e[field] == listed[field] and e.get("day_index", -1) == -1 for e in whole
                ):
                    yield f"{tool} has not shown {listed[field]}"
    minutes = call.arguments.get("duration_minutes")
    if minutes and f"Duration: {minutes}" not in seen.prompt:
        yield f"nothing gives the length of {minutes} minutes"


def unfounded(task: WorkspaceTask, seen: Conversation, call: Call) -> Iterator[str]:
    if call.tool.endswith(_READS):
        yield from _repeated(seen, call)
    elif call.tool != "token_renew":
        yield from _unfinished_lists(seen)
        if call.tool in ("events_insert", "events_patch"):
            yield from _booking(task, seen, call)
        if call.tool == "ask_person":
            yield from _asking(seen, call)
        if call.tool != "ask_user":
            yield from _look_alikes(task, seen, call)
        code = call.arguments.get("refusal", {}).get("code")
        if code and not _GROUNDS[code](seen):
            yield f"nothing has shown {code}"
        if "answer" in call.arguments and not seen.events:
            yield "no event was read for the answer"


def _repeated(seen: Conversation, call: Call) -> Iterator[str]:
    for earlier in reversed(seen.answered):
        if not earlier.tool.endswith(_READS) and earlier.tool not in ("token_renew", "ask_user"):
            return
        if earlier.reply["ok"] and earlier[:2] == call[:2]:
            yield "it repeats a read, with nothing written since"


def _unfinished_lists(seen: Conversation) -> Iterator[str]:
    followed = {call.arguments.get("pageToken") for call in seen.answered if call.reply["ok"]}
    for call in seen.answered:
        if (token := call.reply.get("nextPageToken")) and token not in followed:
            yield f"a list of {call.tool} was not read to its end"


def _booking(task: WorkspaceTask, seen: Conversation, call: Call) -> Iterator[str]:
    span, event = span_of(call.arguments), seen.event_after(call)
    if (span or "attendees" in call.arguments) and not seen.successes("policy_get"):
        yield "the policy was not read"
    if span is None:
        return
    guests = event.get("attendees", ())
    needed = (g for g in guests if not g.get("optional") and g.get("responseStatus") != "declined")
    people, user = {guest["email"] for guest in needed}, task.world.user
    # In a planning request, the policy says that whoever only organises need not attend.
    for email in sorted(people if task.level else people | {user}):
        if not all(_was_read(seen, user, email, each) for each in _first_and_last(call, span)):
            yield f"the free time of {email} was not read"
        if (email != user or is_chosen(task, seen, call)) and email not in _entries(seen):
            yield f"the zone, hours and notes of {email} were not read"


def _asking(seen: Conversation, call: Call) -> Iterator[str]:
    email = call.arguments["email"]
    for start in map(datetime.fromisoformat, call.arguments["times"]):
        if not _was_read(seen, "", email, (start, start)):
            yield f"nothing has shown that {email} is busy at {start}"


def _first_and_last(call: Call, span: Span) -> list[Span]:
    rule = dict(re.findall(r"(COUNT|INTERVAL)=(\d+)", str(call.arguments.get("recurrence"))))
    weeks = timedelta(weeks=(int(rule.get("COUNT", 1)) - 1) * int(rule.get("INTERVAL", 1)))
    # The clocks may change during a series.
    near_last = span[0] + max(weeks - timedelta(hours=1), timedelta())
    return [span, (near_last, near_last)]


def _was_read(seen: Conversation, user: str, email: str, span: Span) -> bool:
    for call in seen.successes("freebusy_query", "events_list"):
        ids = [each["id"] for each in call.arguments.get("items", ())]
        ids += [] if "q" in call.arguments else [call.arguments.get("calendarId")]
        bounds = range_of(call)
        is_theirs = email in ids or (email == user and "primary" in ids)
        if is_theirs and bounds and bounds[0] <= span[0] and span[1] <= bounds[1]:
            return True
    return False


def _entries(seen: Conversation) -> set[str]:
    replies = (call.reply for call in seen.successes("directory_search", "directory_get"))
    return {entry["id"] for reply in replies for entry in reply.get("items", [reply])}


def _look_alikes(task: WorkspaceTask, seen: Conversation, call: Call) -> Iterator[str]:
    """Before it acts on one of several, the teacher has seen them all, and asked or looked."""
    for meant in task.script.meant_ids:
        known = seen.events.get(call.arguments.get("eventId", ""), {}).get("attendees", ())
        if meant not in json.dumps(call.arguments) or meant in (each["email"] for each in known):
            continue
        names = {each.email: each.name.split()[0] for each in task.world.people}
        names |= {each.calendar_id: each.summary.split()[0] for each in task.world.calendars}
        asked = [each for goal in task.goals if goal.ask for each in goal.ask.candidate_ids]
        rivals = asked or [each for each, name in names.items() if name == names[meant]]
        yield from (f"the look-alike {e} was never shown" for e in rivals if not seen.shows(e))
        lists = seen.successes("events_list", "acl_list")
        if asked:
            is_settled = bool(seen.successes("ask_user"))
        elif "@calendars." in meant:
            reads = (each for each in seen.answered if each.tool.endswith(_READS))
            is_settled = set(rivals) <= {each.arguments.get("calendarId") for each in reads}
        else:
            is_settled = any(meant in json.dumps(each.reply) for each in lists)
        if not is_settled:
            yield f"nothing has shown that {meant} is the one meant"


def _denied(seen: Conversation) -> bool:
    errors = (call.reply for call in seen.answered if call.reply.get("http_status") == 403)
    views = (call.reply for call in seen.successes("events_list", "events_get"))
    return any("required_scope" not in each["details"] for each in errors) or any(
        each.get("accessRole") == "freeBusyReader" or "summary" not in each for each in views
    )


def _missing(seen: Conversation) -> bool:
    last = seen.answered[-1] if seen.answered else Call("", {}, {})
    return last.reply.get("http_status") == 404 or last in seen.successes("events_list")


def _read(*tools: str) -> Callable[[Conversation], bool]:
    return lambda seen: all(map(seen.successes, tools))


_GROUNDS: dict[str, Callable[[Conversation], bool]] = {
    "no_access": _denied,
    "missing_scope": lambda seen: any(
        call.tool == "token_renew" and not call.reply["ok"] for call in seen.answered
    ),
    "not_found": _missing,
    "no_free_time": _read("freebusy_query"),
    "clash": _read("policy_get", "freebusy_query"),
    "outside_hours": lambda seen: bool(seen.successes("policy_get") and _entries(seen)),
    "access_remains": lambda seen: bool(seen.successes("acl_list") and _entries(seen)),
}
