"""Words a follow-up, and the sentence about mail that can end a request."""

from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import phrases
from slotproof_oracle.families.workspace.generator.naming import Phraser
from slotproof_oracle.families.workspace.generator.scene import Scene
from slotproof_oracle.families.workspace.generator.twists.follow_ups import Revision
from slotproof_oracle.families.workspace.generator.twists.texts import say


def write_follow_up(revision: Revision, scene: Scene, rng: KeyedRng, *, explicit: bool) -> str:
    split, revised = scene.split, revision.revised
    if revised.step.event is None:
        key = "new_series" if revised.step.action == "create_series" else "new_event"
        event = say(split, rng, key, title=revised.step.details["title"])
    elif explicit:
        event = f"event {revised.step.event.id}"
    else:
        event = say(split, rng, "moved_event", title=revised.title)
    parts = _parts(revision, scene, rng, explicit)
    step = say(split, rng, revision.step.action, event=event, **parts)
    return say(split, rng, "follow_up", step=step)


def with_mail(request: str, notify: bool | None, split: str, rng: KeyedRng) -> str:
    if notify is None:
        return request
    return f"{request}\n\n{say(split, rng, 'mail' if notify else 'no_mail')}"


def _parts(revision: Revision, scene: Scene, rng: KeyedRng, explicit: bool) -> dict[str, str]:
    step, style = revision.step, rng.choice("clock", phrases.CLOCK_STYLES)
    phraser = Phraser(scene.builder, scene.split, explicit, step, None, style, rng)
    if step.people:
        return {"people": phraser.people()}
    return {"at": phraser.start()} if step.time else {}
