"""Renders runs as one HTML page, which needs no server and loads nothing."""

import base64
import gzip
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from itertools import combinations
from typing import IO, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from slotproof import __version__
from slotproof._batches import batches
from slotproof._client.blocking import Client
from slotproof._models.results import least_reward
from slotproof._text import counted, printable
from slotproof_eval.report.details import details_of
from slotproof_eval.results import comparison
from slotproof_eval.results.reasons import Reason, in_words, reason_for
from slotproof_eval.results.run import Episode, Run

# The default for all transcripts and calendars together, as the page stores them.
MAX_MEGABYTES = 25

_ASSETS = ("page.css", "page.js")
_TASKS_AT_ONCE = 8
# More runs than this are each compared only with the first of them.
_MAX_RUNS_IN_ALL_PAIRS = 6
_MAX_SUMMARY_CHARACTERS = 240
_VERDICTS = ("optimal", "valid", "invalid", "no answer", "unscored")


class _Entry(NamedTuple):
    run: int
    episode: Episode
    rollout: int
    reason: Reason


class _Standing(NamedTuple):
    number: int
    run: Run
    summary: dict[str, Any]
    verdicts: Counter[str]
    causes: Counter[str]


class _Board(NamedTuple):
    standings: list[_Standing]
    tasks: int
    # Why its runs cannot be compared with the first run.
    apart: list[str]
    notes: list[str]
    has_utility: bool

    @property
    def least_reward(self) -> float:
        results = (result for each in self.standings for result, _ in each.run.episodes)
        return min((least_reward(each.settings.reward_mode) for each in results), default=0.0)

    @property
    def reward_groups(self) -> list[tuple[str, str]]:
        """The families and reward modes whose means are shown apart, if there are several."""
        rows = (row for each in self.standings for row in each.summary["rewards"])
        groups = sorted({(row["family"], row["reward_mode"]) for row in rows})
        return groups if len(groups) > 1 else []


class Written(NamedTuple):
    episodes: int
    # How many of them have no transcript and no calendar on the page, for want of room.
    left_out: int
    # Why runs are ranked apart, and what a reader of their means should know.
    remarks: list[str]


def write_report(
    runs: Sequence[Run],
    file: IO[str],
    client: Client | None,
    *,
    max_megabytes: float = MAX_MEGABYTES,
    time_limit: float | None = None,
    advance: Callable[[], None] = lambda: None,
) -> Written:
    """Without a client, the page has no calendars. `advance` is called for each episode."""
    entries = [
        _Entry(number, episode, rollout, reason_for(episode.result))
        for number, run in enumerate(runs)
        for rollouts in run.by_task.values()
        for rollout, episode in enumerate(rollouts)
    ]
    packed = _packed_details(runs, entries, client, 1e6 * max_megabytes, time_limit, advance)
    standings = [_standing(number, run, entries) for number, run in enumerate(runs)]
    groups = _comparable(standings)
    boards = [_board(group, runs[0]) for group in groups]
    remarks = [remark for board in boards for remark in _remarks(board)]
    written = Written(len(entries), len(entries) - len(packed), remarks)
    summaries = [each.summary for each in standings]
    mistakes = {name for each in summaries for name, share in each["mistakes"].items() if share}
    style, script = (files(__package__).joinpath(n).read_text("utf-8") for n in _ASSETS)
    causes = sum((each.causes for each in standings), Counter[str]())
    page = _environment().get_template("page.html.jinja")
    file.writelines(
        page.generate(
            version=__version__,
            style=Markup(style),
            script=Markup(script),
            hashes=[_csp_hash(text) for text in (style, script)],
            boards=boards,
            standings=[each for group in groups for each in group],
            pairs=[pair for group in groups for pair in _pairs(group)],
            mistakes=sorted(mistakes - {"recovered"}),
            kinds=sorted({k for s in summaries for k in s.get("breakdown", {}).get("kind", ())}),
            causes=[cause for cause, _ in causes.most_common()],
            verdicts=_VERDICTS,
            index=_index(runs, entries),
            packed=packed,
            written=written,
            max_megabytes=max_megabytes,
        )
    )
    return written


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(counted=counted, in_words=in_words, conclusion=comparison.conclusion)
    return environment


def _csp_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _standing(number: int, run: Run, entries: Sequence[_Entry]) -> _Standing:
    reasons = [entry.reason for entry in entries if entry.run == number]
    causes = Counter(cause for reason in reasons for cause in reason.causes)
    return _Standing(number, run, run.summary(), Counter(r.verdict for r in reasons), causes)


