"""Renders a task as plain text, for a pipe or a file."""

from collections.abc import AsyncIterator, Iterable, Iterator

from slotproof._client.asynchronous import AsyncClient
from slotproof._families.registry import Task
from slotproof._text import counted
from slotproof_cli.output.terminal import wrapped
from slotproof_cli.viewer import text, theme
from slotproof_cli.viewer.chart import Chart
from slotproof_cli.viewer.registry import view_of
from slotproof_cli.viewer.scene import Line
from slotproof_cli.viewer.view_model import MAX_CACHED_STRIPS, ViewModel

_MAX_DAYS = 14
_MAX_STRIPS = 4
# Over all days, so a crowded task gets fewer of them.
_MAX_LANES = 2_000


async def page(
    client: AsyncClient, task: Task, label: str, show_oracle: bool, width: int
) -> AsyncIterator[list[str]]:
    """Yields the rows in batches: a chart if the family has a scene, or else its page."""
    view = view_of(task.family)
    if view.scene:
        model = await ViewModel.open(client, task, label, show_oracle)
        async for rows in _chart_rows(model, width):
            yield rows
        return
    solution = await client.solve(task) if show_oracle else None
    for line in view.page(task, solution, label):
        yield wrapped(line, width, indent=len(line) - len(line.lstrip(" ")) + 2) or [""]


async def _chart_rows(model: ViewModel, width: int) -> AsyncIterator[list[str]]:
    """Yields the rows a day at a time."""
    scene = model.scene
    if model.awaits_solution:
        await model.solve()
    best = scene.next_optimum(None, 1)
    most_days = max(1, min(_MAX_DAYS, _MAX_LANES // len(scene.lane_names)))
    days = _first_few(scene.day_count, most_days, best.day if best else 0)
    tracks = _first_few(len(scene.tracks), _MAX_STRIPS, best.track if best else 0)
    if multi_track := model.multi_track:
        tracks = list(range(len(scene.tracks)))
        if any(len(multi_track.tracks_on(day)) > MAX_CACHED_STRIPS for day in days):
            del tracks[MAX_CACHED_STRIPS:]

    opening = [Line(text.heading(model)), Line(text.outcome(model).plain)]
    opening += text.conflict(model)
    if multi_track:
        opening += [Line(""), *multi_track.overview()]
    elif best is not None:
        await model.score_strip(best.day, best.track)
        opening += [Line(""), text.verdict_line(model, best), *text.reasons(model, best)]
    if len(days) < scene.day_count or len(tracks) < len(scene.tracks):
        share = f"{len(days)} of {counted(scene.day_count, 'day')}, with {len(tracks)} of "
        share += counted(len(scene.tracks), "score strip")
        opening += [Line(""), Line(f"This is {share}. A terminal shows the rest.")]
    legend = theme.legend(model.show_oracle, width, multi_track=bool(multi_track))
    rows = [row.plain for line in text.wrapped(opening, width) for row in line]
    rows += ["", *(row.plain for row in legend)]

    for day in days:
        if multi_track:
            tracks = list(multi_track.tracks_on(day)[:MAX_CACHED_STRIPS])
        for track in tracks:
            if model.strip(day, track) is None:
                await model.score_strip(day, track)
        yield [*rows, *_day(model, day, tracks, width)]
        rows = []


def _day(model: ViewModel, day: int, tracks: Iterable[int], width: int) -> Iterator[str]:
    scene, step = model.scene, 0
    while step < scene.day(day).steps:
        chart = Chart(model, day, width, first_step=step)
        yield from ("", theme.safe(scene.day(day).title) + (", continued" if step else ""))
        rows = [chart.axis(), *map(chart.strip, tracks)]
        for lane in range(len(scene.lane_names)):
            rows += chart.lane(lane, with_clock=True)
        yield from (row.plain.rstrip() for row in rows)
        step = chart.steps.stop


def _first_few(count: int, most: int, needed: int) -> list[int]:
    return list(range(min(count, most))) if needed < most else [*range(most - 1), needed]
