"""Draws small planning tasks that use every rule in awkward ways, and odd end states."""

from datetime import UTC, datetime, timedelta

import slotproof
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import Guest
from slotproof_oracle.families.workspace.scorer.target_state import ChosenSlot
from slotproof_oracle.families.workspace.solver.witness import witness

USER, *COLLEAGUES = PEOPLE = [f"{name}@acme.example" for name in ("una", "ana", "bo", "cy", "dee")]
OUTSIDER, TEAM = "zed@other.example", "design@acme.example"
ROOMS = [f"{name}@rooms.example" for name in ("oak", "elm", "nook")]
_ZONES = ["UTC", "Europe/London", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]
# Clocks change in New York, London and Lord Howe on the Sundays after these.
_SATURDAYS = [datetime(2027, *day, tzinfo=UTC) for day in ((3, 13), (3, 27), (4, 3), (10, 30))]
_MINUTE = timedelta(minutes=1)


class _Draft:
    def __init__(self, rng):
        self.rng, self.step = rng, rng.choice([30, 60, 60, 90])
        self.weeks = 3 if rng.random() < 0.2 else 1
        self.start = rng.choice(_SATURDAYS) - timedelta(weeks=rng.randrange(self.weeks))
        self.start += rng.choice([0, 0, 9 * 60, 7 * 60 + 15]) * _MINUTE
        self.end = self.start + timedelta(hours=rng.choice([20, 37, 48]))
        self.events = []

    def some(self, **fields):
        """Each field, with a chance of one in three."""
        return {name: value for name, value in fields.items() if self.rng.random() < 1 / 3}

    def few(self, population, most):
        return self.rng.sample(population, self.rng.randint(0, min(most, len(population))))

    def time(self, *, odd=True):
        steps = self.rng.randrange((self.end - self.start) // (self.step * _MINUTE))
        seconds = self.rng.choice([0, 0, 0, 0, 1, -1, 600, 900]) if odd else 0
        return self.start + steps * self.step * _MINUTE + timedelta(seconds=seconds)

    def span(self):
        start = self.time() + timedelta(weeks=self.rng.randrange(self.weeks))
        seconds = self.rng.choice([1, 1200, 3600, 3600, 3601, 7200, 18000])
        return {"start_time": start, "end_time": start + timedelta(seconds=seconds)}

    def hours(self):
        shifts = [("06:00", "22:00"), ("20:00", "13:00"), ("00:00", "12:00"), ("12:00", "24:00")]
        return [
            {"start": start, "end": end, **self.some(weekdays=[1, 6])}
            for start, end in self.rng.sample(shifts, 2)
        ]

    def guests(self, population):
        answers = ["accepted", "accepted", "needsAction", "tentative", "declined"]
        return [
            {"email": email, "response": self.rng.choice(answers), **self.some(optional=True)}
            for email in self.few(population, 3)
        ]

    def add(self, **fields):
        self.events.append({"event_id": f"e{len(self.events)}", **fields})
        return self.events[-1]

    def background(self):
        rng = self.rng
        event = self.add(calendar_id=rng.choice(PEOPLE), **self.span())
        event["summary"] = rng.choice(["Lunch", " LUNCH ", "Hold", "Call"])
        event |= self.some(status=rng.choice(["tentative", "tentative", "cancelled"]))
        event |= self.some(visibility="private")
        event |= self.some(recurrence=["RRULE:FREQ=DAILY;COUNT=9"]) | {"time_zone": "Europe/London"}
        if rng.random() < 0.3:
            event["event_type"] = rng.choice(["focusTime", "focusTime", "outOfOffice"])
            return
        guests = self.guests([*PEOPLE, *ROOMS])
        event["guests"] = [guest | self.some(removed=True) for guest in guests]
        event |= self.some(transparency="transparent")
        if rng.random() < 0.05:
            day = event.pop("start_time").date()
            event |= {"end_time": None, "start_date": day, "end_date": day + timedelta(days=1)}

    def limits(self):
        return self.some(
            earliest_start_time=self.start + 150 * _MINUTE,
            latest_end_time=self.end - 200 * _MINUTE,
        ) | {"preferred_date": self.time().date()}

    def rooms(self):
        rooms = self.few(ROOMS, 3) if self.weeks == 1 else []
        return {"room_ids": rooms, **self.some(room_features=["screen"])} if rooms else {}

    def new(self, number):
        rng, free = self.rng, self.rng.sample(COLLEAGUES, 4)
        lengths = [self.step, 2 * self.step] + [25, 100] * (self.weeks == 1)
        meeting = {"summary": f"New {number}", "duration_minutes": rng.choice(lengths)}
        meeting |= self.some(calendar_id="shared", optional_attendees=free[1:2])
        meeting["attendees"] = self.few([free[0], USER, OUTSIDER], 2)
        if rng.random() < 0.4:
            meeting["pools"] = [{"person_ids": free[2:], "count": rng.choice([1, 1, 2])}]
        elif rng.random() < 0.3:
            meeting["attendees"].append(TEAM)
        return meeting | self.limits() | self.rooms()

    def existing(self):
        start = self.time(odd=self.rng.random() < 0.2)
        held = [{"email": room, "response": "accepted"} for room in self.few(ROOMS, 1)]
        event = self.add(
            calendar_id=self.rng.choice([USER, "shared", COLLEAGUES[0]]),
            summary=self.rng.choice(["Lunch", f"Old {len(self.events)}"]),
            start_time=start,
            end_time=start + self.rng.choice([30, 60, 75]) * _MINUTE,
            time_zone="UTC",
            guests=self.guests([*PEOPLE, OUTSIDER]) + held,
            **self.some(recurrence=["RRULE:FREQ=DAILY;COUNT=3"], status="tentative"),
        )
        occurrence = {"occurrence": start} if "recurrence" in event else {}
        return {"event_id": event["event_id"], **occurrence}

    def costs(self):
        names = ["early_per_hour", "late_per_hour", "back_to_back", "per_day", "move"]
        names += ["room_change", "focus_time_per_hour", "tentative_per_hour"]
        names += ["missed_per_hour"] * (self.weeks > 1)
        costs = {name: self.rng.choice([0, 1, 3, 100]) for name in self.rng.sample(names, 6)}
        preferred = self.rng.choice([("10:00", "16:00"), ("22:00", "03:00")])
        costs["preferred_hours"] = dict(zip(("start", "end"), preferred, strict=True))
        return costs | self.some(titled=[{"summary": "lunch", "per_hour": self.rng.randrange(3)}])

    def goal(self):
        rng, form = self.rng, self.rng.random() if self.weeks == 1 else 1
        search = {"start_time": self.start, "end_time": self.end, "step_minutes": self.step}
        search |= self.some(working_hours=self.hours())
        measure = {"earliest": True} if rng.random() < 0.15 else {"costs": self.costs()}
        if form < 0.1:
            names = ("summary", "duration_minutes", "attendees", "room_ids", "preferred_date")
            new = {name: value for name, value in self.new(0).items() if name in names}
            return {"book_best": search | measure | new}
        if form < 0.2:
            day = {"date": self.start.date(), "meetings": [self.existing(), self.existing()]}
            return {"clear_day": search | day | {"costs": self.costs(), "room_ids": ROOMS[:2]}}
        book = [self.new(n) for n in range(rng.randint(1, 2))]
        count = rng.randint(0, 2) if self.weeks == 1 else 0
        move = [self.existing() | self.limits() | self.rooms() for _ in range(count)]
        plan = search | measure | {"book": book, "move": move}
        if names := [each["summary"] for each in book[1:]] + [each["event_id"] for each in move]:
            gap = {"first_meeting_id": rng.choice(names), "second_meeting_id": "New 0"}
            plan |= self.some(gaps=[gap | self.some(minutes=90, ordered=True)])
        known = PEOPLE + [OUTSIDER] * any(OUTSIDER in each["attendees"] for each in book)
        plan["people"] = [
            {"email": email, **self.some(meeting_hours=self.hours(), max_meetings_per_day=1)}
            for email in self.few(known, 3)
        ]
        plan["closures"] = [{"email": e, **self.span()} for e in self.few(known + ROOMS, 4)]
        plan |= self.some(user_attends=False, ignore_optional_guests=True)
        if self.weeks > 1:
            plan["repeat"] = {"weeks": self.weeks, **self.some(time_zone=rng.choice(_ZONES))}
        return {"plan": plan}

    def errand(self, title):
        """A goal to stand before or after the plan."""
        if self.rng.random() < 0.5:
            event = {"summary": title, "attendees": self.few(COLLEAGUES, 2), **self.span()}
            return {"create_event": event | self.some(private=True, room_ids=ROOMS[:1])}
        change = {"event_id": self.existing()["event_id"]}
        if self.rng.random() < 0.3:
            return {"cancel_event": change}
        return {"change_event": change | {"start_time": self.time(), **self.some(summary="Hold")}}

    def negotiation(self, costs):
        """Stretches that lie over part of one long event, and over a second within it."""
        costs |= {"easy_per_hour": 1, "painful_per_hour": 4}
        email, start = COLLEAGUES[0], self.time()
        edges = [start + minutes * _MINUTE for minutes in (0, 60, 100, 180, 240, 300)]
        self.add(calendar_id=email, start_time=edges[0], end_time=edges[5])
        self.add(calendar_id=email, start_time=edges[1], end_time=edges[3])
        stretches = [
            {"start_time": edges[n], "end_time": edges[n + 1], "difficulty": how, "reply": "Well."}
            for n in range(4)
            for how in self.rng.sample(["easy", "painful", "impossible"], 1)
        ]
        colleagues = [{"email": email, "stretches": stretches}]
        return {"budget": 9, "budget_per_person": 9, "colleagues": colleagues}

    def person(self, email):
        role = self.rng.choice(["none", "freeBusyReader", "reader", "reader", "writer"])
        acl = [{"scope": "domain:acme.example", "role": role}]
        if email == COLLEAGUES[0]:
            acl.append({"scope": f"user:{USER}", "role": "writer"})
        fields = self.some(time_zone=self.rng.choice(_ZONES), working_hours=self.hours())
        return {"email": email, "name": email[:3], "acl": acl, **fields}


def odd_task(rng):
    """Its fields are valid, but it may have no valid plan."""
    draft = _Draft(rng)
    for _ in range(rng.randint(4, 14)):
        draft.background()
    goal = draft.goal()
    goals = [draft.errand("Lunch") for _ in range(rng.choice([0, 0, 1, 2]))] + [goal]
    goals += [draft.errand("Later") for _ in range(rng.choice([0, 0, 0, 1]))]
    reply = {"email": rng.choice(COLLEAGUES), "response": rng.choice(["declined", "tentative"])}
    booked = {"event_id": "late", "calendar_id": COLLEAGUES[0], **draft.span()}
    booking = {"after_reading": COLLEAGUES[0], "event": booked}
    script = draft.some(replies=[reply], bookings=[booking])
    (plan,) = goal.values()
    if "costs" in plan and draft.weeks == 1 and rng.random() < 0.2:
        script["negotiation"] = draft.negotiation(plan["costs"])
    rooms = [
        {"email": email, "name": email[:3], "capacity": seats, "features": features}
        for email, seats, features in zip(
            ROOMS, (None, 4, 2), (["screen"], [], ["screen"]), strict=True
        )
    ]
    world = {
        "now": "2027-01-04T08:00:00Z",
        "user": USER,
        "time_zone": rng.choice(_ZONES),
        "people": [*map(draft.person, PEOPLE)],
        "teams": [{"email": TEAM, "name": "Design", "members": COLLEAGUES[:2]}],
        "rooms": rooms,
        "default_role": rng.choice(["freeBusyReader", "reader"]),
        "calendars": [{"calendar_id": "shared", "summary": "Shared", "owner": USER}],
        "events": draft.events,
    }
    return slotproof.WorkspaceTask.model_validate(
        {"task_id": "odd", "request": "Plan it.", "world": world, "goals": goals, "script": script}
    )


def odd_end_state(scorer, slots, rng):
    """An episode that is a few choices from `slots`, and in some cases has one event spoilt."""
    agenda, slots = scorer.optimisation.agenda, dict(slots)
    step = timedelta(minutes=agenda.step_minutes)
    rooms = [room.email for room in scorer.task.world.rooms]
    for meeting in agenda.meetings:
        if meeting.meeting_id in slots and rng.random() > 1.5 / len(agenda.meetings):
            continue
        start, room, chosen = slots.get(meeting.meeting_id) or (None, None, None)
        if start is None or rng.random() < 0.7:
            count = (agenda.end_time - agenda.start_time) // step
            anywhere = agenda.start_time + rng.randint(-1, count) * step
            near = (start or anywhere) + rng.choice([-2, -1, 1, 2]) * step
            beside = rng.choice([anywhere, *(each.start for each in slots.values())])
            stays = meeting.current.start_time if meeting.current else anywhere
            far = anywhere + rng.choice([timedelta(seconds=1), _MINUTE, timedelta(days=9_000)])
            start = rng.choice([anywhere, anywhere, near, near, near, beside, stays, far])
        if meeting.room_ids and (room is None or rng.random() < 0.4):
            room = rng.choice([*meeting.room_ids, *meeting.room_ids, rng.choice(rooms)])
        if chosen is None or rng.random() < 0.4:
            chosen = tuple(
                email
                for pool in meeting.pools
                for email in rng.sample(
                    pool.person_ids, rng.choice([*[pool.count] * 6, 0, len(pool.person_ids)])
                )
            )
        slots[meeting.meeting_id] = ChosenSlot(start, room, chosen)
    episode = witness(scorer, slots)
    written = [change.event for change in episode.changes if change.event]
    if written and rng.random() < 0.3:
        spoilt = _spoilt(rng.choice(written), scorer.task.world, rng)
        more = tuple(Change.model_construct(call=2, event=event) for event in spoilt)
        return episode.model_copy(update={"changes": (*episode.changes, *more)})
    return episode


def _spoilt(event, world, rng):
    def but(**fields):
        return event.model_copy(update=fields)

    invited = {guest.email for guest in event.guests}
    others = [each.email for each in (*world.people, *world.rooms) if each.email not in invited]
    guests = rng.sample(event.guests, len(event.guests))
    changes = [{"response": "declined"}, {"response": "tentative"}, {"optional": True}]
    edited = [guest.model_copy(update=rng.choice(changes)) for guest in guests[:1]]
    other = rng.choice(world.events or [event])
    options = [
        [but(status="cancelled")],
        [but(status="cancelled"), but(event_id="again")],
        [but(event_id="twin")],
        [but(summary=f" {(event.summary or '').upper()} ")],
        [but(transparency="transparent")],
        [but(guests=tuple(guests[1:]))],
        [but(guests=(*edited, *guests[1:]))],
        [but(guests=(*guests, *(Guest(email=each) for each in rng.sample(others, 1)[:1])))]
        if others
        else [],
        [other.model_copy(update={"status": "cancelled"})],
    ]
    if event.start_time and not event.recurrence:
        day = event.start_time.date()
        whole = {"start_date": day, "end_date": day + timedelta(days=1)}
        options += [[but(end_time=event.end_time + _MINUTE)], [but(end_time=event.start_time)]]
        options += [[but(start_time=None, end_time=None, **whole)]]
    return rng.choice(options)
