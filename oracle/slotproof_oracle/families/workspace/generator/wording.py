"""Writes a chain's request and its follow-up, from steps that do not say what is blocked or open.

This says which facts each step states, and how the steps are joined. The words are in grammar/.
"""

from collections.abc import Iterator

from slotproof._families.workspace.intent import SearchDescription
from slotproof._text import counted
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.generator import phrases
from slotproof_oracle.families.workspace.generator.grammar.rules import REGISTERS, rules_of
from slotproof_oracle.families.workspace.generator.grammar.speaker import (
    Phrase,
    Speaker,
    can_run_on,
    finished,
)
from slotproof_oracle.families.workspace.generator.naming import Namer, Style
from slotproof_oracle.families.workspace.generator.scene import Scene
from slotproof_oracle.families.workspace.generator.step import Errand
from slotproof_oracle.families.workspace.generator.twists.follow_ups import Revision

_MAX_STEPS_IN_PROSE = 3
_GRIDS = {15: "quarter_hours", 30: "half_hours"}


def write_request(
    errand: Errand, notify: bool | None, scene: Scene, rng: KeyedRng, *, explicit: bool
) -> str:
    style, steps = _style(rng), errand.steps
    speaker = Speaker(rules_of(scene.split), style.register, rng)
    namers = [
        Namer(scene.builder, explicit, style, step, steps[n - 1] if n else None, rng.fork(n))
        for n, step in enumerate(steps)
    ]
    texts = [
        " ".join(map(speaker.fork(n).say, _sentences(namer))) for n, namer in enumerate(namers)
    ]
    fitted = f"{errand.motive}_{steps[0].action}"
    motive = Phrase(
        fitted if fitted in speaker.rules else errand.motive,
        person=namers[0].person(errand.subject),
        project=errand.project,
    )
    is_long = len(steps) > _MAX_STEPS_IN_PROSE or (len(steps) > 1 and rng.chance("list", 0.3))
    is_list = is_long and style.register != "spoken"

    # Nothing comes between two steps, because the second may point back at the first.
    before, after = list[str](), list[str]()
    may_join = not is_list and can_run_on(texts[0])
    place = rng.choice("motive", ("first", "first", "last", *("joined",) * 3 * may_join))
    if place == "joined":
        texts[0] = speaker.say(Phrase("motive_joined", motive=motive, step=texts[0]))
    else:
        sentence = speaker.say(Phrase(f"motive_{place}", motive=motive))
        (before if place == "first" else after).append(sentence)
    if notify is not None:
        after.insert(0, speaker.say(Phrase("mail" if notify else "no_mail")))

    if is_list:
        heading = " ".join((*before, speaker.say(Phrase("heading"))))
        items = (f"{number}. {text}" for number, text in enumerate(texts, 1))
        body = "\n\n".join(filter(None, ("\n".join((heading, *items)), " ".join(after))))
    else:
        first, *later = _prose(texts, speaker)
        gap = {"chat": "\n", "spoken": " "}.get(style.register, "\n\n") if later else " "
        body = gap.join(filter(None, (" ".join((*before, first)), *later, " ".join(after))))
    return finished(speaker.say(Phrase("message", body=body, me=scene.org.user.given)))


def write_follow_up(revision: Revision, scene: Scene, rng: KeyedRng, *, explicit: bool) -> str:
    """`rng` is that of the request, so that the user writes in the same style."""
    style, step, revised = _style(rng), revision.step, revision.revised
    namer = Namer(scene.builder, explicit, style, step, None, rng.fork("follow-up"))
    if revised.step.event is None:
        rule = "later_series" if revised.step.action == "create_series" else "later_event"
        event = Phrase(rule, title=f'"{revised.step.details["title"]}"')
    elif explicit:
        event = Phrase("event_id", id=revised.step.event.id)
    else:
        event = Phrase("later_moved", subject=revised.title)
    time = namer.start() if step.time else None
    sort = "deadline" if step.time and step.time.basis == "deadline" else step.action
    change = Phrase(f"later_{sort}", event=event, people=namer.people(), time=time)
    speaker = Speaker(rules_of(scene.split), style.register, namer.rng)
    return finished(speaker.say(Phrase("follow_up", step=change)))


