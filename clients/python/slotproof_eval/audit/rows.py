"""Builds a row for each task, from the oracle's report on that task alone."""

from collections.abc import Sequence
from typing import Any

from slotproof.v1.audit_pb2 import AuditReport
from slotproof_eval.audit.difficulty import Measurement
from slotproof_eval.audit.figures import earnings_of
from slotproof_eval.audit.matching import Listed
from slotproof_eval.audit.own_policies import PolicyTally
from slotproof_eval.audit.sizes import Sizes


def row_of(
    task: Listed,
    alone: AuditReport,
    policies: Sequence[PolicyTally],
    sizes: Sizes,
    measurements: Sequence[Measurement],
    *,
    with_rewards: bool,
) -> dict[str, Any]:
    earnings = earnings_of(alone)
    # Tuned to one task, a policy would always find its optimum.
    for name in (each.name for each in alone.policies if each.HasField("tuned_to")):
        for figures in earnings.values():
            figures.pop(name, None)
    for policy in policies:
        share, reward = policy.earned.get(task.position, (None, None))
        earnings["policies"][policy.name], earnings["rewards"][policy.name] = share, reward
    if not with_rewards:
        earnings["rewards"] = {}
    groups = (each.groups.get(task.position) for each in measurements)
    return {
        "task_id": task.task_id,
        "position": task.position,
        "labels": dict(task.labels),
        "figures": {each.name: each.mean for each in alone.distributions if each.tasks},
        "flags": [flag.name for flag in alone.flags if flag.tasks],
        **earnings,
        "episode_size": sizes.by_task.get(task.position),
        "runs": [group and group.as_json() for group in groups],
    }
