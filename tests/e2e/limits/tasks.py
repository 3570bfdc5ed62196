"""The size of a task. These are sent as messages, so that it is the service that refuses them."""

from slotproof._wire.tasks import encode_task
from slotproof.v1 import oracle_service_pb2 as pb
from tests.e2e.limits.table import bound, case, refusal
from tests.support import agendas, meetings
from tests.support.office import ANA, event, office

_DAY = 86_400
_WINDOW = meetings.window_json("10:00")


def accept(services, task, **proposal):
    """A check reads the whole task, and proves nothing."""
    family = task.WhichOneof("family")
    request = pb.CheckProposalRequest(task={"task": task})
    getattr(request.proposal, family).SetInParent()
    request.MergeFrom(
        pb.CheckProposalRequest(proposal={family: _WINDOW if family == "meeting" else proposal})
    )
    services.ask_oracle("CheckProposal", request)


def fill(entries, count, field=None, pattern="x{}"):
    """With copies of the last entry, each with its own id in `field`."""
    for number in range(len(entries), count):
        entries.append(entries[-1]) if entries else entries.add()
        if field:
            setattr(entries[-1], field, pattern.format(number))


def _meeting():
    people = meetings.person(1, busy_blocks=[[0, 1]]), meetings.person(2, weight=0.0)
    return encode_task(meetings.task(*people))


def _agenda():
    hours, busy = [agendas.hours("09:00", "17:00")], [agendas.busy("09:00", "09:30")]
    people = [agendas.person("ana", working_hours=hours, busy=busy), agendas.person("bo")]
    held = agendas.meeting("a", "ana"), agendas.meeting("b", "ana")
    more = {"rooms": [{"room_id": "r"}], "gaps": [agendas.gap("a", "b")]}
    return encode_task(agendas.agenda(*held, people=people, **more))


def _workspace(*goals):
    script = {"replies": [{"email": ANA}]}
    goals = goals or [{"subscribe": {"calendar_id": ANA}}]
    return encode_task(office([event("e")], script, request="Do it.", goals=goals))


def task_bound(name, build, change, **how):
    @bound(name, **how)
    def _(services, size):
        task = build()
        change(getattr(task, task.WhichOneof("family")), size)
        accept(services, task)


def _lasting(span, days):
    span.end_time.seconds = span.start_time.seconds + days * _DAY


def _with_pools(task, count):
    for number in range(count):
        task.people.add(person_id=f"x{number}")
        task.meetings[0].pools.add(person_ids=[f"x{number}"])


def _with_features(task, count):
    features = [f"x{number}" for number in range(count)]
    task.rooms[0].features.extend(features)
    task.meetings[0].room_ids.append("r")
    task.meetings[0].room_features.extend(features)


def _world_lists(task, count):
    fill(task.world.teams, count, "email", "t{}@acme.example")
    fill(task.world.rooms, count, "email", "r{}@acme.example")
    fill(task.world.calendars, count, "calendar_id")


_SLOW = {"at": False, "far": None}
_SEARCH = {"start_time": "2027-01-13T00:00:00Z", "end_time": "2027-01-20T00:00:00Z"}
_BOOK = {"book_best": {"summary": "Sync", "duration_minutes": 30, **_SEARCH}}
_CLEAR = {"clear_day": {"date": "2027-01-12", "meetings": [{"event_id": "e"}], **_SEARCH}}
_PLAN = {
    "plan": {
        "book": [{"summary": title, "duration_minutes": 30} for title in "AB"],
        "gaps": [{"first_meeting_id": "A", "second_meeting_id": "B"}],
        **_SEARCH,
    }
}


def _moving(task, count):
    fill(task.world.events, count, "event_id")
    fill(task.goals[0].clear_day.meetings, count, "event_id")


