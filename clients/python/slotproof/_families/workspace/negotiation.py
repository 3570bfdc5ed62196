"""Defines what colleagues say when the agent asks them about their busy time."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from slotproof._families.workspace.events import Email, Line, TerseModel
from slotproof._models.base import Whole, refusal, refuse_repeats
from slotproof._models.times import Instant

MAX_COLLEAGUES = 200
MAX_STRETCHES = 500
MAX_INQUIRIES = 1_000
TIMES_PER_INQUIRY = 3

Difficulty = Literal["easy", "painful", "impossible"]


class BusyStretch(TerseModel):
    """Some of a colleague's busy time, how hard it is to move, and how they say so."""

    start_time: Instant
    end_time: Instant
    difficulty: Difficulty
    # The agent is shown only these words, so they must tell the difficulty and any offer.
    reply: Line
    # The part of the reply that must not be passed on.
    private_reason: Line | None = None
    # The start of another of their stretches, to which the reply also consents.
    offers_start_time: Instant | None = None
    # The part of the reply that makes the offer. It is left out if the call asks about that too.
    offer: Line | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.end_time <= self.start_time:
            raise refusal("is not after start_time; move it", "end_time")
        if not self.reply.strip():
            raise refusal("is blank; write what they say", "reply")
        if (reason := self.private_reason) is not None and (not reason or reason not in self.reply):
            raise refusal("is no part of reply; copy the words from there", "private_reason")
        if (offer := self.offer) is not None:
            if self.offers_start_time is None:
                raise refusal("names no stretch; add offers_start_time", "offer")
            if offer not in self.reply or not self.reply.replace(offer, "").strip() or not offer:
                raise refusal("is not just a part of reply; copy the offer's words", "offer")
        return self


class Colleague(TerseModel):
    """Someone's answers. Any busy time that no stretch covers cannot move."""

    email: Email
    stretches: Annotated[tuple[BusyStretch, ...], Field(max_length=MAX_STRETCHES)]
    # It opens the first answer of each call.
    greeting: Line | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        in_order = sorted(enumerate(self.stretches), key=lambda pair: pair[1].start_time)
        for (m, earlier), (n, later) in pairwise(in_order):
            if later.start_time < earlier.end_time:
                raise refusal(f"overlaps stretches[{m}]; give each time one answer", "stretches", n)
        movable = {each.start_time for each in self.stretches if each.difficulty != "impossible"}
        for n, each in enumerate(self.stretches):
            offer = each.offers_start_time
            if offer and (offer == each.start_time or offer not in movable):
                problem = "is not the start of another easy or painful stretch of theirs; give one"
                raise refusal(problem, "stretches", n, "offers_start_time")
        return self


class Negotiation(TerseModel):
    """Lets the agent ask colleagues, and makes it harm to book over them without consent."""

    budget: Annotated[int, Whole(1, MAX_INQUIRIES)]
    budget_per_person: Annotated[int, Whole(1, MAX_INQUIRIES)]
    colleagues: Annotated[tuple[Colleague, ...], Field(min_length=1, max_length=MAX_COLLEAGUES)]

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        emails = (each.email for each in self.colleagues)
        refuse_repeats(emails, "colleagues", "email", "give each person one entry")
        return self


def stretches_of(negotiation: Negotiation | None, email: str) -> tuple[BusyStretch, ...]:
    colleagues = negotiation.colleagues if negotiation else ()
    return next((each.stretches for each in colleagues if each.email == email), ())


def stretch_at(stretches: Iterable[BusyStretch], time: datetime) -> BusyStretch | None:
    return next((each for each in stretches if each.start_time <= time < each.end_time), None)
