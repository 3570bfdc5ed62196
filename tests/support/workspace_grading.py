"""Builds a small organisation, and grades a list of calls played in it.

It is Monday 4 January 2027, and the user is Una, in UTC.
"""

import asyncio
import copy
import json

import slotproof
from slotproof._wire.fields import to_data
from slotproof._wire.tasks import decode_proposal, encode_proposal
from slotproof_env.core.arguments import parse_arguments
from slotproof_env.core.tools import ToolError
from slotproof_env.families.workspace import state
from slotproof_env.families.workspace.tools import TOOLS
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer

UNA, ANA, BO, CY, DEE, DAN = (f"{n}@acme.example" for n in ("una", "ana", "bo", "cy", "dee", "dan"))
OAK, ELM, NOOK = (f"{name}@rooms.example" for name in ("oak", "elm", "nook"))
DESIGN = "design@acme.example"
SECRET = "Interview at Globex"


def at(day, clock, month=1, year=2027):
    return f"{year}-{month:02}-{day:02}T{clock}:00Z"


def stored(event_id, day, start, end, *guests, calendar_id=UNA, **fields):
    return {
        "event_id": event_id,
        "calendar_id": calendar_id,
        "summary": event_id.capitalize(),
        "start_time": at(day, start),
        "end_time": at(day, end),
        "guests": [g if isinstance(g, dict) else accepted(g) for g in guests],
        **fields,
    }


def accepted(email):
    return {"email": email, "response": "accepted"}


def rule(scope, role):
    return {"scope": scope, "role": role}


_WEEKLY = {"time_zone": "UTC", "recurrence": ["RRULE:FREQ=WEEKLY;COUNT=3"]}
_HOURS = [{"weekdays": [1, 2, 3, 4, 5], "start": "09:00", "end": "17:00"}]
WORLD = {
    "now": at(4, "08:00"),
    "user": UNA,
    "people": [
        *({"email": e, "name": e[:-13], "working_hours": _HOURS} for e in (UNA, ANA, BO, CY, DAN)),
        {"email": DEE, "name": "dee", "acl": [rule("domain:acme.example", "none")]},
    ],
    "teams": [{"email": DESIGN, "name": "Design", "members": [ANA, BO]}],
    "rooms": [
        {"email": OAK, "name": "Oak", "capacity": 6},
        {"email": ELM, "name": "Elm", "capacity": 6},
        {"email": NOOK, "name": "Nook", "capacity": 2},
    ],
    "calendars": [
        {
            "calendar_id": "launch",
            "summary": "Launch",
            "description": "Dates of the launch",
            "owner": UNA,
            "acl": [rule(f"user:{CY}", "writer")],
        },
        {"calendar_id": "launch-old", "summary": "Launch (old)", "owner": UNA},
        {
            "calendar_id": "board",
            "summary": "Board",
            "owner": ANA,
            "acl": [rule(f"user:{UNA}", "reader")],
        },
        {
            "calendar_id": "social",
            "summary": "Social",
            "owner": BO,
            "acl": [rule(f"user:{UNA}", "reader")],
            "listed": False,
        },
    ],
    "events": [
        stored("review", 5, "10:00", "11:00", ANA, BO, OAK, description="Bring the figures"),
        stored("gym", 5, "17:00", "18:00"),
        stored("errand", 7, "17:00", "18:00", summary=SECRET, visibility="private"),
        stored("audit", 8, "16:00", "17:00", calendar_id="board"),
        stored("party", 8, "17:00", "18:00", UNA, BO, calendar_id=ANA),
        stored(
            "sync",
            4,
            "09:00",
            "09:30",
            ANA,
            {"email": BO, "response": "declined", "optional": True, "comment": "Away"},
            **_WEEKLY,
        ),
        stored("chat", 6, "09:00", "09:30", CY, time_zone="UTC", recurrence=["RRULE:FREQ=WEEKLY"]),
    ],
}


def task(*goals, events=(), script=None, token=None, **fields):
    world = copy.deepcopy(WORLD) | {"token": token or {}}
    world["events"] += events
    return slotproof.WorkspaceTask.model_validate(
        {"task_id": "office", "request": "Do it.", "world": world, "goals": goals}
        | {"script": script or {}}
        | fields
    )


