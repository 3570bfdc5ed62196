"""Draws the week in which a request can search for the best times. Every world has one."""

from datetime import date

from slotproof._families.workspace.events import Response
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.week import instant_at
from slotproof_oracle.families.workspace.generator.background import add_errand
from slotproof_oracle.families.workspace.generator.organisation import Colleague, city
from slotproof_oracle.families.workspace.generator.world import (
    DAY,
    WEEK,
    WorldBuilder,
    guest_list,
    monday_of,
    span_of,
)

_WEEKS_AHEAD = (2, 2, 3, 4, 5, 6, 7)
_DAYS_AWAY = 3
_BUSY_PROBABILITY = 0.6


class BusyWeek:
    """It has a day that is packed with the user's meetings, and two colleagues who are away."""

    def __init__(self, world: WorldBuilder, rng: KeyedRng) -> None:
        self._world, self._rng, org = world, rng, world.org
        monday = monday_of(org.today) + rng.choice("week", _WEEKS_AHEAD) * WEEK
        self.days = [monday + n * DAY for n in range(5)]
        self.span = world.at(monday, 0), world.at(monday + 5 * DAY, 0)
        self.rooms = [room for room in org.rooms if room.building == city(org.zone)]
        self.packed_day = rng.choice("packed", self.days)
        world.reserve([(world.at(self.packed_day, 0), world.at(self.packed_day + DAY, 0))])
        self._guests = [*org.hosts, *org.deputies]
        # The ids of the meetings that the user organises on the packed day.
        self.meetings = self._pack(rng.fork("packed"))
        self.away = {
            person: self._add_absence(person, rng.fork("away", n))
            for n, person in enumerate(rng.shuffled("away", org.close)[:2])
        }

    def fill(self) -> None:
        """Adds other business, once the user's own meetings have their times."""
        world, rng = self._world, self._rng
        for n, day in enumerate(self.days):
            for person in (world.user, *world.org.subjects, *self._guests):
                own = rng.fork("busy", person.email, n)
                if day not in self.away.get(person, ()) and own.chance("any", _BUSY_PROBABILITY):
                    add_errand(world, person, day, own)
            for room in self.rooms if day != self.packed_day else ():
                own = rng.fork("booked", room.email, n)
                start = world.at(day, 60 * own.integer("hour", (9, 15)))
                span = span_of(start, own.choice("minutes", (60, 90, 120)))
                world.add_event(room.email, "Reserved", span)

    def _pack(self, rng: KeyedRng) -> list[str]:
        """It also adds two events that must stay when the day is cleared."""
        world, user, day = self._world, self._world.user, self.packed_day
        count = rng.integer("meetings", world.config.meetings_to_move_range)
        large = [room.email for room in self.rooms if (room.capacity or 0) > 3]
        hours, meetings = rng.shuffled("hours", range(9, 17)), []
        for number, hour in enumerate(sorted(hours[:count])):
            own = rng.fork("meeting", number)
            guests = own.shuffled("guests", self._guests)[: own.integer("size", (1, 3))]
            responses: dict[str, Response] = {each.email: "accepted" for each in (user, *guests)}
            if own.chance("room", 0.5):
                responses[own.choice("which", large)] = "accepted"
            span = span_of(world.at(day, 60 * hour), own.choice("minutes", (30, 45, 60, 60)))
            title, listed = world.take_title(series=False), guest_list(responses.items())
            meetings.append(world.add_event(user.email, title, span, guests=listed).event_id)

        errand = rng.choice("errand", world.words.errands)
        world.add_event(user.email, errand, span_of(world.at(day, 60 * hours[-1]), 60))
        host, other = self._guests[:2]
        invited = guest_list((each.email, "accepted") for each in (host, other, user))
        span = span_of(world.at(day, 60 * hours[-2]), 30)
        world.add_event(host.email, world.take_title(series=False), span, guests=invited)
        return meetings

    def _add_absence(self, person: Colleague, rng: KeyedRng) -> list[date]:
        first = rng.integer("first", (0, len(self.days) - _DAYS_AWAY))
        days = self.days[first : first + _DAYS_AWAY]
        span = instant_at(days[0], 0, person.zone), instant_at(days[-1] + DAY, 0, person.zone)
        fields = {"time_zone": person.zone, "event_type": "outOfOffice"}
        self._world.add_event(person.email, "Out of office", span, **fields)
        return days
