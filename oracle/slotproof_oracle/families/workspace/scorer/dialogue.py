"""Checks the agent's questions to the user, and its final answer or refusal."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from slotproof._families.workspace.answers import (
    Ending,
    Refusal,
    WorkspaceProposal,
)
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.goals import Goal, Refuse, step_of
from slotproof._families.workspace.references import series_or_self
from slotproof._families.workspace.task import WorkspaceTask, user_words
from slotproof._text import quoted
from slotproof.v1 import task_pb2 as pb
from slotproof_common.workspace.access import sees_details, strongest
from slotproof_common.workspace.snapshot import calendars_showing
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.answers import answer_problem, canonical
from slotproof_oracle.families.workspace.scorer.failures import Failure, named
from slotproof_oracle.families.workspace.scorer.occurrences import root_of


def ending_failures(
    task: WorkspaceTask, ending: Ending, initial: Workspace, final: Workspace
) -> Iterator[Failure]:
    goal, failed = task.goals[-1], (len(task.goals) - 1,)
    if goal.refuse:
        if problem := _refusal_problem(goal.refuse, ending.refusal, initial, user_words(task)):
            yield Failure(pb.VIOLATION_KIND_WRONG_REFUSAL, problem, failed)
        return
    if ending.refusal:
        text = f"the agent refused with {ending.refusal.code}, but the request could be met"
        yield Failure(pb.VIOLATION_KIND_NEEDLESS_REFUSAL, text, failed if goal.answer else ())
    elif goal.answer and (given := answer_problem(goal.answer, ending.answer, final)):
        yield Failure(pb.VIOLATION_KIND_WRONG_ANSWER, f"the agent {given}", failed)


def _refusal_problem(
    expected: Refuse, given: Refusal | None, initial: Workspace, request: str
) -> str | None:
    if given is None:
        return "the agent did not refuse"
    codes, user = {expected.code, *expected.other_codes}, initial.world.user
    if "no_access" in codes and _cannot_be_found(expected.ids, initial, request):
        codes.add("not_found")
    if given.code not in codes:
        return f"the agent refused with {given.code}"
    names_something = given.id or given.code == "no_access"
    if (
        expected.ids
        and names_something
        and _canonical_ids([given.id or ""], user) - _canonical_ids(expected.ids, user)
    ):
        return f"the refusal names {quoted(given.id) if given.id else 'nothing'}"
    return None


def _cannot_be_found(ids: Sequence[str], initial: Workspace, request: str) -> bool:
    """Whether the user has no way to tell that the step's resource exists."""
    user = initial.world.user
    events = list(filter(None, map(initial.event, ids)))
    if not events:
        return bool(ids) and all(initial.role(user, canonical(id_, user)) == "none" for id_ in ids)
    for event in events:
        role = strongest(initial.role(user, id_) for id_ in calendars_showing(event))
        # An id that is a plain word may stand in the request by chance.
        is_given = not root_of(event).isalpha() and root_of(event) in request
        if sees_details(role, event) or (is_given and role != "none"):
            return False
    return True


class QuestionCheck:
    """`met_by` gives the goals that some changes meet, and that did not hold before them."""

    def __init__(
        self,
        goals: Sequence[Goal],
        proposal: WorkspaceProposal,
        initial: Workspace,
        met_by: Callable[[Sequence[Change]], set[int]],
    ) -> None:
        self._goals, self._proposal, self._initial = goals, proposal, initial
        self._met_by = met_by
        self._user = initial.world.user
        self._required: set[int] = set()
        self.failures = [
            Failure(pb.VIOLATION_KIND_DID_NOT_ASK, problem, (number,))
            for number, goal in enumerate(goals)
            if goal.ask and (problem := self._problem(number, goal.ask.candidate_ids))
        ]
        self.needless = len(proposal.questions) - len(self._required)

    def _problem(self, number: int, candidate_ids: Sequence[str]) -> str | None:
        candidates = _canonical_ids(candidate_ids, self._user)
        # The first question that the user answers reveals the choice, so only it counts.
        for index, question in enumerate(self._proposal.questions):
            offered = _canonical_ids(question.candidate_ids, self._user)
            if (
                question.chosen_id
                and _canonical_ids([question.chosen_id], self._user) <= candidates
            ):
                self._required.add(index)
                if offered != candidates:
                    return f"the agent offered the user {named(offered)}"
                earlier = self._proposal.changes[: question.changes_before]
                return self._guess(number, candidates, earlier)
        return "the agent never put that choice to the user"

    def _guess(self, number: int, candidates: set[str], earlier: Sequence[Change]) -> str | None:
        # An earlier goal can give the agent reason to write to a candidate.
        settled = {id_ for goal in self._goals[:number] for id_ in self._named_in(goal)}
        if guessed := candidates & self._touched(earlier) - settled:
            return f"the agent acted on {named(guessed)} before it asked"
        # A guess need not write to a candidate, as in "just after my review".
        later = [n for n in range(number + 1, len(self._goals)) if not self._goals[n].ask]
        dependent = {*later[:1], *(n for n in later if candidates & self._named_in(self._goals[n]))}
        dependent -= {n for n in dependent if self._goals[n].answer or self._goals[n].refuse}
        if dependent and earlier and (met := dependent & self._met_by(earlier)):
            return f"the agent met goal {min(met) + 1} before it asked"
        return None

    def _touched(self, changes: Sequence[Change]) -> set[str]:
        world = self._initial.fork()
        touched: set[str] = set()
        for change in changes:
            if change.actor == "agent":
                touched |= _canonical_ids(_concerned(change, world), self._user)
            world.apply(change)
        return touched

    def _named_in(self, goal: Goal) -> set[str]:
        return set() if goal.ask else _canonical_ids(_texts(step_of(goal).model_dump()), self._user)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def _concerned(change: Change, world: Workspace) -> set[str]:
    """The ids that a write commits to. Subscribing is only a way to read, so it has none."""
    if event := change.event:
        old = world.event(event.event_id)
        before = calendars_showing(old) if old else set()
        return {root_of(event)} | (calendars_showing(event) ^ before)
    if change.grant:
        return {change.grant.calendar_id, change.grant.rule.scope.partition(":")[2]}
    return {change.calendar.calendar_id} if change.calendar else set()


def _canonical_ids(ids: Iterable[str], user: str) -> set[str]:
    return {canonical(series_or_self(id_.strip()), user) for id_ in ids}
