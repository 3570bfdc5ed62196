"""What an agent may do in a workspace, and what an event may hold whoever writes it."""

from datetime import date, timedelta

from pydantic_core import to_json

from slotproof import ToolCall
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._wire.tasks import encode_task
from tests.e2e.limits.episodes import replayed
from tests.e2e.limits.table import bound, case, refusal
from tests.e2e.limits.tasks import accept, fill
from tests.support.office import BO, ME, MORNING, at, event, office

_DAY = at("2027-01-04T10:00", "2027-01-04T11:00", "UTC")
_WEEK = {"timeMin": "2027-01-04T00:00:00Z", "timeMax": "2027-01-11T00:00:00Z"}
_GOAL = {"request": "Cancel it.", "goals": [{"cancel_event": {"event_id": "wanted"}}]}


def _insertion(**fields):
    return ToolCall(tool="events_insert", arguments={"calendarId": ME, **MORNING, **fields})


def _listing(**fields):
    return ToolCall(tool="events_list", arguments={"calendarId": ME, **fields})


def _office_with(**world):
    task = office().model_dump()
    for name, more in world.items():
        task["world"][name] = [*task["world"].get(name, ()), *more]
    return WorkspaceTask.model_validate(task)


def _served(services, calls, most, events=()):
    """The replies before the limit. The episode can still finish, earns 0, and replays alike."""
    task = office(
        [event("wanted", start="2027-06-01T09:00", end="2027-06-01T10:00"), *events], **_GOAL
    )
    episode_id, agent = services.open(task)
    replies = agent.turn(calls[:1]) + agent.turn(calls[1:])
    served = [reply for reply in replies if reply["ok"]]
    for reply in replies[len(served) :] or [{}]:
        assert reply.get("error_type") == "budget_exhausted"
        assert f"at most {most:,} " in reply["message"]
    assert agent.call("finish")["ok"]
    assert replayed(services, task, episode_id).reward == 0
    return served


@case("Bytes written to a workspace")
def _(services, most):
    arguments = to_json(_insertion(description="😀" * 2_000).arguments).decode()
    served = _served(services, [ToolCall(tool="events_insert", arguments=arguments)] * 520, most)
    assert 0.95 * most < 8_000 * len(served) < most


@case("Bytes read from a workspace")
def _(services, most):
    events = [event(f"e{n}", description=" " * 8_000) for n in range(20)]
    served = _served(services, [_listing()] * 220, most, events)
    assert 0.9 * most < 20 * 8_000 * len(served) < most


@case("Units of work")
def _(services, most):
    """An event costs 40 units to split into words, and 1,000 to seek every word of the search."""
    events = [event(f"e{n}", description="x" * 8_000) for n in range(20)]
    served = _served(services, [_listing(q="? " * 500)] * 1_000, most, events)
    assert 0.98 * most < 20 * 1_040 * len(served) <= most


@case("Steps of recurrence in an episode")
def _(services, most):
    # The last is served because its cost is known only afterwards.
    served = _served(services, [_insertion(recurrence=["RRULE:FREQ=MONTHLY"], **_DAY)] * 300, most)
    assert len(served) == most // 7_331 + 1


@case("New series")
def _(services, most):
    calls = [_insertion(recurrence=["RRULE:FREQ=DAILY;COUNT=2"], **_DAY)] * 2 * most
    assert len(_served(services, calls, most)) == most


@case("New calendars")
def _(services, most):
    calls = [ToolCall(tool="calendars_insert", arguments={"summary": "More"})] * 2 * most
    assert len(_served(services, calls, most)) == most


@bound("Rooms that an agent invites to an event")
def _(services, count):
    rooms = [{"email": f"r{n}@acme.example", "name": "Room"} for n in range(count)]
    call = _insertion(attendees=[{"email": room["email"]} for room in rooms])
    return services.call(_office_with(rooms=rooms), call.tool, call.arguments)


@bound("Candidates in a question")
def _(services, count):
    return services.call(office(), "ask_user", {"candidateIds": list(map(str, range(count)))})


