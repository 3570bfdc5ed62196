"""Names a step's people, calendar, event and time, in the explicit or the natural phrasing.

The two phrasings differ only here. What a step takes from the one before is worded alike in both,
so that the steps depend on each other in both.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime

from slotproof._families.workspace.intent import DayDescription, PersonDescription
from slotproof._zones import zone_named
from slotproof_common.workspace.days import days_meant
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import phrases
from slotproof_oracle.families.workspace.generator.grammar.speaker import Phrase
from slotproof_oracle.families.workspace.generator.organisation import city
from slotproof_oracle.families.workspace.generator.step import Mention, Step
from slotproof_oracle.families.workspace.generator.world import DAY, WorldBuilder

_POSSESSIVE_DAYS = ("tomorrow", "near_day", "near_week")


@dataclass(frozen=True)
class Style:
    """How one user writes, throughout a request and its follow-up."""

    register: str
    clock: str
    abbreviates: bool


@dataclass(frozen=True)
class Namer:
    world: WorldBuilder
    explicit: bool
    style: Style
    step: Step
    previous: Step | None
    rng: KeyedRng

    def lead(self) -> Phrase | None:
        """A first sentence that points to a person, which reads better than a clause."""
        basis = self.step.people[0].words.basis if self.step.people else None
        if basis == "their_manager":
            assert self.previous is not None
            return Phrase("find_their_manager", earlier=Phrase(f"person_of_{self.previous.action}"))
        if basis == "decliner":
            return Phrase("find_decliner", earlier=self._previous_event())
        return None

    def people(self) -> Phrase | None:
        if not self.step.people:
            return None
        *others, found = (self.person(each, listed=True) for each in self.step.people)
        for n, head in enumerate(reversed(others)):
            found = Phrase("more" if n else "two", head=head, tail=found)
        return found

    def person(self, mention: Mention[PersonDescription], *, listed: bool = False) -> Phrase:
        words = mention.words
        if words.basis not in ("named", "team"):
            return Phrase(words.basis)
        if self.explicit and mention.loose:
            return Phrase("given_name", name=words.name)
        if words.basis == "team":
            return Phrase("group_id" if self.explicit else "team", id=mention.id, team=words.name)
        if self.explicit or not words.team:
            return Phrase("named", name=mention.id if self.explicit else words.name)
        # In "Ana and Bo from Sales", Ana might seem to be in Sales too.
        rule = "listed_in_team" if listed and self.step.people[1:] else "in_team"
        return Phrase(rule, name=words.name, team=words.team)

    def calendar(self) -> Phrase:
        mention = self.step.calendar
        if mention is None:
            return Phrase("calendar_id", id="primary") if self.explicit else Phrase("own_calendar")
        words = mention.words
        if words.basis == "previous" and self.previous:
            is_new = self.previous.action == "create_calendar"
            return Phrase("new_calendar" if is_new else "same_calendar")
        if self.explicit and mention.id.startswith("$"):
            return Phrase("new_calendar_title", label=words.name)
        if self.explicit and mention.loose:
            return Phrase("calendar_word", label=words.name)
        if self.explicit:
            return Phrase("calendar_id", id=mention.id)
        if words.person and self.step.via:
            rule = "calendar_of" if words.person.team else "persons_calendar"
            return Phrase(rule, person=self.person(self.step.via))
        return Phrase("named_calendar", label=words.name)

    def event(self) -> Phrase:
        step, mention = self.step, self.step.event
        assert mention is not None
        title, day = mention.words.title, mention.words.day
        if day is None or step.details.get("question") == "count":
            if self.explicit:
                return Phrase("series_id", id=mention.id)
            return Phrase("counted_series" if day else "whole_series", subject=title)
        if self.explicit and not mention.loose:
            assert step.event_start is not None
            rule = "occurrence_id" if step.in_series else "event_id"
            return Phrase(rule, id=mention.id, instant=self._instant(step.event_start))
        when = self.day(day)
        if mention.words.person and step.via:
            return Phrase("one_to_one", person=self.person(step.via), day=when)
        if self.explicit:
            return Phrase("event_title", subject=title, day=when)
        rule = "titled_near" if when.rule in _POSSESSIVE_DAYS else "titled"
        return Phrase(rule, subject=title, day=when)

    def day(self, words: DayDescription) -> Phrase:
        if not self.explicit:
            return phrases.day(words, self.world.org.today, short=self.style.abbreviates)
        first, *later = self._days(words)
        return self._between(first, later[-1]) if later else Phrase("iso_day", date=str(first))

    def window(self, first: DayDescription, last: DayDescription) -> Phrase:
        if self.explicit:
            return self._between(self._days(first)[0], self._days(last)[0])
        return Phrase("window", first=self.day(first), last=self.day(last))

    def start(self) -> Phrase:
        words, start = self.step.time, self.step.start
        assert words is not None
        assert start is not None
        if words.basis == "freed":
            return Phrase("freed", earlier=self._previous_event())
        if words.basis == "after":
            earlier = self._previous_event(timed=True)
            if not words.minutes:
                return Phrase("right_after", earlier=earlier)
            return Phrase("pause_after", length=phrases.length(words.minutes), earlier=earlier)
        if self.explicit:
            return Phrase("instant", instant=self._instant(start, words.time_zone))
        assert words.day is not None
        assert words.clock is not None
        place = city(words.time_zone) if words.time_zone else None
        clock, day = self.clock(words.clock), self.day(words.day)
        return Phrase("clock_time", clock=clock, day=day, city=place)

    def clock(self, text: str) -> str:
        return phrases.clock(text, "24-hour" if self.explicit else self.style.clock)

    def length(self, minutes: int) -> Phrase:
        return Phrase("minutes", count=minutes) if self.explicit else phrases.length(minutes)

    def zone(self, name: str | None) -> Phrase:
        if self.explicit:
            return Phrase("place", city=name or self.world.org.zone)
        return Phrase("place", city=city(name)) if name else Phrase("my_zone")

    def _previous_event(self, *, timed: bool = False) -> Phrase:
        before = self.previous
        assert before is not None
        event = Phrase(f"event_of_{before.action}")
        moved = before.action == "reschedule" or before.details.get("follows_proposal")
        return Phrase("as_moved", moved=event) if timed and moved else event

    def _days(self, words: DayDescription) -> list[date]:
        return days_meant(words, self.world.org.today, None)

    def _between(self, first: date, last: date) -> Phrase:
        start, end = (self.world.local(self.world.at(day, 0)) for day in (first, last + DAY))
        return Phrase("iso_span", first=start.isoformat(), last=end.isoformat())

    def _instant(self, instant: datetime, zone: str | None = None) -> str:
        if self.step.action != "create_series" and self.rng.chance("in UTC", 0.3):
            return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")
        return instant.astimezone(zone_named(zone or self.world.org.zone)).isoformat()
