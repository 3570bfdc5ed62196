"""Prints one episode: its request, its reward in words, its calendar as a list, and its turns."""

import json
import shutil
from collections.abc import Iterable, Iterator
from datetime import tzinfo

from slotproof._text import printable
from slotproof_cli.output.terminal import say, wrapped
from slotproof_eval.agents.registry import Labels
from slotproof_eval.report.calendars.blocks import Block
from slotproof_eval.report.details import Detail
from slotproof_eval.results.transcript import Call, Turn

_MIN_WIDTH, _MAX_WIDTH = 40, 120
_LINES_OF_TEXT = 3
_MAX_CHANGES = 20


def print_episode(detail: Detail, labels: Labels, *, full: bool) -> None:
    """Unless it is `full`, each call, reply and list is cut to a few lines."""
    width = min(max(shutil.get_terminal_size().columns, _MIN_WIDTH), _MAX_WIDTH)
    result, reason = detail.result, detail.reason
    level = labels.get("level") and f"level {labels['level']}"
    rollout = result.rollout is not None and f"rollout {result.rollout}"
    facts = (result.task_id, labels.get("family"), labels.get("kind"), level, rollout)
    say(" · ".join(str(each) for each in (*facts, result.episode_id) if each))

    def section(title: str, texts: Iterable[str], lead: str = "  ") -> None:
        if lines := [line for text in texts for line in wrapped(text, width, lead)]:
            for line in ("", title, *lines):
                say(line)

    section("Request", detail.request.splitlines())
    section(
        "Reward: " + ("none" if result.reward is None else f"{result.reward:.3f}"),
        [reason.headline],
    )
    for text in reason.details:
        for line in wrapped(text, width, "  - "):
            say(line)
    if detail.calendar:
        zone = detail.calendar.zone
        best = "An optimal answer" if detail.proved else "The best answer found in time"
        section(f"What the agent did ({zone})", _cut(_changes(detail.agent, zone), full), "  - ")
        section(f"{best} ({zone})", _cut(_changes(detail.best, zone), full), "  - ")
    section("What the best answer does", detail.goals, "  - ")
    section("Not shown", detail.notes)
    for number, turn in enumerate(detail.turns or (), 1):
        for line in ("", f"Turn {number}", *_turn(turn, width, full)):
            say(line)


def _cut(changes: Iterable[str], full: bool) -> list[str]:
    lines = list(changes)
    if not full and (more := len(lines[_MAX_CHANGES:])):
        lines[_MAX_CHANGES:] = [f"and {more:,} more; see --full"]
    return lines


def _changes(blocks: list[Block] | None, zone: tzinfo) -> Iterator[str]:
    if blocks == []:
        yield "No event changes."
    for block in sorted(blocks or ()):
        start, end = block.start.astimezone(zone), block.end.astimezone(zone)
        hours = "all day" if block.all_day else f"{start:%H:%M}-{end:%H:%M}"
        note = f" ({block.note})" if block.note else ""
        if block.state != "vacated":
            yield f"{start:%a %Y-%m-%d} {hours}, {block.state}: {block.title}{note}"


def _turn(turn: Turn, width: int, full: bool) -> Iterator[str]:
    parts = [("  thinks: ", turn.reasoning), ("  says: ", turn.text)]
    parts += (part for call in turn.calls for part in _call(call))
    for lead, text in parts:
        room = _LINES_OF_TEXT * (width - len(lead))
        text = printable(text)
        if not full and len(text) > room:
            text = f"{text[: room - 60]}... ({len(text):,} characters; see --full)"
        yield from wrapped(text, width, lead)


def _call(call: Call) -> Iterator[tuple[str, str]]:
    yield "  > ", f"{call.tool} {call.arguments or ''}"
    if call.reply is not None:
        lead = "  < refused: " if call.reply.get("ok") is False else "  < "
        shown = {name: value for name, value in call.reply.items() if name not in ("ok", "tool")}
        yield lead, json.dumps(shown, ensure_ascii=False)
