"""Defines the tool that asks a colleague about their busy time. It needs no token."""

from datetime import datetime, timedelta
from typing import Annotated

from slotproof._families.workspace.answers import Inquiry
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import Email
from slotproof._families.workspace.negotiation import TIMES_PER_INQUIRY, stretch_at, stretches_of
from slotproof._text import counted
from slotproof._zones import zone_named
from slotproof_common.workspace.state import Workspace
from slotproof_env.core.tools import AtMost, Reply
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import ApiCall, Context
from slotproof_env.families.workspace.arguments import Arguments, Bound, hint
from slotproof_env.families.workspace.events.views import stamp
from slotproof_env.families.workspace.middleware import plain_tool

_ADVICE = "Go on with what you know."
_SECOND = timedelta(seconds=1)


class _Ask(Arguments):
    email: Email
    times: Annotated[tuple[Bound, ...], AtMost(TIMES_PER_INQUIRY), hint("RFC 3339.")]


async def _ask(context: Context, arguments: _Ask) -> Reply:
    call, email = ApiCall(context, "ask_person"), arguments.email
    state, negotiation = call.state, call.task.script.negotiation
    if negotiation is None:
        raise errors.over_limit("Colleagues answer no questions in this episode.", _ADVICE)
    if email == call.user:
        raise errors.invalid("email", "is the user's own", "Give a colleague's address.")
    if email not in call.base.people:
        what, advice = "colleague with the address", "Search by name with directory_search."
        raise errors.not_found("email", email, what, advice)
    if not arguments.times:
        raise errors.invalid("times", "is empty", "Give a time at which they are busy.")
    left = negotiation.budget - len(state.inquiries)
    own = negotiation.budget_per_person - sum(each.email == email for each in state.inquiries)
    if not left:
        limit = counted(negotiation.budget, "question")
        raise errors.over_limit(f"Colleagues answer at most {limit} in all.", _ADVICE)
    if not own:
        limit = counted(negotiation.budget_per_person, "question")
        raise errors.over_limit(f"Each colleague answers at most {limit}.", _ADVICE)
    times = tuple(dict.fromkeys(arguments.times))
    state.add_inquiry(Inquiry(email=email, times=times, changes_before=len(call.workspace.log)))
    answers = [_answer(call, email, time, times) for time in times]
    greetings = (each.greeting for each in negotiation.colleagues if each.email == email)
    if greeting := next(greetings, None):
        answers[0]["reply"] = f"{greeting} {answers[0]['reply']}"
    return {
        "answers": answers,
        "questions_remaining": left - 1,
        "questions_remaining_for_them": min(left, own) - 1,
    }


def _answer(call: ApiCall, email: str, time: datetime, asked: tuple[datetime, ...]) -> Reply:
    """It does not depend on the agent's writes, so the same question gets the same words."""
    script = call.task.script
    zone = zone_named(call.base.people[call.user].time_zone or call.task.world.time_zone)
    stretches = stretches_of(script.negotiation, email)
    if stretch := stretch_at(stretches, time):
        start, end = stamp(stretch.start_time, zone), stamp(stretch.end_time, zone)
        words, offered = stretch.reply, stretch.offers_start_time
        # The offered stretch has an answer of its own in this call, which consents to it too.
        covered = (stretch_at(stretches, each) for each in asked)
        if stretch.offer and offered and stretch_at(stretches, offered) in covered:
            words = words.replace(stretch.offer, "").strip()
        return {"start": start, "end": end, "reply": words}
    bookings = (Change(actor="script", event=each.event) for each in script.bookings)
    is_busy = Workspace(call.base, bookings).busy(email, time, time + _SECOND)
    reply = "I can't move what I have then." if is_busy else "I have nothing in my calendar then."
    return {"time": stamp(time, zone), "reply": reply}


TOOLS = (
    plain_tool(
        "ask_person",
        f"Ask if a colleague would move what they have at up to {TIMES_PER_INQUIRY} times. A call "
        "is one question, and those are limited. Each time covers only its answer's start to end, "
        "usually a clock hour.",
        _Ask,
        _ask,
    ),
)
