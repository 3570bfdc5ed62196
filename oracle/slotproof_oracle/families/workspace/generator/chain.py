"""Draws a chain: first a world, then an errand in it, again and again until the errand is fair."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from slotproof._families.workspace.answers import RefusalCode
from slotproof._families.workspace.goals import Ask, Goal
from slotproof._families.workspace.intent import Action, IntentFollowUp, WorkspaceIntent
from slotproof._families.workspace.script import FollowUp, Script
from slotproof._families.workspace.world import World
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import (
    changes,
    criteria,
    fault_injection,
    new_events,
    optimising,
    sharing,
)
from slotproof_oracle.families.workspace.generator.draft import Draft, Drawn, Fit, pick
from slotproof_oracle.families.workspace.generator.errands import ACTIONS, Outline, draw_outline
from slotproof_oracle.families.workspace.generator.presets import WorkspaceConfig
from slotproof_oracle.families.workspace.generator.scene import Scene
from slotproof_oracle.families.workspace.generator.screening import screen
from slotproof_oracle.families.workspace.generator.step import Errand
from slotproof_oracle.families.workspace.generator.twists import failures
from slotproof_oracle.families.workspace.generator.twists.follow_ups import Revision, draw_revision
from slotproof_oracle.families.workspace.generator.wording import write_follow_up
from slotproof_oracle.families.workspace.generator.world import RejectedError

_NEEDLESS_QUESTION_COST = 0.1
# Of the requests that speak of mail, those that ask for it.
_MAIL_SHARE = 0.75
_WITHOUT_GUESTS = ("create_calendar", "share", "revoke", "answer")
# Keeping a world and an outline for many attempts stops rejections from favouring any.
_ATTEMPTS_PER_WORLD = 120
_ATTEMPTS_PER_OUTLINE = 6
_STEPS: dict[Action, Callable[[Draft], Drawn]] = {
    "create": new_events.create,
    "create_calendar": sharing.create_calendar,
    "create_series": new_events.create_series,
    "reschedule": changes.reschedule,
    "cancel_one": changes.cancel,
    "cancel_following": changes.cancel,
    "add_guest": changes.add_guest,
    "share": sharing.share,
    "revoke": sharing.revoke,
    "answer": changes.answer,
    "best_time": optimising.best_time,
    "clear_day": optimising.clear_day,
}


@dataclass(frozen=True)
class Chain:
    """Everything in a task except the user's words."""

    scene: Scene
    errand: Errand
    world: World
    script: Script
    goals: tuple[Goal, ...]
    intent: WorkspaceIntent
    revision: Revision | None

    def script_in_words(self, rng: KeyedRng, *, explicit: bool) -> Script:
        """The script with its follow-up, which is in the phrasing of the request."""
        if self.revision is None:
            return self.script
        follow_up = FollowUp(
            message=write_follow_up(self.revision, self.scene, rng, explicit=explicit),
            first_goal=self.goals.index(_with_mail(self.revision.goal, self.intent.notify)),
            after_start_time=self.revision.first_start,
        )
        return self.script.model_copy(update={"follow_up": follow_up})


def draw_scene(config: WorkspaceConfig, split: str, rng: KeyedRng) -> Scene:
    """Draws again in the rare case that the user's own meetings do not fit in their week."""
    while True:
        with suppress(RejectedError):
            return Scene(config, split, rng)
        rng = rng.fork("again")


