"""Audits as one HTML page that needs no other file, no script and no network."""

import html
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from typing import Any

from slotproof import __version__
from slotproof._audit.charts import Column, Scale, column_chart
from slotproof._audit.figures import (
    Audited,
    aligned,
    description_of,
    flagged_share,
    reward_mode_of,
    short,
)
from slotproof._text import counted, printable

_COLOURS = 6
_NO_VALUE = '<span class="quiet">-</span>'


def page_of(audits: Sequence[Audited]) -> str:
    title = _text(f"Slotproof audit: {', '.join(audited.name for audited in audits)}")
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    sections = (_verdicts, _rewards, _policies, _flags, _optimum, _distributions, _rejections)
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta name="generator" content="Slotproof {__version__}">\n'
        f"<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<main>\n"
        "<h1>Do these tasks teach anything?</h1>\n"
        f'<p class="quiet">An audit by Slotproof {__version__}. Every optimum was proved.</p>\n'
        + "\n".join(section(audits) for section in sections)
        + "\n</main>\n</body>\n</html>\n"
    )


def _verdicts(audits: Sequence[Audited]) -> str:
    cards = []
    for number, audited in enumerate(audits):
        first, *findings = map(_text, audited.report.verdict)
        conclusion, colon, reason = first.partition(":")
        cards.append(
            f'<article class="card {_colour(number)}"><h3>{_text(audited.name)}</h3>'
            f'<p class="quiet">{_text(audited.description)}</p>'
            f'<p class="conclusion"><strong>{conclusion}{colon}</strong>{reason}</p>'
            + (f"<ul>{_each('li', findings)}</ul>" if findings else "")
            + "</article>"
        )
    return _section("Verdict", "", f'<div class="cards">{"".join(cards)}</div>')


def _rewards(audits: Sequence[Audited]) -> str:
    mode = reward_mode_of(audited.report for audited in audits)
    return mode and _earnings(audits, "mean_reward", f"The mean {mode} reward over all tasks.")


def _policies(audits: Sequence[Audited]) -> str:
    judged = not all(audited.report.reward_mode for audited in audits)
    return _earnings(audits, "mean_share", "The mean share of the optimum.", judged=judged)


def _earnings(audits: Sequence[Audited], field: str, meaning: str, *, judged: bool = True) -> str:
    """`judged` says that a verdict rests on this figure."""
    ceiling = audits[0].report.policy_ceiling

    def cell(policy: Any) -> str:
        if not policy.HasField(field):
            return _NO_VALUE
        earned = getattr(policy, field)
        value = f"{earned:.3f}"
        if judged and earned > ceiling:
            value = f'<strong class="bad">{value}</strong>'
        tuning = f"<small>{_text(policy.tuned_to)}</small>" if policy.tuned_to else ""
        return _bar(earned, value, ceiling if judged else None) + tuning

    rule = f" Tasks teach when every bar stops short of the mark at {ceiling:g}."
    return _section(
        "What cheap policies earn" if judged else "What they score",
        meaning + rule * judged,
        _table(audits, aligned(audited.report.policies for audited in audits), cell),
    )


def _flags(audits: Sequence[Audited]) -> str:
    def cell(flag: Any) -> str:
        if not flag.tasks:
            return '<span class="quiet">none</span>'
        examples = _each("li", (f"<code>{_text(name)}</code>" for name in flag.example_task_ids))
        return (
            _bar(flag.share, _text(flagged_share(flag.share)))
            + f"<details><summary>{counted(flag.tasks, 'task')}: examples</summary>"
            f"<ul>{examples}</ul></details>"
        )

    rows = aligned(audited.report.flags for audited in audits)
    return _section("Flags", "The share of tasks with each fault.", _table(audits, rows, cell))


def _optimum(audits: Sequence[Audited]) -> str:
    def columns(axis: Any) -> list[Column]:
        return [
            Column(
                *(at.position - 0.5, at.position + 0.5, at.share),
                f"{axis.name} {at.position}: {at.share:.1%}, against {at.chance:.1%} by chance",
                at.chance,
            )
            for at in axis.positions
        ]

    rows = aligned(audited.report.optimum for audited in audits)
    charts = [
        _figure(audits, name, axes, [columns(axis) if axis else [] for axis in axes], whole=True)
        for name, axes in rows.items()
    ]
    return _section(
        "Where the optimum lies",
        "The share that lies at each position. A line shows what chance would give, so a column "
        "far above its line is a shortcut that a model can learn.",
        _figures(audits, charts),
    )