@bound("Times in a question to a colleague")
def _(services, count):
    colleagues = [{"email": BO, "stretches": []}]
    negotiation = {"budget": 1, "budget_per_person": 1, "colleagues": colleagues}
    task = office(script={"negotiation": negotiation})
    return services.call(task, "ask_person", {"email": BO, "times": [_WEEK["timeMin"]] * count})


@bound("Ids in an answer")
def _(services, count):
    return services.call(office(), "finish", {"answer": {"ids": list(map(str, range(count)))}})


@bound("Named answers")
def _(services, count):
    named = [{"name": f"n{n}", "number": n} for n in range(count)]
    return services.call(office(), "finish", {"answer": {"named": named}})


def _inserted(services, **fields):
    call = _insertion(supportsAttachments=True, **fields)
    return services.call(office(), call.tool, call.arguments)


@bound("Attachments of an event")
def _(services, count):
    return _inserted(services, attachments=[{"fileUrl": f"https://f/{n}"} for n in range(count)])


@bound("Private or shared properties of an event")
def _(services, count):
    shared = {str(n): "" for n in range(count)}
    return _inserted(services, extendedProperties={"shared": shared})


@bound("Characters in one of an event's extras, as JSON", far=0)
def _(services, size):
    shared = {f"{n:03}": "" for n in range(200)}
    each, rest = divmod(size - len(to_json(shared)), len(shared))
    shared = {key: "x" * (each + (n < rest)) for n, key in enumerate(shared)}
    return _inserted(services, extendedProperties={"shared": shared})


@bound("Days in a free/busy query", far=500)
def _(services, days):
    query = _WEEK | {"timeMax": f"{date(2027, 1, 4) + timedelta(days)}T00:00:00Z"}
    return services.call(office(), "freebusy_query", query | {"items": [{"id": ME}]})


@bound("Items in a free/busy query", far=4)
def _(services, count):
    return services.call(office(), "freebusy_query", _WEEK | {"items": [{"id": "a"}] * count})


def _free_busy(services, count, asked):
    people = [{"email": f"p{n}@acme.example", "name": "P"} for n in range(count)]
    members = [person["email"] for person in people]
    teams = [{"email": f"t{n}@acme.example", "name": "T", "members": members[n:]} for n in (0, 1)]
    agent = services.open(_office_with(people=people, teams=teams))[1]
    return agent.call("freebusy_query", items=[{"id": f"{n}@acme.example"} for n in asked], **_WEEK)


@case("Calendars that a free/busy query answers for")
def _(services, most):
    *answered, last = _free_busy(services, most + 1, ["t0"])["calendars"].values()
    assert answered == [{"busy": []}] * most
    assert last["errors"][0]["reason"] == "tooManyCalendarsRequested"


@case("Members of a team in a free/busy query")
def _(services, most):
    larger, smaller = _free_busy(services, most + 1, ["t0", "t1"])["groups"].values()
    assert (larger["errors"][0]["reason"], len(smaller["calendars"])) == ("groupTooBig", most)


@case("Characters in fields")
def _(services, most):
    calls = [_listing(fields="items".ljust(size)) for size in (most, most + 1)]
    assert [reply["ok"] for reply in services.open(office())[1].turn(calls)] == [True, False]


@case("Bytes in a page of a list")
def _(services, most):
    events = [event(f"e{n}", description="x" * 8_000) for n in range(50)]
    (page,) = services.open(office(events))[1].turn([_listing()])
    sizes = [len(to_json(item)) for item in page["items"]]
    assert sum(sizes[:-1]) <= most < sum(sizes)
    assert page["nextPageToken"]


def event_bound(name, arguments, change, far=4):
    """An agent's call, and the same in a task: both are accepted or both refused."""

    @bound(name, far=far)
    def _(services, size):
        call, task = (
            _insertion(**arguments(size)),
            encode_task(office([event("e", time_zone="UTC")])),
        )
        change(task.workspace.world.events[0], size)
        said = services.call(office(), call.tool, call.arguments)
        assert bool(refusal(accept, services, task)) == bool(said)
        return said