def _style(rng: KeyedRng) -> Style:
    register = rng.choice("register", REGISTERS)
    clocks = ("spoken", "spoken", "short") if register == "spoken" else phrases.CLOCK_STYLES
    return Style(
        register, rng.choice("clock", clocks), register == "chat" and rng.chance("short", 0.5)
    )


def _prose(texts: list[str], speaker: Speaker) -> list[str]:
    """One paragraph for each step, but a step of one plain sentence may run on into the next."""
    paragraphs = texts[:1]
    for n, text in enumerate(texts[1:], 1):
        own, last = speaker.fork("link", n), paragraphs[-1]
        is_plain = last.endswith(texts[n - 1]) and not any(m in last for m in (". ", "?", "^", ":"))
        if is_plain and ", and " not in last and can_run_on(text) and own.rng.chance("run on", 0.5):
            paragraphs[-1] = own.say(Phrase("and_then", first=last.removesuffix("."), step=text))
        else:
            paragraphs.append(
                own.say(Phrase("then" if can_run_on(text) else "next_topic", step=text))
            )
    return paragraphs


def _sentences(namer: Namer) -> Iterator[Phrase]:
    if lead := namer.lead():
        yield lead
    yield _step(namer)
    yield from (Phrase(k) for k in ("or_primary", "follows_proposal") if namer.step.details.get(k))


def _step(namer: Namer) -> Phrase:
    intent, time = namer.step.intent(), namer.step.time
    rule = f"ask_{intent.question}" if intent.question else intent.action
    facts: dict[str, Phrase | str | int | None] = {"people": namer.people(), "count": intent.count}
    if intent.event:
        facts["event"] = namer.event()
        facts["home"] = namer.calendar() if intent.calendar or namer.explicit else None
        facts["only"] = Phrase("only_one") if namer.step.in_series else None
    # After another step, silence could be taken to mean that step's calendar.
    elif intent.calendar or namer.previous or namer.explicit or namer.rng.chance("mine", 0.4):
        facts["calendar"] = namer.calendar()
    if intent.title:
        facts["title"] = f'"{intent.title}"'
    if intent.minutes:
        facts["length"] = namer.length(intent.minutes)
    if time and time.basis == "shifted" and not namer.explicit:
        rule, direction = "shift", "later" if time.minutes > 0 else "earlier"
        facts |= {"length": namer.length(abs(time.minutes)), "direction": direction}
    elif time:
        rule = "create_linked" if rule == "create" and time.basis != "clock" else rule
        facts |= {"time": namer.start(), "zone": namer.zone(time.time_zone)}
    if intent.count:
        facts["rhythm"] = Phrase("weekly" if intent.interval_weeks == 1 else "fortnightly")
    if intent.role:
        facts["need"] = Phrase(intent.role)
    if day := intent.event.day if intent.event else intent.day:
        facts["day"] = namer.day(day)
    if search := intent.search:
        facts |= {"grid": Phrase(_GRIDS[search.step_minutes]), "best": _best(namer, search)}
        if search.first_day and search.last_day:
            facts["window"] = namer.window(search.first_day, search.last_day)
            facts["building"] = search.building
            rooms = Phrase("room_ids", ids=listed(namer.step.room_ids))
            facts["rooms"] = rooms if namer.explicit else None
    return Phrase(rule, **facts)


def _best(namer: Namer, search: SearchDescription) -> Phrase:
    if (costs := search.costs) is None:
        return Phrase("earliest")
    assert costs.preferred_hours is not None
    return Phrase(
        "costs",
        early=counted(costs.early_per_hour, "point"),
        late=counted(costs.late_per_hour, "point"),
        start=namer.clock(costs.preferred_hours.start),
        end=namer.clock(costs.preferred_hours.end),
        touch=counted(costs.back_to_back, "point") if costs.back_to_back else None,
        daily=counted(costs.per_day, "point"),
        per_day=Phrase("per_later_day" if search.first_day else "per_moved_day"),
    )
