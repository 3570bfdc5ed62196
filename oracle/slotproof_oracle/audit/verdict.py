"""States an audit's conclusion in plain words."""

import math
from collections.abc import Iterable, Iterator

from slotproof._text import counted
from slotproof.v1 import audit_pb2 as pb
from slotproof.v1.task_pb2 import REWARD_MODE_RATIO
from slotproof_oracle.core.auditor import ABLATIONS, AuditSpec, mode_name

POLICY_CEILING = 0.6
_NEARLY_ALL = 0.85
# Below this many tasks, a tuned policy mostly shows that it was tuned on those same tasks.
_ENOUGH_TO_TUNE = 30
_ENOUGH_TO_TRUST = 100
# A position is a shortcut if it beats chance by this factor, by this share and by this many
# standard errors. The last is high because every position of every axis is tested.
_SHORTCUT_FACTOR, _SHORTCUT_SHARE, _SHORTCUT_ERRORS = 1.25, 0.05, 4


def verdict(report: pb.AuditReport, spec: AuditSpec) -> list[str]:
    if not report.tasks:
        return ["There are no tasks to judge."]
    if not report.rated_tasks and not any(p.tasks for p in report.policies):
        return ["These tasks teach nothing: no answer to any scores above 0.", *_faults(report)]
    findings = [*_policies(report, spec.remedy), *_without_baseline(report), *_faults(report)]
    findings += _shortcuts(report, spec.placed)
    if unrated := report.tasks - report.rated_tasks:
        left_out = counted(unrated, "task")
        findings.append(f"The policies' shares leave out {left_out} whose optimum is 0.")
    if (judged := max(policy.tasks for policy in report.policies)) < _ENOUGH_TO_TRUST:
        caution = f"These figures rest on {counted(judged, 'task')}, so they are rough"
        for policy in report.policies:
            if policy.HasField("tuned_to"):
                caution += f", and they flatter {policy.name}, which was tuned on the same set"
        findings.append(f"{caution}.")
    return findings


def _policies(report: pb.AuditReport, remedy: str) -> Iterator[str]:
    by_share = not report.reward_mode

    def earned(policy: pb.AuditPolicy) -> float:
        return policy.mean_share if by_share else policy.mean_reward

    def listed(policies: Iterable[pb.AuditPolicy]) -> str:
        return ", ".join(f"{policy.name} ({earned(policy):.1%})" for policy in policies)

    tunable = report.rated_tasks >= _ENOUGH_TO_TUNE
    ranked = [p for p in report.policies if p.tasks and (tunable or not p.HasField("tuned_to"))]
    ranked.sort(key=lambda policy: -earned(policy))
    best, *others = (policy for policy in ranked if _speaks_for_the_set(policy, report))
    whole = "the optimum" if by_share else f"the full {mode_name(report.reward_mode)} reward"
    earns = f"earns {earned(best):.1%} of {whole}"
    if earned(best) <= POLICY_CEILING:
        yield f"These tasks reward skill: the strongest policy, {best.name}, {earns}."
    else:
        if earned(best) < _NEARLY_ALL:
            conclusion = "leave only a little to learn"
        else:
            conclusion = "barely tell skill from a cheap trick"
        yield f"These tasks {conclusion}: {best.name}, which submits {best.description}, {earns}."
        if also := listed(policy for policy in others if earned(policy) > POLICY_CEILING):
            yield f"Also above {POLICY_CEILING:.0%}: {also}."
        if best.name in ABLATIONS and (cheap := [p for p in others if p.name not in ABLATIONS]):
            yield (
                "An ablation skips one input, but still optimises over the others. The strongest "
                f"policy that does not is {listed(cheap[:1])}."
            )
        if remedy:
            yield remedy
    for policy in ranked:
        if not _speaks_for_the_set(policy, report) and earned(policy) > POLICY_CEILING:
            few = counted(policy.tasks, "task")
            yield f"On the {few} with its input, {policy.name} earns {earned(policy):.1%}."


def _speaks_for_the_set(policy: pb.AuditPolicy, report: pb.AuditReport) -> bool:
    return policy.name not in ABLATIONS or 2 * policy.tasks >= report.rated_tasks


def _without_baseline(report: pb.AuditReport) -> Iterator[str]:
    if not report.reward_mode or report.reward_mode == REWARD_MODE_RATIO:
        return
    cheap = (policy for policy in report.policies if policy.name not in ABLATIONS)
    best = max(cheap, key=lambda policy: policy.mean_share)
    if best.mean_share > POLICY_CEILING:
        yield (
            f"With the ratio reward in place of {mode_name(report.reward_mode)}, {best.name} would "
            f"earn {best.mean_share:.1%} on the tasks whose optimum is above 0."
        )


def _faults(report: pb.AuditReport) -> Iterator[str]:
    for flag in report.flags:
        if flag.tasks:
            how_many = f"{counted(flag.tasks, 'task')} ({flag.share:.1%})"
            yield f"In {how_many}, {flag.description}."


def _shortcuts(report: pb.AuditReport, placed: str) -> Iterator[str]:
    def stands_out(place: pb.AuditPosition) -> bool:
        excess = place.share - place.chance
        error = math.sqrt(place.chance * max(0.0, 1 - place.chance) / report.rated_tasks)
        return (
            report.rated_tasks >= _ENOUGH_TO_TUNE
            and place.share >= _SHORTCUT_FACTOR * place.chance
            and excess >= max(_SHORTCUT_SHARE, _SHORTCUT_ERRORS * error)
        )

    for axis in report.optimum:
        if places := list(filter(stands_out, axis.positions)):
            *most, last = (str(place.position) for place in places)
            where = f"{', '.join(most)} or {last}" if most else last
            share = math.fsum(place.share for place in places)
            chance = math.fsum(place.chance for place in places)
            yield (
                f"The optimum's {axis.description} is {where} in {share:.0%} of {placed}, against "
                f"{chance:.0%} by chance. A model can learn that without reading the task."
            )
