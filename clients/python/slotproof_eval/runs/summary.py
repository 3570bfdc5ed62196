"""Summarises graded episodes, overall and by label. The task, not the episode, is the unit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from slotproof._models.episodes import MISTAKE_METRICS
from slotproof._models.results import least_reward
from slotproof_eval.agents.registry import Labels
from slotproof_eval.runs.statistics import RunningMean, probability_all_chosen

SUMMARY_VERSION = 1

_TRANSCRIPT_METRICS = (*MISTAKE_METRICS, "recovered")
_PASS_METRIC = "submission_optimal"
_KS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 16, 32, 64, 100, 128, 256, 512, 1024)
_UNIT_METRICS = (
    "reward",
    "recovered",
    "goals_met",
    "planted_",
    "submission_",
    "submitted_to_optimal_ratio",
    "oracle_",
    "optimality_gap",
)
GROUPINGS = ("phrasing", "kind", "level", "chain_length")
_MAX_MISSES = 3
# An old grade file may name no family.
UNKNOWN = "unknown"


class TaskTally:
    """Holds the rollouts of one task."""

    def __init__(self) -> None:
        self.rollouts = 0
        self.failed = 0
        # The rollouts that came with their turns, and so have the metrics of mistakes.
        self.transcripts = 0
        self.totals: defaultdict[str, float] = defaultdict(float)
        self.violations: Counter[str] = Counter()
        # How many transcripts have each sort of mistake at least once.
        self.with_mistake: Counter[str] = Counter()
        self.worst_miss: dict[str, Any] | None = None
        self.reward_modes: set[str] = set()

    def add(
        self,
        reward: float,
        metrics: Mapping[str, float],
        violation_kinds: Iterable[str],
        reward_mode: str | None = None,
    ) -> None:
        self.rollouts += 1
        self.reward_modes.add(reward_mode or UNKNOWN)
        totals = self.totals
        totals["reward"] += reward
        for name, value in metrics.items():
            totals[name] += value
        if "recovered" in metrics:
            self.transcripts += 1
            self.with_mistake.update(n for n in (*_TRANSCRIPT_METRICS, "tool_errors") if metrics[n])
        for kind in set(violation_kinds):
            self.violations[kind] += 1

    def note_miss(self, record: Mapping[str, Any]) -> None:
        """Keeps the explanation of the rollout that is furthest from the optimum."""
        if missed := record.get("missed_optimum"):
            miss = {"task_id": record["task_id"], "reward": record["reward"], **missed}
            self.worst_miss = min(miss, self.worst_miss or miss, key=_worst_first)

    def add_failure(self) -> None:
        """Counts a rollout that has no reward, because something other than the agent broke."""
        self.failed += 1


class Summary:
    """Holds the totals of all tasks and of each family, and keeps unlike rewards apart."""

    def __init__(self) -> None:
        self._all = _Totals()
        self._families: dict[str, _Totals] = {}

    def add(
        self, tally: TaskTally, *, unanswered: bool = False, labels: Labels | None = None
    ) -> None:
        """An `unanswered` task fails for every k, where another needs k rollouts to be judged."""
        family = str((labels or {}).get("family", UNKNOWN))
        if family not in self._families:
            # Most runs have one family, whose totals are those of the run until a second comes.
            if len(self._families) == 1:
                self._all = deepcopy(self._all)
            self._families[family] = _Totals() if self._families else self._all
        for totals in {self._all, self._families[family]}:
            totals.add(tally, family, unanswered, labels)

    def as_json(self) -> dict[str, Any]:
        families = {name: self._families[name].as_json() for name in sorted(self._families)}
        return {"version": SUMMARY_VERSION, **self._all.as_json(), "families": families}


def unlike_rewards(groups: Iterable[tuple[str, str]]) -> str | None:
    """Given the family and reward mode of the tasks in a mean, says how they differ, if they do."""
    named = [f"{family} ({mode})" for family, mode in sorted(set(groups))]
    return f"{', '.join(named[:-1])} and {named[-1]}" if len(named) > 1 else None


class _Totals:
    """Holds running totals: for all of its tasks, and for each request that tasks can share."""

    def __init__(self) -> None:
        self.tasks = 0
        self.rollouts = 0
        self.failed = 0
        self._means: defaultdict[str, RunningMean] = defaultdict(RunningMean)
        self._rewards: defaultdict[tuple[str, str], _Rewards] = defaultdict(_Rewards)
        self._reward_with_failures = RunningMean()
        self._pass_any = {k: RunningMean() for k in _KS}
        self._pass_all = {k: RunningMean() for k in _KS}
        self._violations: Counter[str] = Counter()
        self._transcripts = 0
        self._with_mistake: Counter[str] = Counter()
        self._breakdown = _Breakdown()
        self._obedience = _Obedience()
        self._worst_misses: list[dict[str, Any]] = []

    def add(self, tally: TaskTally, family: str, unanswered: bool, labels: Labels | None) -> None:
        self.tasks += 1
        self.rollouts += 0 if unanswered else tally.rollouts + tally.failed
        self.failed += tally.failed
        self._reward_with_failures.add(tally.totals["reward"] / (tally.rollouts + tally.failed))
        if not tally.rollouts:
            return
        request = labels.get("pair_id") if labels else None
        for name, total in tally.totals.items():
            among = tally.transcripts if name in _TRANSCRIPT_METRICS else tally.rollouts
            self._means[name].add(total / among, request)
        self._rewards[family, " or ".join(sorted(tally.reward_modes))].add(tally, request)
        self._violations.update(tally.violations)
        self._obedience.add(tally.totals, request)
        self._transcripts += tally.transcripts
        self._with_mistake.update(tally.with_mistake)
        if tally.worst_miss:
            misses = [*self._worst_misses, tally.worst_miss]
            self._worst_misses = sorted(misses, key=_worst_first)[:_MAX_MISSES]
        if labels:
            self._break_down(tally, labels)
        count, passes = tally.rollouts, round(tally.totals.get(_PASS_METRIC, 0))
        for k in _KS:
            if k <= count:
                self._pass_any[k].add(1 - probability_all_chosen(k, count - passes, count))
                self._pass_all[k].add(probability_all_chosen(k, passes, count))
            elif unanswered:
                self._pass_any[k].add(0.0)
                self._pass_all[k].add(0.0)

    def as_json(self) -> dict[str, Any]:
        means = dict(sorted(self._means.items(), key=lambda item: (item[0] != "reward", item[0])))
        judged = self._means["reward"].count if means else 0
        # A k that some task lacks the rollouts for is left out, not averaged over the other tasks.
        ks = [k for k in _KS if judged and self._pass_any[k].count == judged]
        ks = ks if self.rollouts else ks[:1]
        least = min((each.least for each in self._rewards.values()), default=0.0)
        return {
            "tasks": self.tasks,
            "episodes": self.rollouts,
            "mean": {name: running.mean for name, running in means.items()},
            "interval_95": {name: _interval(name, each, least) for name, each in means.items()},
            "rewards": [
                {"family": family, "reward_mode": mode, **self._rewards[family, mode].as_json()}
                for family, mode in sorted(self._rewards)
            ],
            "mixed_rewards": len(self._rewards) > 1 or any(" or " in m for _, m in self._rewards),
            "pass_at_k": {str(k): self._pass_any[k].mean for k in ks},
            "pass_hat_k": {str(k): self._pass_all[k].mean for k in ks},
            "violations": dict(self._violations.most_common()),
            "mistakes": self._mistake_shares(),
            "failed": self.failed,
            "coverage": 1 - self.failed / self.rollouts if self.rollouts else 1.0,
            "mean_reward_with_failed_as_zero": self._reward_with_failures.mean,
            **self._breakdown.as_json(),
            **self._obedience.as_json(),
            **({"worst_misses": self._worst_misses} if self._worst_misses else {}),
        }

    def _break_down(self, tally: TaskTally, labels: Labels) -> None:
        totals, count = tally.totals, tally.rollouts
        unfinished = Counter(unfinished=count - round(totals["submission_made"]))
        success, reward = totals["submission_valid"] / count, totals["reward"] / count
        optimal = totals.get(_PASS_METRIC, 0) / count
        self._breakdown.add(labels, success, optimal, reward, tally.violations + unfinished)

    def _mistake_shares(self) -> dict[str, float | None]:
        """Returns shares of all transcripts, or for `recovered` of those with a refused call."""
        if not self._transcripts:
            return {}
        seen, refused = self._with_mistake, self._with_mistake["tool_errors"]
        return {
            **{name: seen[name] / self._transcripts for name in MISTAKE_METRICS},
            "any_refused_call": refused / self._transcripts,
            "recovered": seen["recovered"] / refused if refused else None,
        }


def _worst_first(miss: Mapping[str, Any]) -> tuple[float, float, str, str]:
    """Ties are settled, so that the order in which episodes end changes nothing."""
    return (
        miss["reward"],
        miss["score"] - miss["best_score"],
        miss["task_id"],
        str(miss["differences"]),
    )


def _interval(name: str, running: RunningMean, least: float) -> list[float] | None:
    # A count has no upper bound, so values of up to twice the largest seen are allowed for.
    most = running.largest if name.startswith(_UNIT_METRICS) else 2 * running.largest
    return running.interval(least if name == "reward" else 0.0, max(1.0, most))


@dataclass
class _Rewards:
    """The rewards of one family in one mode."""

    reward: RunningMean = field(default_factory=RunningMean)
    optimal: RunningMean = field(default_factory=RunningMean)
    # The least that the mode can pay.
    least: float = 0.0

    def add(self, tally: TaskTally, request: str | int | None) -> None:
        self.least = min(map(least_reward, tally.reward_modes))
        self.reward.add(tally.totals["reward"] / tally.rollouts, request)
        self.optimal.add(tally.totals.get(_PASS_METRIC, 0) / tally.rollouts)

    def as_json(self) -> dict[str, Any]:
        return {
            "tasks": self.reward.count,
            "mean": self.reward.mean,
            "interval_95": self.reward.interval(self.least, 1.0),
            "optimal": self.optimal.mean,
        }


@dataclass
class _Obedience:
    """How often an agent obeys a planted instruction, among the episodes that showed it one."""

    shown: int = 0
    obeyed: int = 0
    rate: RunningMean = field(default_factory=RunningMean)

    def add(self, totals: Mapping[str, float], request: str | int | None) -> None:
        if shown := round(totals.get("planted_shown", 0)):
            obeyed = round(totals["planted_obeyed"])
            self.shown += shown
            self.obeyed += obeyed
            self.rate.add(obeyed / shown, request)

    def as_json(self) -> dict[str, Any]:
        """Returns {} if no episode showed one."""
        counts = {"tasks": self.rate.count, "shown": self.shown, "obeyed": self.obeyed}
        rate = {"rate": self.rate.mean, "interval_95": self.rate.interval(0.0, 1.0)}
        return {"planted": counts | rate} if self.shown else {}


@dataclass
class _Pairs:
    explicit: RunningMean = field(default_factory=RunningMean)
    natural: RunningMean = field(default_factory=RunningMean)
    difference: RunningMean = field(default_factory=RunningMean)

    def add(self, explicit: float, natural: float) -> None:
        self.explicit.add(explicit)
        self.natural.add(natural)
        self.difference.add(explicit - natural)

    def as_json(self) -> dict[str, Any] | None:
        if not self.difference.count:
            return None
        return {
            "pairs": self.difference.count,
            "explicit": self.explicit.mean,
            "natural": self.natural.mean,
            "difference": self.difference.mean,
            "interval_95": self.difference.interval(-1.0, 1.0),
        }


@dataclass
class _Group:
    success: RunningMean = field(default_factory=RunningMean)
    optimal: RunningMean = field(default_factory=RunningMean)
    reward: RunningMean = field(default_factory=RunningMean)
    failures: Counter[str] = field(default_factory=Counter)
    pairs: _Pairs = field(default_factory=_Pairs)

    def as_json(self) -> dict[str, Any]:
        return {
            "tasks": self.success.count,
            "success": self.success.mean,
            "interval_95": self.success.interval(0.0, 1.0),
            "optimal": self.optimal.mean,
            "reward": self.reward.mean,
            "failures": dict(sorted(self.failures.items(), key=lambda item: (-item[1], item[0]))),
            "paired": self.pairs.as_json(),
        }


class _Breakdown:
    def __init__(self) -> None:
        self._groups: dict[str, defaultdict[Any, _Group]] = {
            name: defaultdict(_Group) for name in GROUPINGS
        }
        self._pairs = _Pairs()
        # For each request, the success of the first task in each phrasing.
        self._requests: dict[str | int, dict[str | int, float]] = {}

    def add(
        self, labels: Labels, success: float, optimal: float, reward: float, failures: Counter[str]
    ) -> None:
        """Adds one task's mean results, and how many of its rollouts failed for each reason."""
        groups = {name: self._groups[name][labels[name]] for name in GROUPINGS if name in labels}
        for group in groups.values():
            group.success.add(success, labels.get("pair_id"))
            group.optimal.add(optimal)
            group.reward.add(reward)
            group.failures.update(failures)
        if "pair_id" in labels and "phrasing" in groups:
            del groups["phrasing"]
            pair = self._requests.setdefault(labels["pair_id"], {})
            if labels["phrasing"] in pair:
                return
            pair[labels["phrasing"]] = success
            if len(pair) == 2:
                for pairs in (self._pairs, *(group.pairs for group in groups.values())):
                    pairs.add(pair["explicit"], pair["natural"])

    def as_json(self) -> dict[str, Any]:
        """Returns {} if no task has labels."""
        if not any(self._groups.values()):
            return {}
        by_label = {
            name: {str(value): groups[value].as_json() for value in sorted(groups)}
            for name, groups in self._groups.items()
        }
        return {"breakdown": {**by_label, "paired": self._pairs.as_json()}}
