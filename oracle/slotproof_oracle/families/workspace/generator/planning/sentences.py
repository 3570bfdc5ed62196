"""Words the facts about people and meetings, each beside any older version that it replaces."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple, TypeAlias

from slotproof._families.workspace.intent import FactKind, PlanFact
from slotproof._families.workspace.world import Note
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios import facts
from slotproof_oracle.families.agenda.generator.scenarios.facts import Span
from slotproof_oracle.families.agenda.generator.scenarios.scenario import USER
from slotproof_oracle.families.workspace.generator.phrases import dated
from slotproof_oracle.families.workspace.generator.planning.names import Names
from slotproof_oracle.families.workspace.generator.planning.writer import Writer, spelt, weekday

_PersonFact: TypeAlias = facts.MeetingHours | facts.DailyCap | facts.Away
_MeetingFact: TypeAlias = facts.After | facts.Deadline | facts.NotBefore | facts.NeedsFeature

EQUIPMENT = {"screen": "a screen", "video": "video", "whiteboard": "a whiteboard"}
_REMARK_PROBABILITY = {"person": 0.4, "meeting": 0.15}
# These are days before today. The ranges lie more than a weekend apart.
_RECENT, _OLD, _ANY = (1, 6), (10, 20), (1, 20)
# The API says that each event was last updated this long ago, so its remarks are older.
_LAST_EDIT = timedelta(days=7)


class _Wording(NamedTuple):
    template: str
    parts: dict[str, str]
    fact: PlanFact


class Sentences:
    """Holds the dated remarks of each person, and those about each meeting."""

    def __init__(self, names: Names, writer: Writer, rng: KeyedRng) -> None:
        self._names, self._scenario, self._writer = names, names.scenario, writer
        self._people: defaultdict[int, list[Note]] = defaultdict(list)
        self._meetings: defaultdict[int, list[Note]] = defaultdict(list)
        for number, (fact, outdated) in enumerate(self._scenario.statements):
            # The rules of an interview day are part of its list.
            if isinstance(fact, _PersonFact | _MeetingFact) and not self._is_about_rounds(fact):
                assert isinstance(outdated, _PersonFact | _MeetingFact | None)
                self._add(fact, outdated, rng.fork("fact", number))
        if names.cluttered:
            for number, lapsed in enumerate(self._lapsed(rng)):
                self._add_withdrawn(lapsed, rng.fork("withdrawn", number))
        if names.has_remarks:
            self._add_remarks(rng)

    def notes_of(self, person: int) -> tuple[Note, ...]:
        return tuple(sorted(self._people[person], key=lambda note: note.date))

    def lines_about(self, meetings: list[int]) -> list[str]:
        """For a description, in the order of their dates. Each is signed by the meeting's host."""
        signed = (
            f"{note.date - _LAST_EDIT} {self._names.required(n)[0].given}: {note.text}"
            for n in meetings
            for note in self._meetings[n]
        )
        return sorted(signed)

    def _is_about_rounds(self, fact: facts.Fact) -> bool:
        return bool(self._names.rounds) and isinstance(fact, _MeetingFact)

    def _add(
        self,
        fact: _PersonFact | _MeetingFact,
        outdated: _PersonFact | _MeetingFact | None,
        rng: KeyedRng,
    ) -> None:
        text = self._state(self._wording(fact))
        if outdated:
            old = self._wording(outdated)
            self._write(fact, self._state(old), self._day(_OLD, rng))
            text = f"{self._writer.say(f'{old.fact.kind}_replaced', **old.parts)} {text}"
        self._write(fact, text, self._day(_RECENT if outdated else _ANY, rng))

    def _add_withdrawn(self, fact: _PersonFact | _MeetingFact, rng: KeyedRng) -> None:
        old = self._wording(fact)
        undone = PlanFact(kind=old.fact.kind, meeting=old.fact.meeting, withdrawn=True)
        new = _Wording(f"{undone.kind}_withdrawn", old.parts, undone)
        self._write(fact, self._state(old), self._day(_OLD, rng))
        self._write(fact, self._state(new), self._day(_RECENT, rng))

    def _lapsed(self, rng: KeyedRng) -> Iterator[_PersonFact | _MeetingFact]:
        """Rules that the scenario does not have, about a person and a meeting that have none."""
        scenario = self._scenario
        if people := [n for n in self._colleagues() if not self._people[n]]:
            hours = rng.choice("hours", (Span(11, 24), Span(0, 15)))
            yield facts.MeetingHours(rng.choice("person", people), hours)
        meetings = [n for n in range(len(scenario.meetings)) if not self._meetings[n]]
        if meetings and not self._names.rounds:
            yield facts.Deadline(rng.choice("meeting", meetings), scenario.span.start + 24)

    def _add_remarks(self, rng: KeyedRng) -> None:
        """These bind nothing, and state no wish that a reader might try to meet."""
        meetings = range(0 if self._names.rounds else len(self._scenario.meetings))
        for noun, numbers, notes in (
            ("person", self._colleagues(), self._people),
            ("meeting", meetings, self._meetings),
        ):
            for number in numbers:
                if (own := rng.fork(noun, number)).chance("remark", _REMARK_PROBABILITY[noun]):
                    parts = self._naming(number) if noun == "meeting" else {}
                    text = self._writer.say(f"{noun}_remark", **parts)
                    notes[number].append(Note(date=self._day(_ANY, own), text=text))

    def _colleagues(self) -> list[int]:
        people = enumerate(self._scenario.people)
        return [n for n, person in people if n != USER and person.role == "colleague"]

    def _day(self, days_ago: tuple[int, int], rng: KeyedRng) -> date:
        return self._names.working_day_before(rng.integer(f"days ago {days_ago}", days_ago))

    def _state(self, wording: _Wording) -> str:
        text = self._writer.say(wording.template, **wording.parts)
        return self._writer.state(text, [wording.fact])

    def _write(self, fact: _PersonFact | _MeetingFact, text: str, day: date) -> None:
        if isinstance(fact, _PersonFact):
            notes = self._people[fact.person]
        elif isinstance(fact, facts.NeedsFeature):
            (notes,) = (self._meetings[n] for n in fact.meetings)
        else:
            notes = self._meetings[fact.meeting]
        notes.append(Note(date=day, text=text))

    def _wording(self, fact: _PersonFact | _MeetingFact) -> _Wording:
        instant, titles = self._scenario.instant, self._names.titles
        match fact:
            case facts.MeetingHours(_, (start, end)):
                parts = {"time": self._writer.clock(start or end)}
                meaning = PlanFact(kind="meeting_hours", from_hour=start, to_hour=end)
                return _Wording("starts_late" if start else "ends_early", parts, meaning)
            case facts.DailyCap(_, count):
                parts = {"count": spelt(count), "calendar": self._names.calendar}
                return _Wording("daily_cap", parts, PlanFact(kind="daily_cap", count=count))
            case facts.Away(_, (start, end)):
                meaning = PlanFact(kind="away", start_time=instant(start), end_time=instant(end))
                template = "away_afternoon" if start % 24 else "away_morning"
                return _Wording(template, {"day": self._day_of(start)}, meaning)
            case facts.After(meeting, earlier, pause):
                parts = {"other": f'"{titles[earlier]}"', "hours": str(pause)}
                fields = {"name": titles[earlier], "minutes": 60 * pause}
                wording = self._about(meeting, "after", parts, **fields)
                return wording._replace(template="after_a_pause") if pause else wording
            case facts.Deadline(meeting, hour):
                time = f"{'noon on' if hour % 24 else 'the end of'} {self._day_of(hour - 1)}"
                return self._about(meeting, "deadline", {"time": time}, end_time=instant(hour))
            case facts.NotBefore(meeting, hour):
                time = f"{'noon on ' if hour % 24 else ''}{self._day_of(hour)}"
                return self._about(meeting, "not_before", {"time": time}, start_time=instant(hour))
            case facts.NeedsFeature(meetings, feature):
                parts = {"equipment": EQUIPMENT[feature]}
                return self._about(meetings[0], "room_feature", parts, name=feature)

    def _about(self, number: int, kind: FactKind, parts: dict[str, str], **fields: Any) -> _Wording:
        title = None if self._scenario.meetings[number].current else self._names.titles[number]
        fact = PlanFact(kind=kind, meeting=title, **fields)
        return _Wording(kind, parts | self._naming(number), fact)

    def _naming(self, number: int) -> dict[str, str]:
        """A remark about an existing meeting stands in its own description."""
        exists = self._scenario.meetings[number].current
        return {"meeting": "this meeting" if exists else f'"{self._names.titles[number]}"'}

    def _day_of(self, hour: int) -> str:
        day = self._names.date_of(hour // 24)
        return f"{weekday(day)} each week" if self._scenario.weeks > 1 else dated(day)
