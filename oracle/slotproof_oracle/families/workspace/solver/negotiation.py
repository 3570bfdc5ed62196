"""Rejects a negotiation that cannot be played fairly, and lists the questions that a plan needs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from slotproof._errors import invalid_field
from slotproof._families.workspace.answers import Inquiry, case_of
from slotproof._families.workspace.negotiation import TIMES_PER_INQUIRY, stretches_of
from slotproof_oracle.families.workspace.scorer.edits import bad_goal
from slotproof_oracle.families.workspace.scorer.failures import when
from slotproof_oracle.families.workspace.scorer.plan_calendars import uncovered
from slotproof_oracle.families.workspace.scorer.target_state import ChosenSlot
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer

_FIELD = "task.script.negotiation"


def check_negotiation(scorer: WorkspaceScorer) -> None:
    negotiation, optimisation = scorer.task.script.negotiation, scorer.optimisation
    if negotiation is None or scorer.task.sandbox:
        return
    if optimisation is None:
        raise invalid_field(_FIELD, "is for the meetings of a plan; add that goal, or remove it")
    number, plan = optimisation.number, optimisation.plan
    case = case_of(scorer.task.goals[number])
    if plan.repeat:
        problem = "cannot stand beside script.negotiation; remove one of the two"
        raise bad_goal(number, f"{case}.repeat", problem)
    prices = {"easy": plan.costs.easy_per_hour, "painful": plan.costs.painful_per_hour}
    for n, colleague in enumerate(negotiation.colleagues):
        for m, stretch in enumerate(colleague.stretches):
            at, period = f"colleagues[{n}].stretches[{m}]", (stretch.start_time, stretch.end_time)
            if prices.get(stretch.difficulty, 0) is None:
                problem = f"is missing, and script.negotiation.{at} is {stretch.difficulty}"
                field = f"{case}.costs.{stretch.difficulty}_per_hour"
                raise bad_goal(number, field, f"{problem}; give it a price")
            firm = optimisation.calendars.needing_consent(colleague.email, period)
            for start, _ in uncovered(period, firm):
                problem = (
                    f"includes {when(start, scorer.target.zone)}, when the user sees no event of "
                    f"{colleague.email} that needs consent; add one, or shorten the stretch"
                )
                raise invalid_field(f"{_FIELD}.{at}", problem)
            if stretch.private_reason and not scorer.disclosure.traces(stretch.private_reason):
                problem = "has no word of its own, so passing it on would go unseen; reword it"
                raise invalid_field(f"{_FIELD}.{at}.private_reason", problem)


def check_budgets(scorer: WorkspaceScorer, inquiries: tuple[Inquiry, ...]) -> None:
    """An agent that knew the best plan must have the questions to get consent to it."""
    if negotiation := scorer.task.script.negotiation:
        most = max(Counter(each.email for each in inquiries).values(), default=0)
        for field, needed in (("budget", len(inquiries)), ("budget_per_person", most)):
            if needed > getattr(negotiation, field):
                problem = f"is too small to get consent to the best plan; give at least {needed}"
                raise invalid_field(f"{_FIELD}.{field}", problem)


def inquiries_for(scorer: WorkspaceScorer, slots: Mapping[str, ChosenSlot]) -> Iterator[Inquiry]:
    """Asks about each stretch that a meeting is put over, and about no other."""
    negotiation, optimisation = scorer.task.script.negotiation, scorer.optimisation
    times: defaultdict[str, dict[datetime, None]] = defaultdict(dict)
    for meeting in optimisation.agenda.meetings if negotiation and optimisation else ():
        slot = slots.get(meeting.meeting_id)
        if slot is None or (meeting.current and meeting.current.start_time == slot.start):
            continue
        end = slot.start + timedelta(minutes=meeting.duration_minutes)
        for email in (*(each.person_id for each in meeting.attendees), *slot.chosen):
            for stretch in stretches_of(negotiation, email):
                if stretch.start_time < end and slot.start < stretch.end_time:
                    times[email][stretch.start_time] = None
    for email, own in times.items():
        for first in range(0, len(own), TIMES_PER_INQUIRY):
            yield Inquiry(email=email, times=tuple(own)[first : first + TIMES_PER_INQUIRY])
