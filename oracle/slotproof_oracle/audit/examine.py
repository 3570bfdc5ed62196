"""Proves a few tasks in a worker, checks their stored answers, and tallies the findings."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from slotproof._errors import FieldViolation, SlotproofError, invalid, invalid_field
from slotproof._families.defaults import with_defaults
from slotproof._families.registry import Task
from slotproof._generation import GeneratorSettings
from slotproof._models.episodes import EpisodeSettings
from slotproof._wire.episodes import decode_settings, encode_settings
from slotproof._wire.fields import to_data
from slotproof._wire.tasks import decode_task
from slotproof.v1 import audit_pb2, task_pb2
from slotproof_oracle.audit.tally import PartialTally
from slotproof_oracle.core.auditor import Rules
from slotproof_oracle.families.mixes import sampled
from slotproof_oracle.families.registry import family_named

_Prove = Callable[[Task], task_pb2.Solution]

# Other tools round the scores that they store.
_STORED_TOLERANCE = 1e-6
_STORED_DECIMALS = (4, 5)


def audit_run(
    prove: _Prove,
    generator: GeneratorSettings,
    indices: range,
    settings: EpisodeSettings,
    family: str = "",
) -> PartialTally:
    """Of a mix, only the tasks of `family` are audited."""
    family = family or ",".join(generator.families)
    if family not in generator.families:
        raise invalid_field("run.family", f"must be one of {', '.join(generator.families)}")
    part = PartialTally(family, generated=True)
    for (task, rejections), drawn_by in sampled(generator, indices, family):
        _examine(prove, part, task, settings, drawn_by)
        part.rejections.update(rejections)
        part.distributions["attempts"].add(rejections.total() + 1)
    return part


def audit_entries(prove: _Prove, entries: list[audit_pb2.AuditEntry], first: int) -> PartialTally:
    """`first` is the first entry's position in the whole set."""
    part = PartialTally()
    for position, entry in enumerate(entries, first):
        try:
            task, settings = decode_task(entry.task), decode_settings(entry.settings)
        except SlotproofError as error:
            faults = error.field_violations
            within = [FieldViolation(f"entries[{position}].{at}", why) for at, why in faults]
            raise invalid(within) from None
        part.expect_family(task.family)
        solution = _examine(prove, part, task, settings, None)
        if not all(_is_right(text, task, solution) for text in entry.stored_answers_json):
            part.flag("wrong_stored_answer", task.task_id)
    return part


def _examine(
    prove: _Prove,
    part: PartialTally,
    task: Task,
    settings: EpisodeSettings,
    generator: GeneratorSettings | None,
) -> task_pb2.Solution:
    solution = prove(task)
    if solution.status == task_pb2.SOLVE_STATUS_INFEASIBLE:
        part.flag("infeasible", task.task_id)
    settings = with_defaults(settings, task)
    rules = Rules(_usable_checks(settings), encode_settings(settings).reward_mode)
    part.expect_mode(rules.reward_mode)
    findings = family_named(task.family).auditor().examine(task, solution, rules, generator)
    part.add(task.task_id, solution.best_score, findings)
    return solution


def _usable_checks(settings: EpisodeSettings) -> int:
    """A check helps only if a turn and a tool call are left to submit after it."""
    assert settings.score_check_budget is not None
    assert settings.max_tool_calls is not None
    if settings.max_turns == 1:
        return 0
    return min(settings.score_check_budget, settings.max_tool_calls - 1)


def _is_right(text: str, task: Task, solution: task_pb2.Solution) -> bool:
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        return False
    if not isinstance(stored, dict):
        return False
    proved = to_data(solution)
    proved.update(proved.pop(task.family))
    auditor = family_named(task.family).auditor()
    return _figures_agree(stored, proved) and auditor.confirms(task, solution, stored)


def _figures_agree(stored: Mapping[str, Any], proved: Mapping[str, Any]) -> bool:
    if stored.get("status") not in (None, proved["status"]):
        return False
    return all(
        _same_number(stored[name], value)
        for name, value in proved.items()
        if type(value) in (int, float) and stored.get(name) is not None
    )


def _same_number(stored: object, proved: float) -> bool:
    if isinstance(stored, bool) or not isinstance(stored, int | float):
        return False
    close = proved - _STORED_TOLERANCE <= stored <= proved + _STORED_TOLERANCE
    return close or any(stored == round(proved, decimals) for decimals in _STORED_DECIMALS)
