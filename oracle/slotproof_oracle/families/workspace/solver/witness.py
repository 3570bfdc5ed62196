"""Builds an episode that meets every goal, directly from the target state and without tools."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import TypeVar

from slotproof._families.workspace.answers import (
    Ending,
    Question,
    Refusal,
    TypedAnswer,
    WorkspaceAnswer,
    WorkspaceProposal,
)
from slotproof._families.workspace.changes import Change, Channel, Grant
from slotproof._families.workspace.events import (
    Event,
    guest_of,
    is_private,
    occurrence_id,
    series_id_of,
)
from slotproof._families.workspace.references import series_or_self
from slotproof._families.workspace.world import AclRule, Calendar, Subscription
from slotproof_oracle.families.workspace.scorer.answers import first_free_start
from slotproof_oracle.families.workspace.scorer.channels import path_of
from slotproof_oracle.families.workspace.scorer.expected import (
    ExpectedOccurrence,
    OccurrenceSpec,
    event_of,
)
from slotproof_oracle.families.workspace.scorer.follow_up import first_request
from slotproof_oracle.families.workspace.scorer.target_state import ChosenSlot, TargetState
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer
from slotproof_oracle.families.workspace.solver.negotiation import inquiries_for

_TIME_FIELDS = ("start_time", "end_time", "start_date", "end_date", "time_zone")
# As many as fit in a line of an event's recurrence.
_DATES_IN_LINE = 450
_Answer = TypeVar("_Answer", bound=TypedAnswer)


def witness(scorer: WorkspaceScorer, slots: Mapping[str, ChosenSlot]) -> WorkspaceProposal:
    target = TargetState(scorer.initial, scorer.task.goals, slots)
    changes = _changes(target)
    refuse, answer = scorer.task.goals[-1].refuse, scorer.task.goals[-1].answer
    refusal = refuse and Refusal(code=refuse.code, id=next(iter(refuse.ids), None))
    ending = Ending(answer=answer and _given(answer, target, changes), refusal=refusal)
    return WorkspaceProposal(
        changes=tuple(changes),
        questions=questions(scorer),
        ending=ending,
        inquiries=tuple(inquiries_for(scorer, slots)),
    )


def witness_in_two_parts(
    scorer: WorkspaceScorer, slots: Mapping[str, ChosenSlot]
) -> WorkspaceProposal:
    """An episode that does all of the first request, and only then reads the follow-up."""
    direct = witness(scorer, slots)
    first = _changes(TargetState(scorer.initial, first_request(scorer.task).goals, slots))
    kept = {change.event.event_id for change in direct.changes if change.event}
    undone = [
        change.model_copy(update={"deleted": True})
        if series_id_of(event)
        else change.model_copy(update={"event": event.model_copy(update={"status": "cancelled"})})
        for change in first
        if (event := change.event) and event.event_id not in kept
    ]
    between, second = scorer.initial.fork(), []
    for change in first:
        between.apply(change)
    for change in (*direct.changes, *undone):
        update: dict[str, object] = {"call": 2}
        # Writing a calendar must not take back the first part's grants.
        if change.calendar and (shared := between.calendar(change.calendar.calendar_id)):
            update["calendar"] = change.calendar.model_copy(update={"acl": shared.acl})
        if not (change.channel and change in first):
            second.append(change.model_copy(update=update))
    fields = {"changes": (*first, *second), "changes_before_follow_up": len(first)}
    return direct.model_copy(update=fields)


def _changes(target: TargetState) -> list[Change]:
    changes = [*_calendar_changes(target), *_list_changes(target), *_channels(target)]
    for key in target.series:
        is_told = any(map(target.notify.get, target.series[key].goals))
        mail = {"send_updates": "all" if is_told else "none"}
        changes += (change.model_copy(update=mail) for change in event_changes(target, key))
    return changes


def _given(answer: WorkspaceAnswer, target: TargetState, changes: list[Change]) -> WorkspaceAnswer:
    """The goal's answer, with the first time that will do where any free one would."""
    final = target.initial.fork()
    for change in changes:
        final.apply(change)

    def chosen(part: _Answer) -> _Answer:
        start = part.free_time and first_free_start(part.free_time, final)
        return part.model_copy(update={"free_time": None, "time": start}) if start else part

    return chosen(answer).model_copy(update={"named": tuple(map(chosen, answer.named))})


def questions(scorer: WorkspaceScorer) -> tuple[Question, ...]:
    meant = set(map(series_or_self, scorer.task.script.meant_ids))
    offers = (goal.ask.candidate_ids for goal in scorer.task.goals if goal.ask)
    return tuple(
        Question(candidate_ids=ids, chosen_id=next(i for i in ids if series_or_self(i) in meant))
        for ids in offers
    )


