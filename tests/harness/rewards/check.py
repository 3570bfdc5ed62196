"""Plays generated workspace tasks rightly, wrongly and by shortcuts, and fails on a missed target.

python -m tests.harness.rewards.check [PRESET ...] [-n TASKS] [--policies NAME ...]
python -m tests.harness.rewards.check --levels [LEVEL ...] [-n TASKS] [--policies NAME ...]
python -m tests.harness.rewards.check --negotiate [LEVEL ...] [-n TASKS] [--policies NAME ...]

With --shaped, each checks the orderings of that reward mode, also stopping after each write.
"""

import argparse
import asyncio
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from slotproof import GeneratorSettings
from slotproof._models.base import MAX_LEVEL
from slotproof_eval.agents.workspace import AGENTS
from slotproof_oracle.families.agenda.generator.scenarios.levels import TOP_LEVELS
from slotproof_oracle.families.workspace.generator.presets import PRESETS
from tests.harness.measuring import running_services
from tests.harness.rewards import levels, negotiation, shaped
from tests.harness.rewards.alternatives import ROUTES
from tests.harness.rewards.blind import BLIND
from tests.harness.rewards.near_misses import NEAR_MISSES
from tests.harness.rewards.pushing_back import NEEDLESS_QUESTIONS
from tests.harness.rewards.sweeps import Result, settings_for, sweep

SHORTCUT_LIMIT = 0.15
CAPPED = ("always-refuse", "always-ask", "refuse-at-403")
# `greedy` differs from the reference only in planning, which the levels measure.
POLICIES = (
    *(name for name in AGENTS if name != "greedy"),
    *NEAR_MISSES,
    *NEEDLESS_QUESTIONS,
    *ROUTES,
)
_TASKS_OF_PRESET, _TASKS_OF_LEVEL = 1_000, 200
_WRONG_EPISODES_SHOWN = 3


def reward_due(policy: str) -> float:
    return 0.9 if policy in NEEDLESS_QUESTIONS else int(policy == "reference" or policy in ROUTES)


def wrong_episodes(policy: str, results: Sequence[Result]) -> list[Result]:
    """Those with a reward that this policy should never get."""
    allowed = (0, 1) if policy in CAPPED else (reward_due(policy),)
    return [each for each in results if each.reward not in allowed or not each.finished]


def check_preset(
    addresses: Mapping[str, str], preset: str, count: int, policies: Sequence[str]
) -> bool:
    found = asyncio.run(sweep(addresses, settings_for(preset), range(count), policies))
    _print_heading(preset, "Mean reward", "Episodes")
    all_met = True
    for policy in filter(found.get, policies):
        results = found[policy]
        wrong, mean = wrong_episodes(policy, results), fmean(each.reward for each in results)
        _print_wrong(f"{policy}, {preset}", wrong)
        target = f"{reward_due(policy)} on all"
        target = f"below {SHORTCUT_LIMIT}" if policy in CAPPED else target
        met = not wrong and (policy not in CAPPED or mean < SHORTCUT_LIMIT)
        _print_row(policy, f"{mean:.3f}", f"{len(results):,}", target, "yes" if met else "NO")
        all_met &= met
    return all_met


def check_level(
    addresses: Mapping[str, str], level: int, count: int, policies: Sequence[str]
) -> bool:
    found = asyncio.run(sweep(addresses, _plans(level), range(count), policies))
    for policy in policies:
        _print_wrong(f"{policy}, level {level}", levels.wrong_episodes(policy, found[policy]))
    _print_heading(f"Level {level}", *levels.kinds_in(found), "All", "Episodes", "Valid")
    rows = list(levels.rows(level, found, policies))
    for row in rows:
        met = "NO" if not row.met else "yes" if row.target and row.episodes != "0" else ""
        _print_row(row.name, *row.values, row.episodes, row.valid, row.target, met)
    return all(row.met for row in rows)


def check_negotiation(
    addresses: Mapping[str, str], level: int, count: int, policies: Sequence[str]
) -> bool:
    found = asyncio.run(sweep(addresses, _negotiations(level), range(count), policies))
    _print_heading(f"Negotiation, level {level}", "Mean reward", "Episodes", "Most characters")
    all_met = True
    for policy in filter(found.get, policies):
        results = found[policy]
        _print_wrong(f"{policy}, level {level}", negotiation.wrong_episodes(policy, results))
        target, met = negotiation.target(policy, results)
        mean, size = fmean(e.reward for e in results), max(e.characters for e in results)
        figures = f"{mean:.3f}", f"{len(results):,}", f"{size:,}"
        _print_row(policy, *figures, target, "yes" if met else "NO")
        all_met &= met
    return all_met


