"""Encodes a tally as a message, which the caller carries from one replica to another."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from slotproof import __version__
from slotproof._errors import invalid_field
from slotproof._families.registry import Task
from slotproof._text import quoted
from slotproof.v1 import audit_pb2 as pb
from slotproof.v1.task_pb2 import RewardMode
from slotproof_oracle.audit.distribution import ONE, TICKS_IN_ONE, Distribution
from slotproof_oracle.audit.report import distributions_of, flags_of
from slotproof_oracle.audit.tally import FINGERPRINT_BYTES, MOST_EXAMPLES, PartialTally
from slotproof_oracle.core.auditor import Auditor
from slotproof_oracle.families.registry import family_named

# Adding one up holds the event loop, and it must fit in a request.
MAX_TALLY_TASKS = 10_000
_LARGEST = 10**12
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,40}")


def encode_tally(part: PartialTally) -> pb.AuditTally:
    def sums(totals: Mapping[str, int]) -> dict[str, str]:
        return {name: str(total) for name, total in totals.items()}

    def series(named: Mapping[str, Counter[int]]) -> dict[str, pb.AuditSums]:
        return {
            name: pb.AuditSums(sums={at: str(total) for at, total in totals.items()})
            for name, totals in named.items()
            if totals
        }

    return pb.AuditTally(
        slotproof_version=__version__,
        family=part.family or "",
        generated=part.generated,
        task_ids=[task_id for task_id, _ in part.fingerprints],
        identities=[fingerprint for _, fingerprint in part.fingerprints],
        rated_tasks=part.rated_tasks,
        reward_mode=part.reward_mode,
        played=part.played,
        rated_played=part.rated_played,
        shares=sums(part.policies),
        rewards=sums(part.rewards),
        tuning_steps=series(part.tuning_steps),
        tuning_rewards=series(part.tuning_rewards),
        flags=[
            pb.AuditFlag(name=name, tasks=tasks, example_task_ids=part.examples[name])
            for name, tasks in part.flags.items()
        ],
        spreads={
            name: pb.AuditSpread(
                ticks=distribution.ticks,
                sum=str(distribution.sum),
                min=distribution.least,
                max=distribution.most,
                whole=distribution.is_count,
            )
            for name, distribution in part.distributions.items()
        },
        rejections=part.rejections,
        optimum=series(part.optimum),
        chance=series(part.chance),
    )


def decode_tally(tally: pb.AuditTally) -> PartialTally:
    """Runs in a worker. It refuses what no set of tasks could have given."""
    if tally.slotproof_version != __version__:
        problem = f"is {quoted(tally.slotproof_version)}, not {__version__}; upgrade all replicas"
        raise invalid_field("tally.slotproof_version", problem)
    auditor = family_named(tally.family).auditor()
    spec, part = auditor.spec, PartialTally(tally.family, generated=tally.generated)
    part.tasks, part.rated_tasks = tasks, rated = len(tally.task_ids), tally.rated_tasks
    _require("task_ids", tasks <= MAX_TALLY_TASKS)
    _require("identities", [len(each) for each in tally.identities] == [FINGERPRINT_BYTES] * tasks)
    _require("rated_tasks", 0 <= rated <= tasks)
    part.fingerprints = list(zip(tally.task_ids, tally.identities, strict=True))

    _require("reward_mode", tally.reward_mode in RewardMode.values())
    _require("reward_mode", bool(tally.reward_mode) == bool(tasks))
    part.reward_mode = tally.reward_mode

    for field, totals, least, count in (
        ("shares", part.policies, 0, rated),
        ("rewards", part.rewards, -tasks, tasks),
    ):
        _require_names(field, getattr(tally, field), spec.policies if count else ())
        for name, text in getattr(tally, field).items():
            totals[name] = _sum(field, text, least, count)
    for field, most in (("played", tasks), ("rated_played", rated)):
        _require_names(field, counts := dict(getattr(tally, field)), spec.policies)
        _require(field, all(0 < count <= most for count in counts.values()))
        getattr(part, field).update(counts)
    for field, names, least, most in (
        ("tuning_steps", spec.policies, -rated, rated),
        # A step may lead from a reward below 0 to the full one.
        ("tuning_rewards", spec.policies, -2 * rated, 2 * rated),
        ("optimum", spec.axes, 0, rated),
        ("chance", spec.axes, 0, rated),
    ):
        _require_names(field, getattr(tally, field), names if rated else ())
        for name, series in getattr(tally, field).items():
            sums = {at: _sum(field, text, least, most) for at, text in series.sums.items()}
            getattr(part, field)[name].update(sums)
    for name, steps in part.tuning_steps.items():
        _require("tuning_steps", bool(steps) and _are_settings(auditor, name, steps))
        _require("tuning_rewards", part.tuning_rewards[name].keys() == steps.keys())

    _require_names("flags", [flag.name for flag in tally.flags], flags_of(spec))
    for flag in tally.flags:
        examples = list(flag.example_task_ids)
        _require("flags", flag.tasks <= tasks and len(examples) == min(flag.tasks, MOST_EXAMPLES))
        part.flags[flag.name], part.examples[flag.name] = flag.tasks, examples
    _require_names("spreads", tally.spreads, distributions_of(spec, tally.generated))
    for name, distribution in tally.spreads.items():
        part.distributions[name] = _distribution(distribution, tasks)
    _require("rejections", all(0 <= count <= _LARGEST for count in tally.rejections.values()))
    part.rejections.update(dict(tally.rejections))
    return part


def _distribution(message: pb.AuditSpread, tasks: int) -> Distribution:
    ticks = Counter(dict(message.ticks))
    _require("spreads", 0 < ticks.total() <= tasks and min(ticks.values()) > 0)
    _require("spreads", 0 <= message.min <= message.max <= _LARGEST)
    ends = round(message.min * TICKS_IN_ONE), round(message.max * TICKS_IN_ONE)
    _require("spreads", (min(ticks), max(ticks)) == ends)
    total = _sum("spreads", message.sum, 0, tasks * _LARGEST)
    return Distribution(ticks, total, message.min, message.max, message.whole)


def _are_settings(auditor: Auditor[Task], policy: str, settings: Collection[int]) -> bool:
    try:
        for end in (min(settings), max(settings)):
            auditor.describe_tuning(policy, end)
    except (ValueError, LookupError):
        return False
    return min(settings) >= 0


def _sum(field: str, text: str, least: int, most: int) -> int:
    _require(field, bool(_WHOLE_NUMBER.fullmatch(text)) and least * ONE <= int(text) <= most * ONE)
    return int(text)


def _require_names(field: str, names: Iterable[str], known: Collection[str]) -> None:
    _require(field, all(name in known for name in names))


def _require(field: str, holds: bool) -> None:
    if not holds:
        problem = "is not as an oracle writes it; send the tally back unchanged"
        raise invalid_field(f"tally.{field}", problem)
