"""What the agent said: its questions to the user, and how it finished."""

import math
from collections.abc import Iterable, Iterator, Sequence

from slotproof._models.times import format_instant
from slotproof._models.workspace_answers import Ending, Refusal, WorkspaceAnswer, WorkspaceProposal
from slotproof._models.workspace_changes import Change
from slotproof._models.workspace_goals import Goal, Refuse
from slotproof._models.workspace_references import series_or_self
from slotproof._text import quoted
from slotproof._workspace.base import calendars_showing
from slotproof._workspace.state import Workspace
from slotproof.v1 import task_pb2 as pb
from slotproof_oracle.workspace.grading.faults import Fault, folded, named
from slotproof_oracle.workspace.grading.sittings import root_of


def ending_faults(goals: Sequence[Goal], ending: Ending, user: str) -> Iterator[Fault]:
    last, failed = goals[-1], (len(goals) - 1,)
    if last.refuse:
        if problem := _refusal_problem(last.refuse, ending.refusal, user):
            yield Fault(pb.VIOLATION_KIND_WRONG_REFUSAL, problem, failed)
        return
    failed_if_asked = failed if last.answer else ()
    if ending.refusal:
        text = f"the agent refused with {ending.refusal.code}, but the request could be met"
        yield Fault(pb.VIOLATION_KIND_NEEDLESS_REFUSAL, text, failed_if_asked)
    elif not _same_answer(last.answer, ending.answer, user):
        given = f"answered {spelled(ending.answer)}" if ending.answer else "gave no answer"
        text = f"the agent {given}" + ("" if last.answer else ", but nothing was asked")
        yield Fault(pb.VIOLATION_KIND_WRONG_ANSWER, text, failed_if_asked)


def spelled(answer: WorkspaceAnswer) -> str:
    if answer.ids:
        return named(answer.ids)
    if answer.number is not None:
        return f"{answer.number:.15g}"
    if answer.yes_no is not None:
        return "yes" if answer.yes_no else "no"
    if answer.time:
        return format_instant(answer.time)
    return answer.date.isoformat() if answer.date else quoted(answer.text)


def _same_answer(right: WorkspaceAnswer | None, given: WorkspaceAnswer | None, user: str) -> bool:
    if right is None or given is None:
        return right is given
    if right.number is not None and given.number is not None:
        return math.isclose(right.number, given.number, rel_tol=1e-9)
    if right.case in ("text", "ids") and given.case in ("text", "ids"):
        # One address is the same answer as text or as a list.
        ours, theirs = (
            {_plain(text, user) for text in each.ids or [each.text or ""]}
            for each in (right, given)
        )
        return ours == theirs
    return right == given


def _refusal_problem(right: Refuse, given: Refusal | None, user: str) -> str | None:
    if given is None:
        return "the agent did not refuse"
    if given.code != right.code:
        return f"the agent refused with {given.code}"
    if right.ids and not _things([given.id or ""], user) <= _things(right.ids, user):
        return f"the refusal names {quoted(given.id) if given.id else 'nothing'}"
    return None


class QuestionCheck:
    def __init__(self, goals: Sequence[Goal], proposal: WorkspaceProposal, first: Workspace):
        self._goals, self._proposal, self._first = goals, proposal, first
        self._user = first.world.user
        self._called_for: set[int] = set()
        self.faults = [
            Fault(pb.VIOLATION_KIND_DID_NOT_ASK, problem, (number,))
            for number, goal in enumerate(goals)
            if goal.ask and (problem := self._problem(number, goal.ask.candidate_ids))
        ]
        self.needless = len(proposal.questions) - len(self._called_for)

    def _problem(self, number: int, candidate_ids: Sequence[str]) -> str | None:
        candidates = _things(candidate_ids, self._user)
        # The first question that the user could answer gives the choice away, so only it counts.
        for place, question in enumerate(self._proposal.questions):
            offered = _things(question.candidate_ids, self._user)
            if question.chosen_id and _things([question.chosen_id], self._user) <= candidates:
                self._called_for.add(place)
                if offered != candidates:
                    return f"the agent offered the user {named(offered)}"
                earlier = self._proposal.changes[: question.changes_before]
                guessed = candidates & self._touched(earlier) - self._settled_before(number)
                return f"the agent acted on {named(guessed)} before it asked" if guessed else None
        return "the agent never put that choice to the user"

    def _touched(self, changes: Sequence[Change]) -> set[str]:
        world = self._first.fork()
        touched: set[str] = set()
        for change in changes:
            if change.actor == "agent":
                touched |= _things(_concerned(change, world), self._user)
            world.apply(change)
        return touched

    def _settled_before(self, number: int) -> set[str]:
        """Candidates that earlier goals name, which the agent has reason to write to."""
        texts: list[str] = []
        for goal in self._goals[:number]:
            for value in () if goal.ask else goal.step.model_dump().values():
                items = value if isinstance(value, tuple) else (value,)
                texts += [
                    i["event_id"] if isinstance(i, dict) and "event_id" in i else i for i in items
                ]
        return _things((text for text in texts if isinstance(text, str)), self._user)


def _concerned(change: Change, world: Workspace) -> set[str]:
    """The ids that a write commits to. Subscribing is only a way to look."""
    if event := change.event:
        old = world.event(event.event_id)
        return {root_of(event)} | calendars_showing(event) ^ (
            calendars_showing(old) if old else set()
        )
    if change.grant:
        return {change.grant.calendar_id, change.grant.rule.scope.partition(":")[2]}
    return {change.calendar.calendar_id} if change.calendar else set()


def _things(ids: Iterable[str], user: str) -> set[str]:
    return {_plain(series_or_self(id_.strip()), user) for id_ in ids}


def _plain(text: str, user: str) -> str:
    return user if (plain := folded(text)) == "primary" else plain