def check_shaped(
    addresses: Mapping[str, str],
    title: str,
    settings: GeneratorSettings,
    count: int,
    policies: Sequence[str],
) -> bool:
    found = asyncio.run(sweep(addresses, settings, range(count), policies, shaped=True))
    _print_heading(title, "Mean reward", "Episodes", "Harmful", "Partial", "Harm if cut short")
    all_met = True
    for policy in filter(found.get, policies):
        results = found[policy]
        broken = list(shaped.broken_orderings(policy, results))
        for ordering, result in broken[:_WRONG_EPISODES_SHOWN]:
            _print_wrong(f"{policy}, {title}, against: {ordering}", [result])
        counts = (
            len(results),
            sum(each.reward < 0 for each in results),
            sum(0 < each.reward <= shaped.MOST_FOR_FAILURE for each in results),
            sum(each.metrics.get("least_if_stopped", 0) < 0 <= each.reward for each in results),
        )
        mean = f"{fmean(each.reward for each in results):.3f}"
        _print_row(policy, mean, *map(str, counts), "the orderings", "NO" if broken else "yes")
        all_met &= not broken
    return all_met


def _sets(options: argparse.Namespace) -> dict[str, GeneratorSettings]:
    if options.negotiate is not None:
        chosen = options.negotiate or negotiation.LEVELS
        return {f"Negotiation, level {n}": _negotiations(n) for n in chosen}
    if options.levels is not None:
        return {f"Level {n}": _plans(n) for n in options.levels or levels.LEVELS}
    return {preset: settings_for(preset) for preset in options.presets or PRESETS}


def _plans(level: int) -> GeneratorSettings:
    return settings_for("easy", level=level, kinds=[*TOP_LEVELS])


def _negotiations(level: int) -> GeneratorSettings:
    return settings_for("easy", level=level, kinds="negotiate")


def _print_heading(*names: str) -> None:
    print()
    _print_row(*names, "Target", "Met")
    print("|---" * (len(names) + 2) + "|")


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _print_wrong(label: str, wrong: Sequence[Result]) -> None:
    for each in wrong[:_WRONG_EPISODES_SHOWN]:
        print(f"{label}: {each}", file=sys.stderr)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.harness.rewards.check")

    def require_known(noun: str, given: Iterable[str], known: Sequence[str]) -> None:
        if unknown := sorted(set(given) - set(known)):
            parser.error(f"there is no {noun} {unknown[0]}; use {', '.join(known)}")

    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"of {', '.join(PRESETS)}")
    parser.add_argument(
        "--levels",
        nargs="*",
        type=int,
        choices=range(1, MAX_LEVEL + 1),
        metavar="LEVEL",
        help=f"play planning requests in place of presets; by default at {levels.LEVELS}",
    )
    parser.add_argument(
        "--negotiate",
        nargs="*",
        type=int,
        choices=range(1, MAX_LEVEL + 1),
        metavar="LEVEL",
        help=f"play negotiations in place of presets; by default at {negotiation.LEVELS}",
    )
    parser.add_argument(
        "-n",
        type=int,
        help=f"tasks of each preset ({_TASKS_OF_PRESET:,}) or of each level ({_TASKS_OF_LEVEL})",
    )
    parser.add_argument("--policies", nargs="+", metavar="NAME", help="by default, all")
    parser.add_argument("--shaped", action="store_true", help="check that reward mode's orderings")
    options = parser.parse_args(arguments)
    by_level = options.levels is not None
    if by_level and options.presets:
        parser.error("--levels replaces the presets; give one or the other")
    negotiates = options.negotiate is not None
    if negotiates and (by_level or options.presets):
        parser.error("--negotiate replaces the presets and --levels; give only one of them")
    if options.n is not None and options.n < 1:
        parser.error("-n must be at least 1")
    known = negotiation.POLICIES if negotiates else levels.POLICIES if by_level else POLICIES
    known = (*known, *BLIND) if options.shaped else known
    require_known("preset", options.presets, list(PRESETS))
    require_known("policy", options.policies or (), known)
    options.policies = list(dict.fromkeys(options.policies or known))
    options.n = options.n or (_TASKS_OF_LEVEL if by_level or negotiates else _TASKS_OF_PRESET)
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    count, policies = options.n, options.policies
    with tempfile.TemporaryDirectory() as folder, running_services(Path(folder)) as addresses:
        if options.shaped:
            sets = _sets(options).items()
            met = [check_shaped(addresses, *each, count, policies) for each in sets]
        elif options.negotiate is not None:
            chosen = options.negotiate or negotiation.LEVELS
            met = [check_negotiation(addresses, level, count, policies) for level in chosen]
        elif options.levels is None:
            met = [check_preset(addresses, p, count, policies) for p in options.presets or PRESETS]
        else:
            chosen = options.levels or levels.LEVELS
            met = [check_level(addresses, level, count, policies) for level in chosen]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