for _name, _build, _change, _how in [
    (
        "Characters in an id or a name",
        _meeting,
        lambda t, n: setattr(t.rooms[0], "room_id", "x" * n),
        {"far": 100_000},
    ),
    ("Ranges of working hours", _agenda, lambda t, n: fill(t.people[0].working_hours, n), {}),
    ("Attendees", _meeting, lambda t, n: fill(t.attendees, n, "attendee_id"), {}),
    ("Rooms in a meeting task", _meeting, lambda t, n: fill(t.rooms, n, "room_id"), {}),
    ("Days in a meeting task", _meeting, lambda t, n: setattr(t, "num_days", n), {"far": 10**6}),
    ("Blocks in a meeting task", _meeting, lambda t, n: fill(t.attendees[0].busy_blocks, n), _SLOW),
    ("People in an agenda", _agenda, lambda t, n: fill(t.people, n, "person_id"), {}),
    ("Rooms in an agenda", _agenda, lambda t, n: fill(t.rooms, n, "room_id"), {}),
    ("Meetings", _agenda, lambda t, n: fill(t.meetings, n, "meeting_id"), {}),
    ("Gaps", _agenda, lambda t, n: fill(t.gaps, n), {"far": 2}),
    ("Pools of a meeting", _agenda, _with_pools, {}),
    ("Features that a room has or a meeting needs", _agenda, _with_features, {}),
    ("Days in an agenda", _agenda, _lasting, {"far": 100}),
    ("Busy ranges in an agenda", _agenda, lambda t, n: fill(t.people[0].busy, n), _SLOW),
    (
        "People in a world",
        _workspace,
        lambda t, n: fill(t.world.people, n, "email", "p{}@acme.example"),
        {"far": 2},
    ),
    ("Teams, rooms or shared calendars in a world", _workspace, _world_lists, {"far": 2}),
    ("Events in a world", _workspace, lambda t, n: fill(t.world.events, n, "event_id"), _SLOW),
    (
        "Characters in a request or its follow-up",
        _workspace,
        lambda t, n: setattr(t, "request", "x" * n),
        {},
    ),
    ("Goals", _workspace, lambda t, n: fill(t.goals, n), {}),
    ("Steps of each kind in a script", _workspace, lambda t, n: fill(t.script.replies, n), {}),
    (
        "Days that a plan searches",
        lambda: _workspace(_BOOK),
        lambda t, n: _lasting(t.goals[0].book_best, n),
        {"far": 1_000},
    ),
    ("Meetings in a plan", lambda: _workspace(_CLEAR), _moving, {}),
    (
        "Gaps, closures or people's rules in a plan",
        lambda: _workspace(_PLAN),
        lambda t, n: fill(t.goals[0].plan.gaps, n),
        {},
    ),
    (
        "Weeks that a plan repeats",
        lambda: _workspace(_PLAN),
        lambda t, n: setattr(t.goals[0].plan.repeat, "weeks", n),
        {},
    ),
]:
    task_bound(_name, _build, _change, **_how)


@bound("Entries in all the lists of a task or proposal", at=False, far=2)
def _(services, count):
    task = _agenda()
    person, empty = task.agenda.people[1], type(task.agenda.people[1])(busy=[{}])
    person.MergeFromString(empty.SerializeToString() * count)
    accept(services, task)


@case("Starts, times the sum of meetings, invitations and room choices")
def _(services, most):
    task = _agenda()
    agenda, minutes = task.agenda, most // 200
    fill(agenda.meetings, 100, "meeting_id")
    agenda.step_minutes, agenda.end_time.seconds = 1, agenda.start_time.seconds + 60 * minutes
    accept(services, task)
    agenda.end_time.seconds += 60
    assert f"is above {most:,};" in refusal(accept, services, task)


@bound("Entries in a schedule")
def _(services, count):
    accept(
        services,
        _agenda(),
        schedule=[{"meeting_id": "a", "start_time": {"seconds": 10**9}}] * count,
    )


@case("Tied windows listed in a meeting's solution")
def _(services, most):
    rooms = [meetings.room(number) for number in range(100)]
    year = meetings.task(num_days=366, search_start_hour=0, search_end_hour=24, rooms=rooms)
    solution = services.client.solve(year)
    assert len(solution.best_proposals) == most
    assert solution.best_proposal_count == 366 * 46 * 100