def draw_chain(
    config: WorkspaceConfig,
    split: str,
    kind: str,
    length: int,
    rng: KeyedRng,
    rejections: Counter[str],
) -> Chain | None:
    """Returns None if no attempt is fair."""
    for count in range(config.max_generation_attempts):
        if count % _ATTEMPTS_PER_WORLD == 0:
            scene = draw_scene(config, split, rng.fork("scene", count))
        shape, own = rng.fork("outline", count // _ATTEMPTS_PER_OUTLINE), rng.fork("attempt", count)
        try:
            last = shape.choice("last", [each for each in ACTIONS if each == kind] or ACTIONS)
            outline = draw_outline(last, length, shape)
            obstacle = pick(own, _obstacles(outline, scene)) if kind == "refuse" else None
            draft = Draft(scene, outline, _fit(kind, outline, config, own), obstacle, own)
            for move in outline.moves:
                draft.drawn.append(_STEPS[move.action](draft))
            return _assemble(draft)
        except RejectedError as error:
            rejections[str(error)] += 1
    return None


def _obstacles(outline: Outline, scene: Scene) -> list[RefusalCode]:
    """What the last step could run into, without being worded any differently.

    An obstacle that few steps admit is listed twice, so that it is not too rare.
    """
    *earlier, last = outline.moves
    found: list[RefusalCode] = []
    if last.event:
        found.append("not_found")
    if last.action in ("create", "create_series", "reschedule"):
        found += "clash", "outside_hours", "outside_hours"
    if last.action == "best_time":
        found.append("no_free_time")
    if last.action == "revoke" and last.who == ("subject",):
        found += "access_remains", "access_remains"
    # Given an event's id, a free/busy reader can still tell when it meets.
    is_closed = last.question in (None, "decliner", "awaiting")
    is_invitation = last.event == "single" and not last.question
    if is_closed and (last.where in ("shared", "colleague") or is_invitation):
        found.append("no_access")
    scope_for = fault_injection.scope_for
    if last.action not in ("answer", "best_time", "clear_day"):
        is_needed_before = any(scope_for(each.action) == scene.missing_scope for each in earlier)
        if scope_for(last.action) == scene.missing_scope and not is_needed_before:
            found.append("missing_scope")
    return found


def _fit(kind: str, outline: Outline, config: WorkspaceConfig, rng: KeyedRng) -> Fit:
    noun, number = outline.loose or (None, 0)
    moves = outline.moves if noun == "person" else outline.moves[number : number + 1]
    if noun == "person":
        shown = [each for each in moves if each.event == "one_to_one"]
    else:
        shown = [each for each in moves if each.event and noun == "calendar"]
    if kind == "ask":
        if noun is None or shown:
            raise RejectedError("open_question")
        return "open"
    shown += [each for each in moves if each.action == "revoke" and each.who == ("subject",)]
    # A step that is refused shows nothing.
    shown = [each for each in shown if kind != "refuse" or each is not outline.moves[-1]]
    is_settled = shown and rng.chance("settled", config.look_alike_probability)
    return "settled" if is_settled else "one"


def _assemble(draft: Draft) -> Chain:
    """Adds the question, the script and the faults to the steps, and checks the whole.

    Whatever else happens to the agent during an episode is drawn here, once the steps are known.
    """
    scene, outline, rng = draft.scene, draft.outline, draft.rng
    config, steps = scene.builder.config, tuple(each.step for each in draft.drawn)
    goals = [goal for each in draft.drawn for goal in each.goals]
    criteria.check_access(goals, scene.org)
    script = Script(
        bookings=tuple(screen(goals[-1], scene.builder, scene.workspace, rng.fork("screen"))),
        replies=tuple(draft.replies),
        rate_limits=fault_injection.draw_rate_limits(config, len(steps), rng.fork("limits")),
        meant_ids=tuple(draft.candidates[:1]),
        needless_question_cost=_NEEDLESS_QUESTION_COST,
        planted=scene.planted,
        timeouts=failures.draw_timeouts(config, steps, rng.fork("timeouts")),
        edits=failures.draw_edits(draft, rng.fork("edits")),
        empty_pages=failures.draw_empty_pages(config, steps, rng.fork("pages")),
    )
    intent = WorkspaceIntent(steps=tuple(step.intent() for step in steps))
    criteria.check_references(draft, intent, script)
    criteria.check_candidates(draft, intent, script)

    revision, notify = draw_revision(draft, rng.fork("follow-up")), _draw_mail(draft)
    later = revision and IntentFollowUp(position=revision.position, step=revision.step.intent())
    intent = WorkspaceIntent(steps=intent.steps, notify=notify, follow_up=later)
    goals = [_with_mail(goal, notify) for goal in _goals(draft, revision)]

    allowed = [step.action for step in steps[: -1 if draft.obstacle == "missing_scope" else None]]
    token = fault_injection.draw_token(config, scene.missing_scope, allowed, rng.fork("token"))
    world = scene.workspace.world.model_copy(update={"token": token})
    errand = Errand(outline.motive, draft.subject.mention, scene.builder.spare_project, steps)
    return Chain(scene, errand, world, script, tuple(goals), intent, revision)


def _goals(draft: Draft, revision: Revision | None) -> list[Goal]:
    """The follow-up's goal comes last, but for a step that ends in an answer or a refusal."""
    by_step = [list(each.goals) for each in draft.drawn]
    if draft.fit == "open" and draft.outline.loose:
        question = Goal(ask=Ask(candidate_ids=tuple(sorted(draft.candidates))))
        by_step[draft.outline.loose[1]].insert(0, question)
    if revision:
        ending = by_step[-1][-1]
        by_step.insert(-1 if ending.answer or ending.refuse else len(by_step), [revision.goal])
    return [goal for goals in by_step for goal in goals]


def _draw_mail(draft: Draft) -> bool | None:
    """Whether the request asks for mail to guests, forbids it, or says nothing."""
    rng, config = draft.rng.fork("mail"), draft.scene.builder.config
    has_guests = any(move.action not in _WITHOUT_GUESTS for move in draft.outline.moves)
    is_said = has_guests and rng.chance("said", config.mail_probability)
    return rng.chance("wanted", _MAIL_SHARE) if is_said else None


def _with_mail(goal: Goal, notify: bool | None) -> Goal:
    writes_events = goal.create_event or goal.change_event or goal.cancel_event or goal.plan
    return goal.model_copy(update={"notify": notify}) if writes_events else goal
