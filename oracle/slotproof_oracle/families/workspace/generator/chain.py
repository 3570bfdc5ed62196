"""Draws a chain: first a world, then an errand in it, again and again until the errand is fair."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from slotproof._families.workspace.answers import RefusalCode
from slotproof._families.workspace.goals import Ask, Goal
from slotproof._families.workspace.intent import Action, WorkspaceIntent
from slotproof._families.workspace.script import Script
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
from slotproof_oracle.families.workspace.generator.vocabulary import Vocabulary
from slotproof_oracle.families.workspace.generator.world import RejectedError

_NEEDLESS_QUESTION_COST = 0.1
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
    """Everything in a task except the text of its request."""

    scene: Scene
    errand: Errand
    world: World
    script: Script
    goals: tuple[Goal, ...]
    intent: WorkspaceIntent


def draw_scene(config: WorkspaceConfig, words: Vocabulary, rng: KeyedRng) -> Scene:
    """Draws again in the rare case that the user's own meetings do not fit in their week."""
    while True:
        with suppress(RejectedError):
            return Scene(config, words, rng)
        rng = rng.fork("again")


def draw_chain(
    config: WorkspaceConfig,
    words: Vocabulary,
    kind: str,
    length: int,
    rng: KeyedRng,
    rejections: Counter[str],
) -> Chain | None:
    """Returns None if no attempt is fair."""
    for count in range(config.max_generation_attempts):
        if count % _ATTEMPTS_PER_WORLD == 0:
            scene = draw_scene(config, words, rng.fork("scene", count))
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
    goals: list[Goal] = []
    for number, each in enumerate(draft.drawn):
        if draft.fit == "open" and outline.loose and outline.loose[1] == number:
            goals.append(Goal(ask=Ask(candidate_ids=tuple(sorted(draft.candidates)))))
        goals += each.goals
    criteria.check_access(goals, scene.org)
    script = Script(
        bookings=tuple(screen(goals[-1], scene.builder, scene.workspace, rng.fork("screen"))),
        replies=tuple(draft.replies),
        rate_limits=fault_injection.draw_rate_limits(config, len(steps), rng.fork("limits")),
        meant_ids=tuple(draft.candidates[:1]),
        needless_question_cost=_NEEDLESS_QUESTION_COST,
    )
    intent = WorkspaceIntent(steps=tuple(step.intent() for step in steps))
    criteria.check_references(draft, intent, script)
    criteria.check_candidates(draft, intent, script)

    allowed = [step.action for step in steps[: -1 if draft.obstacle == "missing_scope" else None]]
    token = fault_injection.draw_token(config, scene.missing_scope, allowed, rng.fork("token"))
    world = scene.workspace.world.model_copy(update={"token": token})
    errand = Errand(outline.motive, draft.subject.mention, scene.builder.spare_project, steps)
    return Chain(scene, errand, world, script, tuple(goals), intent)
