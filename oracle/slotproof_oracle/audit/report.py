"""Builds an audit's report from the tally of a whole set."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from slotproof._errors import invalid_field
from slotproof._families.registry import Task
from slotproof._text import quoted
from slotproof.v1 import audit_pb2 as pb
from slotproof.v1.task_pb2 import REWARD_MODE_UNSPECIFIED, REWARD_MODE_UTILITY
from slotproof_oracle.audit.distribution import ONE
from slotproof_oracle.audit.tally import Tally
from slotproof_oracle.audit.verdict import POLICY_CEILING, verdict
from slotproof_oracle.core.auditor import ABLATIONS, Auditor, AuditSpec

_FLAGS = {
    "infeasible": "no answer is valid",
    "duplicate": "only labels and order differ from an earlier task",
    "wrong_stored_answer": "the stored answer contradicts the proof",
}
_BEST_SCORE = {"best_score": "the proved optimum"}
_ATTEMPTS = {"attempts": "the generator's attempts, with the one that it kept"}


def flags_of(spec: AuditSpec) -> dict[str, str]:
    return {**_FLAGS, **spec.flags}


def distributions_of(spec: AuditSpec, generated: bool) -> dict[str, str]:
    return {**spec.distributions, **_BEST_SCORE, **(_ATTEMPTS if generated else {})}


def report_of(
    tally: Tally, auditor: Auditor[Task], played: Sequence[pb.AuditPolicy] = ()
) -> pb.AuditReport:
    """`played` are the caller's own policies."""
    spec = auditor.spec
    distributions = distributions_of(spec, tally.generated)
    report = pb.AuditReport(
        family=tally.family or "",
        tasks=tally.tasks,
        rated_tasks=tally.rated_tasks,
        policies=[
            _policy(tally, auditor, name, description)
            for name, description in spec.policies.items()
            if tally.played[name] or name not in ABLATIONS or not tally.tasks
        ],
        policy_ceiling=POLICY_CEILING,
        reward_mode=REWARD_MODE_UNSPECIFIED if _judges_shares(tally) else tally.reward_mode,
        flags=[_flag(tally, *named) for named in flags_of(spec).items()],
        distributions=[
            tally.distributions[name].message(name, d) for name, d in distributions.items()
        ],
        rejections=[
            pb.AuditRejection(criterion=criterion, attempts=tally.rejections[criterion])
            for criterion in (spec.criteria if tally.generated else ())
        ],
        optimum=[_axis(tally, *named) for named in spec.axes.items()],
    )
    for policy in played:
        _add_played(report, policy)
    report.verdict.extend(verdict(report, spec))
    return report


def _add_played(report: pb.AuditReport, policy: pb.AuditPolicy) -> None:
    if not policy.name or policy.name in (*ABLATIONS, *(each.name for each in report.policies)):
        raise invalid_field("policy.name", f"{quoted(policy.name)} is empty or taken; use another")
    if not (0 <= policy.mean_share <= 1 and -1 <= policy.mean_reward <= 1):
        raise invalid_field(
            "policy", "needs a mean_share from 0 to 1, and a mean_reward from -1 to 1"
        )
    is_measured = policy.HasField("mean_share") or policy.HasField("mean_reward")
    if not int(is_measured) <= policy.tasks <= report.tasks * is_measured:
        problem = f"must be from 1 to the set's {report.tasks:,}, or 0 if the policy has no figure"
        raise invalid_field("policy.tasks", problem)
    report.policies.append(policy)
    if not report.reward_mode:
        report.policies[-1].ClearField("mean_reward")


def _judges_shares(tally: Tally) -> bool:
    """In `utility` the best answer earns less than 1, so a reward alone says little."""
    return tally.reward_mode == REWARD_MODE_UTILITY and tally.rated_tasks > 0


def _policy(tally: Tally, auditor: Auditor[Task], name: str, description: str) -> pb.AuditPolicy:
    policy = pb.AuditPolicy(name=name, description=description, tasks=tally.played[name])
    shares, rewards = tally.policies[name], tally.rewards[name]
    if name in tally.tuning_steps:
        by_share, by_reward = _totals(tally.tuning_steps[name]), _totals(tally.tuning_rewards[name])
        judged = by_share if _judges_shares(tally) else by_reward
        setting = max(judged, key=judged.__getitem__)
        policy.tuned_to = auditor.describe_tuning(name, setting)
        shares, rewards = by_share[setting], by_reward[setting]
    if rated := tally.rated_played[name]:
        policy.mean_share = shares / (ONE * rated)
    if policy.tasks and not _judges_shares(tally):
        policy.mean_reward = rewards / (ONE * policy.tasks)
    return policy


def _totals(changes: Counter[int]) -> dict[int, int]:
    """The total at each setting, in ascending order."""
    settings = sorted(changes)
    return dict(zip(settings, accumulate(changes[each] for each in settings), strict=True))


def _flag(tally: Tally, name: str, description: str) -> pb.AuditFlag:
    return pb.AuditFlag(
        name=name,
        description=description,
        tasks=tally.flags[name],
        share=tally.flags[name] / max(1, tally.tasks),
        example_task_ids=tally.examples[name],
    )


def _axis(tally: Tally, name: str, description: str) -> pb.AuditAxis:
    everything = ONE * tally.rated_tasks
    positions = [
        pb.AuditPosition(
            position=position,
            share=tally.optimum[name][position] / everything,
            chance=chance / everything,
        )
        for position, chance in sorted(tally.chance[name].items())
    ]
    return pb.AuditAxis(name=name, description=description, positions=positions)
