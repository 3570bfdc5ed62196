"""Renders audits as one HTML page that needs no other file, no script and no network."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from slotproof import __version__
from slotproof._text import counted, printable
from slotproof.v1 import audit_pb2 as pb
from slotproof_cli.audit import evidence
from slotproof_eval.audit.figures import (
    SetReport,
    aligned,
    flagged_share,
    reward_mode_of,
    sections_of,
    short,
)

_MAX_TICKS = 7
_Y_LIMITS = (0.02, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)


class Bar(NamedTuple):
    start: float
    end: float
    share: float
    tooltip: str
    # What chance would give, drawn as a line across the bar.
    expected: float | None = None


class Figure:
    """Holds a bar chart for each set. They share their axes, so that they can be compared."""

    def __init__(self, charts: Sequence[Sequence[Bar]], *, integer_ticks: bool) -> None:
        self.charts, self._integer_ticks = charts, integer_ticks
        bars = [bar for chart in charts for bar in chart]
        self.start, self.end = min(bar.start for bar in bars), max(bar.end for bar in bars)
        tallest = max(max(bar.share, bar.expected or 0) for bar in bars)
        self.top = next(limit for limit in _Y_LIMITS if tallest <= limit + 1e-9)

    def fraction(self, value: float) -> float:
        """Returns how far along the horizontal axis the value lies, from 0 to 1."""
        return (value - self.start) / (self.end - self.start)

    def ticks(self) -> list[float]:
        least_step = max((self.end - self.start) / _MAX_TICKS, 1 if self._integer_ticks else 0)
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least_step)
        first, last = math.ceil(self.start / step - 1e-9), math.floor(self.end / step + 1e-9)
        return [number * step for number in range(first, last + 1)]


def render_page(audits: Sequence[SetReport]) -> str:
    environment = Environment(
        loader=PackageLoader("slotproof_cli.audit", "."),
        autoescape=True,
        finalize=_without_control_characters,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(counted=counted, flagged_share=flagged_share, short=short)
    return environment.get_template("page.html.jinja").render(
        version=__version__,
        all_audits=audits,
        sections=list(map(_section, sections_of(audits))),
        evidence=evidence,
    )


def _section(audits: Sequence[SetReport]) -> dict[str, Any]:
    reports = [each.report for each in audits]
    return {
        "audits": audits,
        "family": reports[0].family,
        "reward_mode": reward_mode_of(reports),
        "policies": aligned(each.policies for each in reports),
        "flags": aligned(each.flags for each in reports),
        "rejections": aligned((each.rejections for each in reports), "criterion"),
        "optimum": list(_optimum_figures(reports)),
        "distributions": list(_distribution_figures(reports)),
    }


def _without_control_characters(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _optimum_figures(reports: list[pb.AuditReport]) -> Iterator[tuple[str, object, Figure]]:
    for name, axes in aligned(each.optimum for each in reports).items():
        charts: list[list[Bar]] = [[] for _ in axes]
        for chart, axis in zip(charts, axes, strict=True):
            for at in axis.positions if axis else ():
                tooltip = f"{name} {at.position}: {at.share:.1%}, against {at.chance:.1%} by chance"
                chart.append(
                    Bar(at.position - 0.5, at.position + 0.5, at.share, tooltip, at.chance)
                )
        if any(charts):
            yield name, axes, Figure(charts, integer_ticks=True)


def _distribution_figures(reports: list[pb.AuditReport]) -> Iterator[tuple[str, object, Figure]]:
    for name, distributions in aligned(each.distributions for each in reports).items():
        bins = [each for found in distributions if found for each in found.histogram]
        # Heights compare only if bins are equally wide. Those of a share always are.
        width = math.lcm(*{int(each.end - each.start) for each in bins})
        charts = [list(_histogram(each, width)) if each else [] for each in distributions]
        if any(charts):
            yield name, distributions, Figure(charts, integer_ticks=width > 0)


def _histogram(distribution: pb.AuditDistribution, width: int) -> Iterator[Bar]:
    """Regroups counts into bins of `width`, which is 0 for a figure from 0 to 1."""
    if not width:
        for each in distribution.histogram:
            tooltip = f"{each.start:g} to {each.end:g}: {each.tasks:,}"
            yield Bar(each.start, each.end, each.tasks / distribution.tasks, tooltip)
        return
    tasks: Counter[int] = Counter()
    for each in distribution.histogram:
        tasks[int(each.start) // width * width] += each.tasks
    for first, count in tasks.items():
        values = f"{first:,}" + (f" to {first + width - 1:,}" if width > 1 else "")
        yield Bar(
            first - 0.5, first + width - 0.5, count / distribution.tasks, f"{values}: {count:,}"
        )
