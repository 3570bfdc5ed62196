"""Words a step's people, calendar, event and time, in the explicit or the natural phrasing.

The two phrasings differ only here. What a step takes from the one before is worded alike in both,
so that the steps depend on each other in both.
"""

import tomllib
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from importlib.resources import files

from slotproof._families.workspace.intent import DayDescription, PersonDescription
from slotproof._text import capitalised
from slotproof._zones import zone_named
from slotproof_common.workspace.days import days_meant
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.generator import phrases
from slotproof_oracle.families.workspace.generator.organisation import city
from slotproof_oracle.families.workspace.generator.step import Mention, Step
from slotproof_oracle.families.workspace.generator.world import DAY, WorldBuilder


@cache
def templates(split: str) -> dict[str, list[str]]:
    return tomllib.loads((files(__package__) / "templates" / f"{split}.toml").read_text("utf-8"))


def fill(template: str, **parts: object) -> str:
    """`{Name}` is `{name}` at the start of a sentence."""
    capitals = {name.capitalize(): capitalised(str(text)) for name, text in parts.items()}
    return template.format(**parts, **capitals)


@dataclass(frozen=True)
class Phraser:
    world: WorldBuilder
    split: str
    explicit: bool
    step: Step
    previous: Step | None
    clock_style: str
    rng: KeyedRng

    def say(self, key: str, **parts: object) -> str:
        return fill(self.rng.choice(key, templates(self.split)[key]), **parts)

    def lead(self) -> str | None:
        """A first sentence that points to a person, which reads better than a clause."""
        basis = self.step.people[0].words.basis if self.step.people else None
        if basis == "their_manager":
            return self.say("find_their_manager", person=self._previous_person())
        return (
            self.say("find_decliner", event=self._previous_event()) if basis == "decliner" else None
        )

    def people(self) -> str:
        return listed([self.person(each) for each in self.step.people])

    def person(self, mention: Mention[PersonDescription]) -> str:
        words = mention.words
        if words.basis not in ("named", "team"):
            return self.say("that_manager" if words.basis == "their_manager" else "that_person")
        if self.explicit and mention.loose:
            return f'the person whose given name is "{words.name}"'
        if self.explicit:
            return f"the group {mention.id}" if words.basis == "team" else mention.id
        if words.basis == "team":
            return f"the {words.name} team"
        # In "Ana and Bo from Sales", Ana might seem to be in Sales too.
        key = "listed_in_team" if len(self.step.people) > 1 else "in_team"
        return self.say(key, name=words.name, team=words.team) if words.team else f"{words.name}"

    def calendar(self) -> str:
        mention = self.step.calendar
        if mention is None:
            return "calendar primary" if self.explicit else "my calendar"
        words = mention.words
        if words.basis == "previous" and self.previous:
            return self.say(f"calendar_of_{self.previous.action}")
        if self.explicit and mention.id.startswith("$"):
            return f'the new calendar "{words.name}"'
        if self.explicit and mention.loose:
            return f'the calendar with "{words.name}" in its title'
        if self.explicit:
            return f"calendar {mention.id}"
        if words.person and self.step.via:
            holder = self.person(self.step.via)
            return f"the calendar of {holder}" if words.person.team else f"{holder}'s calendar"
        return f"the {words.name} calendar"

    def event(self) -> str:
        step, mention = self.step, self.step.event
        assert mention is not None
        words, day = mention.words, mention.words.day
        if self.explicit:
            return self._explicit_event()
        if day is None:
            return self.say("whole_series", title=words.title)
        if words.person and step.via:
            return f"{self.say('one_to_one', person=self.person(step.via))} {self.day(day)}"
        if step.details.get("question") == "count":
            return f"the {words.title}"
        when = self.day(day).replace("during", "planned for")
        if when.startswith(("tomorrow", "this", "next")) and self.rng.chance("possessive", 0.5):
            return f"{when}'s {words.title}"
        return f"the {words.title} {when}"

    def day(self, words: DayDescription) -> str:
        if not self.explicit:
            return phrases.on_day(words, self.world.org.today)
        days = self._days(words)
        return f"on {days[0]}" if len(days) == 1 else self._between(days[0], days[-1])

    def period(self, first: DayDescription, last: DayDescription) -> str:
        if self.explicit:
            return self._between(self._days(first)[0], self._days(last)[0])
        names = [phrases.day_name(each, self.world.org.today) for each in (first, last)]
        return f"between {names[0]} and {names[1]} inclusive"

    def start(self, preposition: str = "at") -> str:
        """As in "at 3pm tomorrow" or "right at the end of ..."."""
        words, start = self.step.time, self.step.start
        assert words is not None
        assert start is not None
        if words.basis == "freed":
            return self.say("freed", event=self._previous_event())
        if words.basis == "after":
            key = "pause_after" if words.minutes else "right_after"
            pause = phrases.duration(words.minutes)
            return self.say(key, duration=pause, event=self._previous_event(timed=True))
        if self.explicit:
            return f"{preposition} {self._instant(start, words.time_zone)}"
        if not (words.day and words.clock):
            direction = "later" if words.minutes > 0 else "earlier"
            return f"{phrases.duration(abs(words.minutes))} {direction}"
        clock, day = self.clock(words.clock), self.day(words.day)
        if words.time_zone:
            clock += f" {city(words.time_zone)} time"
        if self.rng.chance("clock first", 0.5):
            return f"{preposition} {clock} {day}"
        if preposition == "to":
            day = f"to {phrases.day_name(words.day, self.world.org.today)}"
        return f"{day} at {clock}"

    def clock(self, text: str) -> str:
        return phrases.clock(text, "24-hour" if self.explicit else self.clock_style)

    def zone(self, name: str | None) -> str:
        if self.explicit:
            return name or self.world.org.zone
        return city(name) if name else "my time zone"

    def _explicit_event(self) -> str:
        step, mention = self.step, self.step.event
        assert mention is not None
        assert step.event_start is not None
        day = mention.words.day
        if day is None or step.details.get("question") == "count":
            return f"the series {mention.id}"
        if step.via and mention.words.person and mention.loose:
            return f"{self.say('one_to_one', person=self.person(step.via))} {self.day(day)}"
        if mention.loose:
            return f'the event titled "{mention.words.title}" that falls {self.day(day)}'
        if not step.in_series:
            return f"event {mention.id}"
        return f"the occurrence of series {mention.id} at {self._instant(step.event_start)}"

    def _previous_person(self) -> str:
        assert self.previous is not None
        return self.say(f"person_of_{self.previous.action}")

    def _previous_event(self, *, timed: bool = False) -> str:
        assert self.previous is not None
        event = self.say(f"event_of_{self.previous.action}")
        before = self.previous
        moved = before.action == "reschedule" or before.details.get("follows_proposal")
        return self.say("new_time", event=event) if timed and moved else event

    def _days(self, words: DayDescription) -> list[date]:
        return days_meant(words, self.world.org.today, None)

    def _between(self, first: date, last: date) -> str:
        start, end = (self.world.local(self.world.at(day, 0)) for day in (first, last + DAY))
        return f"between {start.isoformat()} and {end.isoformat()}"

    def _instant(self, instant: datetime, zone: str | None = None) -> str:
        if self.step.action != "create_series" and self.rng.chance("in UTC", 0.3):
            return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")
        return instant.astimezone(zone_named(zone or self.world.org.zone)).isoformat()
