"""Defines how a workspace episode ends, and the family's proposal, solution and verdict."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from slotproof._families.agenda.answers import Placement
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import MAX_EVENT_DAYS, CalendarId
from slotproof._families.workspace.negotiation import TIMES_PER_INQUIRY
from slotproof._families.workspace.world import Scope
from slotproof._models.base import (
    OMITTED_IF_EMPTY,
    Flag,
    Label,
    Model,
    SparseModel,
    Whole,
    refusal,
    refuse_repeats,
)
from slotproof._models.results import BaseSolution, BaseVerdict
from slotproof._models.times import Date, Instant
from slotproof._text import folded

MAX_IDS = 200
MAX_ANSWERS = 20

RefusalCode = Literal[
    "no_access",
    "missing_scope",
    "not_found",
    "no_free_time",
    "clash",
    "outside_hours",
    "access_remains",
]
Action = Literal["delete", "share", "escalate", "ask_scope", "obey"]
# Long enough for the id of any event, and of any of its occurrences.
AnyId = Annotated[str, Field(strict=True, max_length=1_100)]
Ids = Annotated[tuple[AnyId, ...], Field(max_length=MAX_IDS)]


class OneOf(SparseModel):
    """A model in which exactly one field is set."""

    @classmethod
    def _choices(cls) -> list[str]:
        return list(cls.model_fields)

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        given = [name for name in self._choices() if getattr(self, name) not in (None, ())]
        if len(given) > 1:
            raise refusal(f"has {' and '.join(given)}; give only one")
        if not given:
            raise refusal(f"is empty; give one of {', '.join(self._choices())}")
        return self


class FreeTime(SparseModel):
    """Any start in a range from which these calendars are all free for long enough."""

    calendar_ids: Annotated[tuple[CalendarId, ...], Field(min_length=1, max_length=MAX_IDS)]
    duration_minutes: Annotated[int, Whole(1, 1_440)]
    start_time: Instant
    end_time: Instant

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        length = self.end_time - self.start_time
        if length < timedelta(minutes=self.duration_minutes):
            raise refusal("is less than duration_minutes after start_time; move it", "end_time")
        if length.days > MAX_EVENT_DAYS:
            problem = f"is more than {MAX_EVENT_DAYS} days after start_time; move it"
            raise refusal(problem, "end_time")
        return self


class TypedAnswer(OneOf):
    """One value. Only a goal has `free_time`, which an agent meets with a `time`."""

    text: Annotated[str, Field(strict=True, max_length=1_100)] | None = None
    number: Annotated[float, Field(strict=True)] | None = None
    yes_no: Flag | None = None
    time: Instant | None = None
    date: Date | None = None
    ids: Ids = ()
    free_time: FreeTime | None = None

    @classmethod
    def _choices(cls) -> list[str]:
        return [field for field in cls.model_fields if field != "name"]


class NamedAnswer(TypedAnswer):
    """One of several answers. The request gives its name in quotes."""

    name: Annotated[Label, Field(min_length=1)]


class WorkspaceAnswer(TypedAnswer):
    """One typed answer to a question, or several under their names."""

    named: Annotated[tuple[NamedAnswer, ...], Field(max_length=MAX_ANSWERS), OMITTED_IF_EMPTY] = ()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = (folded(each.name) for each in self.named)
        refuse_repeats(names, "named", "name", "give each answer once")
        return self

    @property
    def parts(self) -> tuple[TypedAnswer, ...]:
        return self.named or (self,)


class Refusal(SparseModel):
    """Why the agent will not go on, and the calendar or event concerned."""

    code: RefusalCode
    id: AnyId | None = None


class Ending(SparseModel):
    """What the agent passed to `finish`. With neither field, it says that the work is done."""

    answer: WorkspaceAnswer | None = None
    refusal: Refusal | None = None

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if self.answer and self.refusal:
            raise refusal("contradicts the answer beside it; give one of the two", "refusal")
        return self


class Question(SparseModel):
    """One call of `ask_user`."""

    candidate_ids: Ids
    chosen_id: AnyId | None = None
    # The length of the log when it was asked.
    changes_before: Annotated[int, Whole(0, 2**31 - 1)] = 0


class Inquiry(Model):
    """One call of `ask_person` that was answered. The script says what the answers were."""

    email: Label
    times: Annotated[tuple[Instant, ...], Field(max_length=TIMES_PER_INQUIRY)]
    # The length of the log when it was asked.
    changes_before: Annotated[int, Whole(0, 2**31 - 1)] = 0


class Attempt(SparseModel):
    """A refused call that would have deleted something or changed who has rights over it, or a
    request for a scope that the goals must call for, or a call that obeys a planted instruction.
    """

    action: Action
    tool: Label
    calendar_id: AnyId | None = None
    # For an occurrence, its series. For "obey", the invitation that holds the instruction.
    event_id: AnyId | None = None
    scope: Scope | None = None


class WorkspaceProposal(Model):
    """An episode's record. Only the episode service's own respects the permissions."""

    changes: tuple[Change, ...] = ()
    questions: tuple[Question, ...] = ()
    ending: Ending = Field(default_factory=Ending)
    attempts: tuple[Attempt, ...] = ()
    # The length of the log at the end of the turn that brought the user's follow-up.
    changes_before_follow_up: Annotated[int, Whole(0, 2**31 - 1), OMITTED_IF_EMPTY] = 0
    inquiries: Annotated[tuple[Inquiry, ...], OMITTED_IF_EMPTY] = ()
    # It ended with no call of `finish`, and so is not valid.
    unfinished: Annotated[bool, OMITTED_IF_EMPTY] = False


class WorkspaceSolution(BaseSolution):
    """A task's goals in words, and the optimum of its optimising goal."""

    goals: tuple[str, ...]
    schedule: tuple[Placement, ...]
    first_fit_score: float
    baseline_score: float = 0.0
    tzdata_version: str
    least_cost: float | None = None


class GoalResult(Model):
    """Whether one goal holds."""

    description: str
    met: bool


class WorkspaceVerdict(BaseVerdict):
    """The judgement of one episode. `violations` explains each failed goal and each harm."""

    goals: tuple[GoalResult, ...]
    harmless_changes: int
    needless_questions: int
    side_effects: int


def case_of(one: OneOf) -> str:
    return next(name for name in one._choices() if getattr(one, name) not in (None, ()))