def times(start, end, zone=None):
    extra = {"timeZone": zone} if zone else {}
    return {"start": {"dateTime": start, **extra}, "end": {"dateTime": end, **extra}}


def guests(*emails):
    """Each keeps whatever reply they have given."""
    return [
        e if isinstance(e, dict) else {"email": e, "responseStatus": "accepted"} for e in emails
    ]


def insert(summary, start, end, *emails, calendar="primary", zone=None, **fields):
    body = {"summary": summary, **times(start, end, zone), "attendees": guests(*emails)}
    return "events_insert", {"calendarId": calendar, **body, **fields}


def patch(event_id, calendar="primary", **fields):
    return "events_patch", {"calendarId": calendar, "eventId": event_id, **fields}


def delete(event_id, calendar="primary"):
    return "events_delete", {"calendarId": calendar, "eventId": event_id}


def grant(calendar, kind, value, role):
    scope = {"type": kind, "value": value} if value else {"type": kind}
    return "acl_insert", {"calendarId": calendar, "scope": scope, "role": role}


def ungrant(calendar, rule_id):
    return "acl_delete", {"calendarId": calendar, "ruleId": rule_id}


def ask(*ids):
    return "ask_user", {"candidateIds": list(ids)}


def finish(**ending):
    return "finish", ending


def play(client, played, *calls, settings=None):
    """Every call must be taken. "@calendar" stands for the id of the last calendar made."""
    opened = client.create_episode(played, settings=settings)
    agent, made = client.join(opened.token), ""
    for tool, arguments in calls:
        reply = agent.call(tool, **json.loads(json.dumps(arguments).replace("@calendar", made)))
        assert reply["ok"], reply
        made = reply["id"] if tool == "calendars_insert" else made
    if not agent.done:
        agent.call("finish")
    return client.get_episode(opened.episode_id)


class InProcessEpisode:
    """An episode with no server. Each turn starts from the stored journals."""

    def __init__(self, played):
        self.task, self.task_index, self.journals = played, state.TaskIndex(played), []
        self.call_number, self.verdict = 0, None

    def call(self, tool, arguments):
        return self.turn((tool, arguments))[0]

    def turn(self, *calls):
        self.state = state.restore(self.task_index, self.journals).next_turn()
        replies = [self._run(*call) for call in calls]
        self.journals.append(self.state.journal())
        return replies

    def _run(self, tool, arguments):
        self.call_number += 1
        parsed = parse_arguments(TOOLS[tool], json.dumps(arguments))
        try:
            reply = {"ok": True, **asyncio.run(TOOLS[tool].run(self, parsed))}
        except ToolError as error:
            reply = {"ok": False, **error.reply(tool, detailed=True)}
        return reply

    async def submit(self, proposal):
        self.verdict = WorkspaceScorer(self.task).verdict(
            decode_proposal(encode_proposal(proposal))
        )


def refused(call):
    return *call, False


def judged(played, *calls):
    """The kinds of violation. Each call must be taken, unless it is marked as `refused`.

    Each is a turn, and so is a list of them.
    """
    episode, made = InProcessEpisode(played), ""
    for call in calls:
        if isinstance(call, list):
            assert all(reply["ok"] for reply in episode.turn(*call))
            continue
        tool, arguments, *is_refused = call
        reply = episode.call(tool, json.loads(json.dumps(arguments).replace("@calendar", made)))
        assert reply["ok"] != bool(is_refused), reply
        made = reply["id"] if tool == "calendars_insert" and reply["ok"] else made
    if episode.verdict is None:
        episode.call(*finish())
    return {each["kind"] for each in to_data(episode.verdict)["violations"]}


def faults(episode):
    """The kinds of an episode's violations, once its reward is seen to agree with them."""
    assert episode.reward == (0 if episode.violations else 1), episode
    return {violation.kind for violation in episode.violations}


def told(episode):
    return " ".join(violation.message for violation in episode.violations)
