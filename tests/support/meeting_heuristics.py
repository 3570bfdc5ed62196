"""Plays heuristics that the meeting generator does not filter for, with the plain scorer.

Each ranks the valid starts, checks some of them, and submits the best that it saw.
"""

from collections import defaultdict
from itertools import product
from statistics import fmean, median, mode

from tests.support import plain_meeting


def _day(who):
    return who["preferred_day"]


def _hour(who):
    middle = (who["preferred_start_hour"] + who["preferred_end_hour"]) / 2
    return middle - who["timezone_offset_hours"]


def _aims(people):
    """Readings of "the team's middle preference", each as a day and an hour in UTC."""
    usual_day = mode(map(_day, people))
    by_weight = [who for who in people for _ in range(round(100 * who["weight"]))]
    groups = {
        "everyone": people,
        "the required": [who for who in people if who["required"]],
        "everyone, by weight": by_weight,
        "those of the commonest day": [who for who in people if _day(who) == usual_day],
        "the heaviest": [max(people, key=lambda who: who["weight"])],
    }
    for (name, group), middle in product(groups.items(), (median, fmean)):
        yield (
            f"{middle.__name__} of {name}",
            middle([*map(_day, group)]),
            middle([*map(_hour, group)]),
        )


def _nearest(task, windows):
    people, absent = task["attendees"], {}
    for window in windows:
        start = 1440 * window[0] + window[1]
        utilities = (plain_meeting.utility(task, who, start, start + window[2]) for who in people)
        absent[window] = sum(each is None for each in utilities)
    for (name, day, hour), per_day, per_absence in product(_aims(people), (1, 24), (0, 4)):
        costs = {
            w: per_day * abs(w[0] - day)
            + abs((w[1] + w[2] / 2) / 60 - hour)
            + per_absence * absent[w]
            for w in windows
        }
        yield (
            f"{name}, {per_day} h a day, {per_absence} h an absentee",
            sorted(costs, key=costs.get),
        )


def _evened(task, windows):
    people = task["attendees"]
    weights = {"weight": 1 / len(people)}
    penalties = {key: fmean(who[key] for who in people) for key in people[0] if "penalty" in key}
    for name, alike in (
        ("weights", weights),
        ("penalties", penalties),
        ("both", weights | penalties),
    ):
        blanked = task | {"attendees": [who | alike for who in people]}
        yield f"{name} evened", sorted(windows, key=lambda w: -plain_meeting.score(blanked, *w))


def _choices(ranked, skipped):
    """What a heuristic checks, by its number of checks and how it spends them."""
    best_of_days = [*{window[0]: window for window in reversed(ranked)}.values()]
    for what, order in (("starts", ranked), ("days", sorted(best_of_days, key=ranked.index))):
        for skip, checks in product(skipped, (0, 2)):
            chosen = order[skip : skip + max(1, checks)] or order[-1:]
            yield checks, f"{what} from rank {skip + 1}", chosen


def play(tasks):
    """Each variant's (score, optimum) on each task, by its kind, its checks and its name.

    The kind `past the filter` knows that ablations miss, and so skips their first choices.
    """
    results = defaultdict(list)
    for task in tasks:
        scores = plain_meeting.valid_scores(task)
        windows = [*{window[:2]: window for window in scores}.values()]
        best, evened = max(scores.values()), [*_evened(task, windows)]
        for kind, rankings, skipped in (
            ("nearest the middle", _nearest(task, windows), (0,)),
            ("evened numbers", evened, (0,)),
            ("past the filter", evened, (1, 2, 3)),
        ):
            for name, ranked in rankings:
                for checks, how, chosen in _choices(ranked, skipped):
                    results[kind, checks, f"{name}, {how}"].append(
                        (max(map(scores.get, chosen)), best)
                    )
    return results


def strongest(results):
    """For each kind and number of checks, the variant that is optimal most often, and how often."""
    found = {}
    for (kind, checks, name), pairs in results.items():
        optimal = fmean(score >= best - 1e-9 for score, best in pairs)
        found[kind, checks] = max(found.get((kind, checks), (0, "")), (optimal, name))
    return found