def _comparable(standings: Sequence[_Standing]) -> list[list[_Standing]]:
    """Groups the runs that can be compared, since a rank among others would mean nothing."""
    boards: list[list[_Standing]] = []
    for each in standings:
        for board in boards:
            if not any(comparison.mismatches(other.run, each.run) for other in board):
                board.append(each)
                break
        else:
            boards.append([each])
    return [sorted(board, key=lambda s: -s.summary["mean"].get("reward", -1)) for board in boards]


def _board(standings: list[_Standing], first: Run) -> _Board:
    runs = [each.run for each in standings]
    notes = [note for run in runs for note in comparison.caveats(run)]
    notes += (*comparison.pooled(*runs), *comparison.unlabelled(*runs))
    apart = [] if any(run is first for run in runs) else comparison.mismatches(first, runs[0])
    has_utility = any(result.settings.reward_mode == "utility" for result, _ in runs[0].episodes)
    return _Board(standings, len(runs[0].by_task), apart, notes, has_utility)


def _remarks(board: _Board) -> Iterator[str]:
    if board.apart:
        names = ", ".join(each.run.name for each in board.standings)
        yield f"These cannot be compared with the first run, and are ranked apart: {names}."
    yield from (*(f"  {line}" for line in board.apart), *board.notes)


def _pairs(board: list[_Standing]) -> Iterator[dict[str, Any]]:
    few = len(board) <= _MAX_RUNS_IN_ALL_PAIRS
    for a, b in combinations(board, 2) if few else ((board[0], other) for other in board[1:]):
        yield comparison.compare(a.run, b.run) | {"numbers": (a.number, b.number)}


def _index(runs: Sequence[Run], entries: Sequence[_Entry]) -> dict[str, Any]:
    """What the page filters and lists: a row for every episode, whatever the size limit."""
    tasks: dict[str, int] = {}
    labels, rows = [], []
    for run, (result, _), rollout, reason in entries:
        if result.task_digest not in tasks:
            tasks[result.task_digest] = len(tasks)
            holders = (each for each in runs if result.task_digest in each.by_task)
            known = {k: v for each in holders for k, v in each.labels(result.task_digest).items()}
            labels.append({"id": result.task_id, **known})
        why = reason.details[0] if reason.causes and reason.details else reason.headline
        rows.append(
            {
                "run": run,
                "task": tasks[result.task_digest],
                "rollout": rollout if result.rollout is None else result.rollout,
                "id": result.episode_id,
                "reward": result.reward,
                "verdict": reason.verdict,
                "causes": reason.causes,
                "why": why[:_MAX_SUMMARY_CHARACTERS] + "…" * bool(why[_MAX_SUMMARY_CHARACTERS:]),
                "calls": result.metrics.get("tool_calls"),
            }
        )
    names = [printable(run.name) for run in runs]
    return {"runs": names, "tasks": labels, "episodes": rows, "tie": comparison.TIE}


def _packed_details(
    runs: Sequence[Run],
    entries: Sequence[_Entry],
    client: Client | None,
    room: float,
    time_limit: float | None,
    advance: Callable[[], None],
) -> dict[int, str]:
    """Each episode's detail by its place in `entries`. The tasks that went worst get room first.

    A browser unpacks only the one that is opened, so their number hardly slows the page.
    """
    places: defaultdict[str, list[int]] = defaultdict(list)
    for place, entry in enumerate(entries):
        places[entry.episode.result.task_digest].append(place)
    tasks = {digest: task for run in runs for digest, task in run.tasks.items()}

    def worst_first(place: int) -> tuple[bool, float]:
        return not entries[place].reason.causes, entries[place].episode.result.reward or 0.0

    def pack(digest: str) -> list[tuple[int, str]]:
        order = sorted(places[digest], key=worst_first)
        episodes = [entries[place].episode for place in order]
        details = details_of(tasks.get(digest), episodes, client, time_limit)
        return [(place, _pack(d.as_json())) for place, d in zip(order, details, strict=True)]

    packed: dict[int, str] = {}
    ranked = sorted(places, key=lambda digest: (min(map(worst_first, places[digest])), digest))
    with ThreadPoolExecutor(_TASKS_AT_ONCE) as pool:
        for group in batches(ranked, 8 * _TASKS_AT_ONCE, lambda _: 0):
            before = len(packed)
            for place, text in (each for found in pool.map(pack, group) for each in found):
                advance()
                if len(text) <= room:
                    packed[place], room = text, room - len(text)
            if len(packed) == before:
                break
    return packed


def _pack(detail: dict[str, Any]) -> str:
    text = json.dumps(detail, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
