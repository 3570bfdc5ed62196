"""Draws one attempt at a task around a planted schedule, so that it is feasible."""

from dataclasses import dataclass

from slotproof._families.agenda.task import AgendaMeeting
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.bottleneck import plant_crunch
from slotproof_oracle.families.agenda.generator.draft import DraftSchedule, MeetingSlots, SlotFinder
from slotproof_oracle.families.agenda.generator.meetings import draw_gap, draw_meeting
from slotproof_oracle.families.agenda.generator.presets import AgendaConfig
from slotproof_oracle.families.agenda.generator.team import DrawnTeam, draw_team
from slotproof_oracle.families.agenda.generator.week import draw_week

_TRIES_FOR_A_MEETING = 12


class DoesNotFitError(Exception):
    """What was drawn does not fit into the week. The argument is the setting to blame."""


@dataclass
class Candidate:
    team: DrawnTeam
    finder: SlotFinder
    # These are in the task's order.
    meetings: list[MeetingSlots]
    # This is the planted schedule, with the task's gaps.
    draft: DraftSchedule
    # Put in place of those with the same ids, these meetings leave no valid schedule.
    impossible: list[AgendaMeeting]


def draw_attempt(config: AgendaConfig, count: int, rng: KeyedRng) -> Candidate:
    week = draw_week(config, rng.fork("week"))
    team = draw_team(config, week, count, rng.fork("team"))
    finder = SlotFinder(week, team, config.step_minutes)
    attempt = Candidate(team, finder, [], DraftSchedule(finder), [])
    crunch: list[MeetingSlots] = []
    if config.infeasible_probability:
        attempt.impossible = plant_crunch(config, team, finder, attempt.draft, count, rng)
        crunch = [booking.slots for booking in attempt.draft.bookings.values()]
        if not crunch:
            raise DoesNotFitError("crunch_size_range")
    for number in range(count - len(crunch)):
        _add_meeting(config, attempt, number, rng)
    for number, slots in enumerate(crunch):
        attempt.meetings.insert(rng.integer(f"place {number}", (0, len(attempt.meetings))), slots)
    return attempt


def _add_meeting(config: AgendaConfig, attempt: Candidate, number: int, rng: KeyedRng) -> None:
    """Draws until a meeting fits, and books its earliest start, as first fit will."""
    draft, week = attempt.draft, attempt.finder.week
    rush_day = rng.choice("rush day", week.days[: (len(week.days) + 1) // 2])
    squads = attempt.team.squads
    squad = squads[number % len(squads)]
    earlier = [slots.meeting for slots in attempt.meetings[number % len(squads) :: len(squads)]]
    for draw in range(_TRIES_FOR_A_MEETING):
        own = rng.fork("meeting", number, draw)
        meeting = draw_meeting(
            config, week, attempt.team, squad, draft.bookings, own, rush_day=rush_day
        )
        if gap := draw_gap(config, meeting, earlier, own):
            draft.gaps.append(gap)
        if booking := next(draft.bookings_without_guests(meeting), None):
            draft.add(booking)
            attempt.meetings.append(booking.slots)
            return
        if gap:
            draft.gaps.pop()
    raise DoesNotFitError("meeting_count_range")