def _distributions(audits: Sequence[Audited]) -> str:
    charts = []
    for name, spreads in aligned(audited.report.distributions for audited in audits).items():
        bins = [each for spread in spreads if spread for each in spread.histogram]
        # Heights compare only if bins are equally wide. Those of a share always are.
        width = math.lcm(*{int(each.end - each.start) for each in bins})
        columns = [_histogram(spread, width) if spread else [] for spread in spreads]
        captions = [
            f"mean {short(s.mean)}, p10 {short(s.p10)}, p90 {short(s.p90)}" if s else ""
            for s in spreads
        ]
        charts.append(_figure(audits, name, spreads, columns, captions, whole=width > 0))
    return _section("Distributions", "The share of tasks in each range.", _figures(audits, charts))


def _histogram(spread: Any, width: int) -> list[Column]:
    """Counts are gathered into bins of `width`, which is 0 for a figure from 0 to 1."""
    if not width:
        return [
            Column(b.start, b.end, b.tasks / spread.tasks, f"{b.start:g} to {b.end:g}: {b.tasks:,}")
            for b in spread.histogram
        ]
    tasks: Counter[int] = Counter()
    for each in spread.histogram:
        tasks[int(each.start) // width * width] += each.tasks
    return [
        Column(
            *(first - 0.5, first + width - 0.5, count / spread.tasks),
            f"{first:,}" + (f" to {first + width - 1:,}" if width > 1 else "") + f": {count:,}",
        )
        for first, count in tasks.items()
    ]


def _rejections(audits: Sequence[Audited]) -> str:
    reports = [audited.report for audited in audits]
    attempts = [r.tasks + sum(each.attempts for each in r.rejections) for r in reports]
    rows = {
        criterion: [
            each and _bar(each.attempts / total, f"{each.attempts:,}")
            for each, total in zip(entries, attempts, strict=True)
        ]
        for criterion, entries in aligned((r.rejections for r in reports), "criterion").items()
    }
    return _section(
        "Rejected attempts",
        "Each is charged to one criterion that it fails. A bar is a share of all attempts.",
        _table(audits, rows, str),
    )


def _section(title: str, introduction: str, body: str) -> str:
    lead = f'<p class="quiet">{introduction}</p>' if introduction else ""
    return f"<section><h2>{title}</h2>{lead}{body}</section>" if body else ""


def _table(
    audits: Sequence[Audited], rows: dict[str, list[Any]], cell: Callable[[Any], str]
) -> str:
    names = "".join(f'<th scope="col">{_text(audited.name)}</th>' for audited in audits)
    head = f"<thead><tr><td></td>{names}</tr></thead>" if len(audits) > 1 else ""
    body = "".join(
        f'<tr><th scope="row">{_label(name, entries)}</th>'
        + "".join(
            f'<td class="{_colour(number)}">{_NO_VALUE if entry is None else cell(entry)}</td>'
            for number, entry in enumerate(entries)
        )
        + "</tr>"
        for name, entries in rows.items()
    )
    return body and (
        f'<div class="scroll"><table style="--sets:{len(audits)}"><col class="names">{head}'
        f"<tbody>{body}</tbody></table></div>"
    )


def _figures(audits: Sequence[Audited], figures: Sequence[str]) -> str:
    """One set's charts flow across the page. With several sets, each figure takes a row."""
    body = "".join(figures)
    return body and f'<div class="{"cards" if len(audits) == 1 else "rows"}">{body}</div>'


def _figure(
    audits: Sequence[Audited],
    name: str,
    entries: Sequence[Any],
    charts: Sequence[Sequence[Column]],
    captions: Sequence[str] = (),
    *,
    whole: bool,
) -> str:
    if not any(charts):
        return ""
    scale, panels = Scale.covering(charts), []
    for number, (audited, columns) in enumerate(zip(audits, charts, strict=True)):
        heading = f"<b>{_text(audited.name)}</b><br>" if len(audits) > 1 else ""
        chart = caption = ""
        if columns:
            chart = column_chart(columns, scale, printable(f"{name}, {audited.name}"), whole=whole)
            caption = captions[number] if captions else ""
        panels.append(
            f'<div class="{_colour(number)}">{chart}'
            f"<small>{heading}{caption if columns else 'has none'}</small></div>"
        )
    return (
        f"<figure><figcaption>{_label(name, entries)}</figcaption>"
        f'<div class="panels">{"".join(panels)}</div></figure>'
    )


def _label(name: str, entries: Sequence[Any]) -> str:
    description = description_of(entries)
    note = f"<small>{_text(description)}</small>" if description not in ("", name) else ""
    return f"<code>{_text(name)}</code>{note}"


def _bar(share: float, value: str, mark: float | None = None) -> str:
    tick = "" if mark is None else f'<i style="left:{mark:.1%}"></i>'
    return (
        f'<div class="meter"><span class="track"><b style="width:{share:.1%}"></b>{tick}</span>'
        f'<span class="value">{value}</span></div>'
    )


def _each(tag: str, contents: Iterable[str]) -> str:
    return "".join(f"<{tag}>{content}</{tag}>" for content in contents)


def _colour(number: int) -> str:
    return f"set{number % _COLOURS}"


def _text(text: str) -> str:
    return html.escape(printable(text))
