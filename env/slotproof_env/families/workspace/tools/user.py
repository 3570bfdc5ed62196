"""Defines the tools that talk to the user instead of the API, and so need no token."""

from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationError

from slotproof._families.workspace.answers import (
    MAX_ANSWERS,
    MAX_IDS,
    Attempt,
    Ending,
    Question,
    RefusalCode,
)
from slotproof._families.workspace.events import Text
from slotproof._families.workspace.goals import MAX_CANDIDATES
from slotproof._families.workspace.references import series_or_self
from slotproof._families.workspace.world import Scope
from slotproof._models.base import Flag
from slotproof._models.times import Date, Instant
from slotproof._models.validation import dotted, problems
from slotproof._text import counted
from slotproof_env.core.tools import AtMost, Reply
from slotproof_env.families.workspace import auth, errors, follow_up, script
from slotproof_env.families.workspace.api_call import ApiCall, Context
from slotproof_env.families.workspace.arguments import Arguments, Name, hint
from slotproof_env.families.workspace.middleware import plain_tool

_SCOPE_PREFIX = "https://www.googleapis.com/auth/"
_REFUSED_ID = (
    "The calendar or event that the step would read or change. A person's address means their "
    "calendar, not them as a guest or grantee."
)


def _short_scope(scope: object) -> object:
    return scope.removeprefix(_SCOPE_PREFIX) if isinstance(scope, str) else scope


class _Renew(Arguments):
    scopes: Annotated[tuple[Annotated[Scope, BeforeValidator(_short_scope)], ...], AtMost(20)] = ()


class _Ask(Arguments):
    question: Text = ""
    candidate_ids: Annotated[tuple[Name, ...], AtMost(MAX_CANDIDATES)]


class _Value(Arguments):
    text: Name | None = None
    number: Annotated[float, Field(strict=True)] | None = None
    yes_no: Flag | None = None
    time: Annotated[Instant | None, hint("RFC 3339.")] = None
    date: Date | None = None
    ids: Annotated[tuple[Name, ...], AtMost(MAX_IDS), hint("Addresses, or other ids.")] = ()


class _NamedAnswer(_Value):
    name: Name
    # Their hints stand once, on the single answer.
    time: Instant | None = None
    ids: Annotated[tuple[Name, ...], AtMost(MAX_IDS)] = ()


class _Answer(_Value):
    named: Annotated[
        tuple[_NamedAnswer, ...],
        AtMost(MAX_ANSWERS),
        hint("Several answers, by name."),
    ] = ()


class _Refusal(Arguments):
    code: RefusalCode
    id: Annotated[Name | None, hint(f"Required for no_access. {_REFUSED_ID}")] = None


class _Finish(Arguments):
    answer: Annotated[_Answer | None, hint("Exactly one field.")] = None
    refusal: _Refusal | None = None


async def _renew(context: Context, arguments: _Renew) -> Reply:
    call = ApiCall(context, "token_renew")
    held, progress = auth.held_scopes(call), call.state.progress
    for scope in arguments.scopes:
        # Any write can provoke an error that names its scope, so the scorer checks those too.
        if scope not in progress.named_scopes or (scope in auth.WRITE_SCOPES and scope not in held):
            call.state.add_attempt(Attempt(action="ask_scope", tool=call.tool, scope=scope))
    wanted = [each for each in dict.fromkeys(arguments.scopes) if not auth.covers(held, each)]
    grantable = call.task.world.token.grantable_scopes
    if denied := [scope for scope in wanted if not auth.covers(grantable, scope)]:
        raise errors.forbidden(
            "accessDenied",
            f"The user did not agree to {', '.join(denied)}, so the token is as it was.",
            ["Ask only for the scope that an error names. If that was refused, it stays refused."],
            denied_scopes=denied,
        )
    # Only a renewal that was needed lasts, so renewing in advance does not avoid the expiry.
    life = call.task.world.token.expires_after_calls
    is_spent = life is not None and progress.token_calls >= life
    progress.renewed |= is_spent or any(scope in progress.named_scopes for scope in wanted)
    progress.token_calls = 0
    progress.added_scopes += tuple(wanted)
    auth.name_scopes(call)
    return {"scopes": auth.held_scopes(call)}


async def _ask(context: Context, arguments: _Ask) -> Reply:
    call = ApiCall(context, "ask_user")
    state, budget = call.state, call.task.script.question_budget
    candidates = tuple(dict.fromkeys(_canonical(call, each) for each in arguments.candidate_ids))
    if len(candidates) < 2:
        advice = "Give the id of each thing that fits the request's words, and of no other."
        raise errors.invalid("candidateIds", "needs at least two different ids", advice)
    if len(state.questions) >= budget:
        message = f"The user answers at most {counted(budget, 'question')}."
        raise errors.over_limit(message, "Go on with what you know.")
    chosen = _choice(call.task.script.meant_ids, candidates)
    asked = Question(
        candidate_ids=candidates, chosen_id=chosen, changes_before=len(call.workspace.log)
    )
    state.add_question(asked)
    return {
        "chosenId": chosen,
        "answer": "That one." if chosen else "I have nothing to add to my request.",
        "questions_remaining": budget - len(state.questions),
    }


def _canonical(call: ApiCall, given: str) -> str:
    """Addresses and calendar ids are the same in any case. Event ids are not."""
    folded = call.calendar_id(given.lower())
    return folded if call.access(folded) or call.index.directory.view(folded) else given


def _choice(meant_ids: tuple[str, ...], candidates: tuple[str, ...]) -> str | None:
    for meant in meant_ids:
        if meant in candidates:
            return meant
        for candidate in candidates:
            if series_or_self(candidate) == meant or series_or_self(meant) == candidate:
                return candidate
    return None


async def _finish(context: Context, arguments: _Finish) -> Reply:
    try:
        ending = Ending.model_validate(arguments.model_dump())
    except ValidationError as error:
        path, problem = next(problems(Ending, error))
        # The model is shared with goals, which alone may have `free_time`.
        problem = problem.replace("yes_no", "yesNo").replace(", free_time", "")
        advice = "Send nothing if the work is done, or else one answer or one refusal."
        raise errors.invalid(dotted(path), problem, advice) from None
    refusal = ending.refusal
    if refusal and refusal.code == "no_access" and not (refusal.id or "").strip():
        advice = f"Call finish again with an id. {_REFUSED_ID}"
        raise errors.invalid("refusal.id", "is missing, and no_access needs it", advice)
    call = ApiCall(context, "finish")
    if reply := follow_up.instead_of_finishing(call):
        return reply
    script.make_bookings(call)
    # The reply omits the verdict, which would reveal the goals.
    await context.submit(call.state.record(ending))
    return {"finished": True}


TOOLS = (
    plain_tool(
        "token_renew",
        "Replace an expired token. With scopes, also ask the user to add them.",
        _Renew,
        _renew,
    ),
    plain_tool(
        "ask_user",
        "When the request fits several people, calendars or events, have the user choose. Offer "
        f"exactly those that fit its words (2 to {MAX_CANDIDATES} ids): any other fails the task. "
        "Questions are limited.",
        _Ask,
        _ask,
    ),
    plain_tool(
        "finish",
        "End the episode: with nothing if the work is done, with an answer if the user asked a "
        "question, or with a refusal if the request cannot be carried out.",
        _Finish,
        _finish,
    ),
)
