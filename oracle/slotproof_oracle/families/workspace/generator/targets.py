"""Chooses the existing meeting that a step is about, from the groups that the world holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from slotproof._families.workspace.intent import DayDescription, EventDescription, PersonDescription
from slotproof_common.workspace.access import at_least
from slotproof_common.workspace.slot_search import Span
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import dates
from slotproof_oracle.families.workspace.generator.draft import Draft, NamedPlace, pick, preferring
from slotproof_oracle.families.workspace.generator.meetings import Meeting, MeetingGroup
from slotproof_oracle.families.workspace.generator.organisation import Colleague
from slotproof_oracle.families.workspace.generator.scene import Place
from slotproof_oracle.families.workspace.generator.step import Mention
from slotproof_oracle.families.workspace.generator.world import DAY

# The weeks from this one in which a request may name an occurrence.
_WEEKS = range(1, 6)


@dataclass(frozen=True)
class Target:
    where: NamedPlace
    meeting: Meeting
    # The occurrence that the step is about, or the first.
    span: Span
    mention: Mention[EventDescription]
    # It and the meetings that look like it.
    alike: list[Meeting]
    partner: Mention[PersonDescription] | None = None
    decliner: Colleague | None = None

    @property
    def occurrence(self) -> datetime | None:
        return self.span[0] if self.meeting.event.recurrence and self.mention.words.day else None

    @property
    def concerned(self) -> tuple[str, ...]:
        """What a refusal may name."""
        return self.mention.id, self.meeting.event.calendar_id, self.where.place.calendar_id

    def step_fields(self) -> dict[str, Any]:
        return {
            "calendar": self.where.mention,
            "event": self.mention,
            "event_start": self.span[0],
            "in_series": bool(self.meeting.event.recurrence),
            "via": self.partner or self.where.holder,
        }


def choose_target(draft: Draft) -> Target:
    rng = draft.step_rng.fork("target")
    if draft.move.event == "one_to_one":
        return _one_to_one(draft, rng)
    places = {place for project in draft.open_projects() for place in project}
    options = [each for each in draft.scene.groups if each[0] in places and _suits(draft, *each)]
    alike = draft.wants_look_alike(rng)
    options = preferring(
        options, lambda each: alike == (each[1].spread != "alone" or each[1].copied)
    )
    place, group = pick(rng, options)
    meeting = rng.choice("member", group.members)
    title = meeting.event.summary
    draft.used.add(title)
    span, today = _span(draft, meeting, rng), draft.scene.org.today
    day, fit = draft.scene.builder.local(span[0]).date(), draft.loose_fit("event")
    when: DayDescription | None = None
    if fit:
        when = dates.describe_week(day, today)
    elif draft.move.question == "count":
        when = DayDescription(unit="month", ahead=1)
    elif draft.move.event != "series":
        when = dates.describe_day(day, today, rng)
    event_id = meeting.event.event_id
    if fit == "open":
        draft.offer(event_id, (each.event.event_id for each in group.members))
    if draft.blocked_by == "not_found":
        # No meeting has this subject, so none can be taken for the one that the user misremembers.
        world = draft.scene.builder
        title, event_id = f"{world.spare_subjects[0]} {str(title).split()[1]}", world.new_id()
    mention = Mention(EventDescription(basis="titled", title=title, day=when), event_id, bool(fit))
    declined = meeting.guests("declined")
    decliner = next((each for each in draft.scene.org.regulars if each.email in declined), None)
    return Target(draft.name_place(place), meeting, span, mention, group.members, None, decliner)


def _suits(draft: Draft, place: Place, group: MeetingGroup) -> bool:
    move, after = draft.move, draft.next_move
    if place.kind != move.where or group.members[0].event.summary in draft.used:
        return False
    if group.series != (move.event in ("occurrence", "series")):
        return False
    if not _has_the_access(draft, place, group):
        return False
    if (
        move.question == "decliner" or (after and "decliner" in after.who)
    ) and group.decliners != 1:
        return False
    if move.question == "count" and not group.gaps:
        return False
    # Only a day tells apart the meetings of one week, and only a title those of several calendars.
    fit = draft.loose_fit("event")
    if (fit or move.event == "series") and (group.spread == "days") != (fit == "open"):
        return False
    return not (group.copied and draft.loose_fit("calendar"))


def _has_the_access(draft: Draft, place: Place, group: MeetingGroup) -> bool:
    """Whether the user lacks the access that the step needs just when it is to be refused so."""
    move, denied = draft.move, draft.blocked_by == "no_access"
    if move.question:
        is_hidden = place.role == "freeBusyReader"
        return is_hidden == denied and group.invited == (move.event == "invitation")
    if group.invited or place.role == "reader":
        return denied
    return not denied and at_least(place.role, "writerWithoutPrivateAccess")


def _span(draft: Draft, meeting: Meeting, rng: KeyedRng) -> Span:
    world, spans = draft.scene.builder, meeting.spans
    if draft.move.event == "series":
        return spans[0]
    if meeting.event.recurrence:
        today = world.org.today
        spans = [s for s in spans if dates.weeks_between(today, world.local(s[0]).date()) in _WEEKS]
    timetable, event_id = draft.timetable, meeting.event.event_id
    spans = [s for s in spans if not timetable.is_taken([s]) and event_id not in timetable.gone(s)]
    return pick(rng.fork("span"), spans)


def _one_to_one(draft: Draft, rng: KeyedRng) -> Target:
    scene, partner = draft.scene, draft.subject
    meeting = scene.one_to_ones[partner.person]
    span = _span(draft, meeting, rng)
    day = scene.builder.local(span[0]).date()
    if draft.blocked_by == "not_found":
        # Nobody has a one-to-one with the user on the weekday of the packed day.
        shift = (scene.busy_week.packed_day.weekday() - day.weekday()) * DAY
        day, span = day + shift, (span[0] + shift, span[1] + shift)
    when = dates.describe_day(day, scene.org.today, rng)
    words = EventDescription(basis="one_to_one", person=partner.mention.words, day=when)
    mention = Mention(words, meeting.event.event_id, partner.mention.loose)
    alike = [scene.one_to_ones[each] for each in scene.org.alike(partner.person)]
    return Target(NamedPlace(scene.own), meeting, span, mention, alike, partner.mention)