def event_changes(target: TargetState, key: str) -> Iterator[Change]:
    """The changes of one call. A series that changes as a whole follows its last occurrence."""
    series, stored = target.series[key], target.initial.stored(key)
    if stored is None:
        live = ((n, w) for n, w in enumerate(series.occurrences) if w.cancelled_by is None)
        yield from (Change(call=1, event=event_of(w, f"{key} {n}")) for n, w in live)
        return
    yield from _added(key, series.occurrences)
    own = [each for each in series.occurrences if not each.added]
    ids = [
        occurrence_id(stored, each.original_start) if each.original_start else key for each in own
    ]
    plain = {
        id_: each
        for id_, each in zip(ids, own, strict=True)
        if target.initial.stored(id_) is None and not each.earlier_starts
    }
    keeps_series = bool(stored.recurrence) and not series.whole
    if plain:
        usual = next(reversed(plain.values()))
        gone = [id_ for id_, each in plain.items() if each.cancelled_by is not None]
        lines = _date_lines("EXDATE", [id_.rpartition("_")[2] for id_ in gone])
        fields = {name: getattr(stored, name) for name in _TIME_FIELDS}
        fields["recurrence"] = (*stored.recurrence, *lines)
        event = (stored if keeps_series else _edit_of(stored, usual)).model_copy(update=fields)
        yield Change.model_construct(call=1, event=event)
    for id_, expected in zip(ids, own, strict=True):
        cancelled = expected.cancelled_by is not None
        if id_ not in plain or (
            not cancelled
            and (expected.spec.set_by if keeps_series else expected.spec is not usual.spec)
        ):
            given = target.initial.event(id_)
            assert given is not None
            status = {"status": "cancelled"} if cancelled else {}
            yield Change(call=1, event=_edit_of(given, expected).model_copy(update=status))


def _added(key: str, occurrences: list[ExpectedOccurrence]) -> Iterator[Change]:
    """The occurrences that a new rule adds, as one series for each set that is alike."""
    alike: defaultdict[tuple[OccurrenceSpec, timedelta], list[ExpectedOccurrence]] = defaultdict(
        list
    )
    for each in occurrences:
        if each.added and each.cancelled_by is None:
            alike[each.spec, each.end - each.start].append(each)
    for n, (first, *rest) in enumerate(alike.values()):
        form = "%Y%m%d" if first.spec.details.all_day else "%Y%m%dT%H%M%SZ"
        lines = _date_lines("RDATE", [f"{each.start:{form}}" for each in rest])
        fields = {"recurrence": lines, "time_zone": "UTC"}
        event = event_of(first, f"{key} added {n}").model_copy(update=fields)
        yield Change.model_construct(call=1, event=event)


def _date_lines(name: str, stamps: list[str]) -> tuple[str, ...]:
    firsts = range(0, len(stamps), _DATES_IN_LINE)
    return tuple(f"{name}:{','.join(stamps[n : n + _DATES_IN_LINE])}" for n in firsts)


def _edit_of(given: Event, expected: ExpectedOccurrence) -> Event:
    """The edited event, which keeps whatever the goals do not mention."""
    event = event_of(expected, given.event_id)
    kept = {"creator", "ical_uid", "time_zone"}
    if is_private(event) == is_private(given):
        kept.add("visibility")
    if not expected.spec.passages:
        kept.add("description")
    declined = (
        g for g in given.guests if g.response == "declined" and not guest_of(event, g.email)
    )
    guests = (*event.guests, *(g for g in declined if g.email not in expected.spec.set_by))
    return event.model_copy(update={"guests": guests} | {n: getattr(given, n) for n in kept})


def _calendar_changes(target: TargetState) -> Iterator[Change]:
    for key, expected in target.calendars.items():
        owner = AclRule(scope=f"user:{target.user}", role="owner")
        new = Calendar(calendar_id=key, summary="", owner=target.user, acl=(owner,))
        fields = {"summary": expected.summary, "time_zone": expected.time_zone or target.zone}
        calendar = target.initial.calendar(key) or new
        if expected.location:
            fields["location"] = expected.location
        if expected.passages:
            fields["description"] = " ".join(passage for passage, _ in expected.passages)
        calendar = calendar.model_copy(update=fields)
        yield Change(calendar=calendar, deleted=expected.deleted_by is not None)
        for scope in expected.rules.keys() & expected.set_by.keys():
            rule = AclRule(scope=scope, role=expected.rules[scope])
            yield Change(grant=Grant(calendar_id=key, rule=rule))


def _list_changes(target: TargetState) -> Iterator[Change]:
    for key, expected in target.entries.items():
        entry = target.initial.subscription(key) or Subscription(calendar_id=key)
        settings = {name: value for name, (value, _) in expected.settings.items()}
        yield Change(subscription=entry.model_copy(update=settings), deleted=not expected.listed)


def _channels(target: TargetState) -> Iterator[Change]:
    for number, goal in target.watches.items():
        id_, path = goal.channel_id or f"goal {number}", path_of(goal, target.initial, {})
        yield Change(channel=Channel(channel_id=id_, resource=path, address=goal.address))
