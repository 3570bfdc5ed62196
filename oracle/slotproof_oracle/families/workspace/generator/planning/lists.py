"""Writes the descriptions that list the meetings to book."""

from collections.abc import Iterator
from itertools import pairwise

from slotproof._families.workspace.intent import PlanFact
from slotproof_oracle.families.agenda.generator.scenarios import facts
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.generator.phrases import dated
from slotproof_oracle.families.workspace.generator.planning.names import Names
from slotproof_oracle.families.workspace.generator.planning.sentences import EQUIPMENT, Sentences
from slotproof_oracle.families.workspace.generator.planning.writer import Writer, length, weekday


def meeting_list(names: Names, meetings: list[int], sentences: Sentences, writer: Writer) -> str:
    # One person keeps a list, so its lines have one form.
    form = writer.say("list_line", title="{title}", length="{length}", people="{people}")
    lines = [writer.say("list_heading", name=names.colleague.given)]
    if names.scenario.weeks > 1:
        weekdays = listed([weekday(names.date_of(day)) for day in names.scenario.days], "or")
        lines.insert(0, writer.say("weekly_days", weekdays=weekdays))
    for number in meetings:
        title, hours = names.titles[number], names.scenario.meetings[number].hours
        required = tuple(each.full for each in names.required(number))
        optional = tuple(each.full for each in names.optional(number))
        people = ", ".join((*required, *(f"{name} (optional)" for name in optional)))
        fact = PlanFact(
            kind="meeting",
            meeting=title,
            minutes=60 * hours,
            people=required,
            optional_people=optional,
        )
        text = form.format(title=f'"{title}"', length=f"{hours}h", people=people)
        lines.append(f"- {writer.state(text, [fact])}")
    if remarks := sentences.lines_about(meetings):
        lines += ("", *remarks)
    return "\n".join(lines)


def interview_list(names: Names, writer: Writer) -> str:
    scenario = names.scenario
    hours = scenario.meetings[0].hours
    lines = [writer.say("rounds_heading", length=length(hours), example=names.titles[0])]
    for pool, panel in enumerate(names.panels):
        rounds = [n for n, each in enumerate(scenario.meetings) if each.pool == pool]
        text = writer.say("round_line", round=names.rounds[pool], panel=panel)
        if names.required(rounds[0]):
            text = writer.say("round_with_manager", line=text)
        meaning = (PlanFact(kind="pool", meeting=names.titles[n], name=panel) for n in rounds)
        lines.append(f"- {writer.state(text, meaning)}")
    lines += _rules_of_rounds(names, writer)
    lines += ("", writer.say("candidates_heading"))
    visits = (fact for fact in scenario.facts if isinstance(fact, facts.Visit))
    lines += (f"- {_visit(names, visit, writer)}" for visit in visits)
    return "\n".join(lines)


def _rules_of_rounds(names: Names, writer: Writer) -> Iterator[str]:
    scenario, titles = names.scenario, names.titles
    for fact in scenario.facts:
        if isinstance(fact, facts.StepsInOrder):
            orders = (
                PlanFact(kind="after", meeting=titles[later], name=titles[earlier], minutes=0)
                for earlier, later in consecutive_rounds(names)
            )
            yield writer.state(writer.say("rounds_in_order"), orders)
        elif isinstance(fact, facts.NeedsFeature):
            name = names.rounds[scenario.meetings[fact.meetings[0]].step]
            text = writer.say("round_feature", round=name, equipment=EQUIPMENT[fact.feature])
            needs = (
                PlanFact(kind="room_feature", meeting=titles[n], name=fact.feature)
                for n in fact.meetings
            )
            yield writer.state(text, needs)


def consecutive_rounds(names: Names) -> list[tuple[int, int]]:
    """Each pair of meetings of which the second is the next step of the first one's group."""
    steps = sorted((each.group, each.step, n) for n, each in enumerate(names.scenario.meetings))
    return [(first[2], later[2]) for first, later in pairwise(steps) if first[0] == later[0]]


def _visit(names: Names, visit: facts.Visit, writer: Writer) -> str:
    scenario, (start, end) = names.scenario, visit.span
    meaning, managers = [], set[str]()
    for number, meeting in enumerate(scenario.meetings):
        if visit.person in meeting.people:
            title, people = names.titles[number], tuple(p.full for p in names.required(number))
            managers.update(people)
            meaning += [
                PlanFact(kind="meeting", meeting=title, minutes=60 * meeting.hours, people=people),
                PlanFact(kind="not_before", meeting=title, start_time=scenario.instant(start)),
                PlanFact(kind="deadline", meeting=title, end_time=scenario.instant(end)),
            ]
    text = writer.say(
        "visit",
        name=names.people[visit.person].full,
        day=dated(names.date_of(start // 24)),
        start=writer.clock(start),
        end=writer.clock(end),
    )
    if managers:
        (manager,) = managers
        text += f" {writer.say('manager', name=manager)}"
    return writer.state(text, meaning)