_POPUP, _ONCE = {"method": "popup", "minutes": 1}, "RDATE:20270301T100000Z"


def _remind(event, count):
    event.default_reminders = False
    for _ in range(count):
        event.reminders.add(**_POPUP)


event_bound(
    "Guests of an event",
    lambda count: {"attendees": [{"email": f"{n}@else.example"} for n in range(count)]},
    lambda event, count: fill(event.guests, count, "email", "{}@else.example"),
)
event_bound(
    "Days that an event lasts",
    lambda days: at("2027-01-12T09:00", f"{date(2027, 1, 12) + timedelta(days)}T09:00"),
    lambda event, days: setattr(
        event.end_time, "seconds", event.start_time.seconds + days * 86_400
    ),
)
event_bound(
    "Characters in a title",
    lambda size: {"summary": "x" * size},
    lambda event, size: setattr(event, "summary", "x" * size),
)
event_bound(
    "Characters in a description",
    lambda size: {"description": "x" * size},
    lambda event, size: setattr(event, "description", "x" * size),
)
event_bound(
    "Reminders of an event", lambda count: {"reminders": {"overrides": [_POPUP] * count}}, _remind
)
event_bound(
    "Lines of recurrence",
    lambda count: {"recurrence": [_ONCE] * count, **_DAY},
    lambda event, count: event.recurrence.extend([_ONCE] * count),
)


@case("Sharing rules of a calendar")
def _(services, most):
    grants = [
        {
            "calendarId": ME,
            "role": "reader",
            "scope": {"type": "user", "value": f"{n}@else.example"},
        }
        for n in range(2 * most)
    ]
    calls = [ToolCall(tool="acl_insert", arguments=grant) for grant in grants]
    # A primary calendar starts with rules for its owner and its domain.
    assert len(_served(services, calls, most)) == most - 2
    task = encode_task(office())
    fill(acl := task.workspace.world.calendars[1].acl, most, "scope", "user:{}@else.example")
    accept(services, task)
    fill(acl, most + 1, "scope", "user:{}@else.example")
    assert f"at most {most} " in refusal(accept, services, task)


def _starts(services, rule):
    agent = services.open(office([event("e", time_zone="UTC", recurrence=[rule])]))[1]
    page = {"nextPageToken": None}
    while "nextPageToken" in page:
        (page,) = agent.turn([_listing(singleEvents=True, pageToken=page["nextPageToken"])])
        yield from (date.fromisoformat(each["start"]["dateTime"][:10]) for each in page["items"])


@case("Occurrences of a series")
def _(services, most):
    for count in (most, most + 1, 2**31 - 1):
        assert len(list(_starts(services, f"RRULE:FREQ=DAILY;COUNT={count}"))) == most


@case("Steps of recurrence in a series")
def _(services, most):
    """A daily rule takes 10 steps for each day that it tries."""
    first, *_, last = _starts(services, "RRULE:FREQ=DAILY;BYMONTHDAY=12")
    assert most // 10 - 31 <= (last - first).days < most // 10


def _negotiating(services, stretches=0, colleagues=1, budget=1):
    people = [{"email": f"p{n}@acme.example", "name": f"P{n}"} for n in range(colleagues)]
    task = encode_task(_office_with(people=people))
    negotiation = task.workspace.script.negotiation
    negotiation.budget, negotiation.budget_per_person = budget, 1
    for person in people:
        colleague = negotiation.colleagues.add(email=person["email"])
    for n in range(stretches):
        times = {"start_time": {"seconds": 10**9 + n}, "end_time": {"seconds": 10**9 + n + 1}}
        colleague.stretches.add(difficulty="easy", reply="Yes.", **times)
    accept(services, task)


@bound("Colleagues in a negotiation")
def _(services, count):
    _negotiating(services, colleagues=count)


@bound("Stretches of a colleague")
def _(services, count):
    _negotiating(services, stretches=count)


@bound("Questions in a negotiation's budget")
def _(services, count):
    _negotiating(services, budget=count)
