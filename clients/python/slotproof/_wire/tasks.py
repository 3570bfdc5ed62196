"""Converts tasks, proposals and the oracle's results to and from protobuf."""

import hashlib
import json
from functools import lru_cache
from typing import Any

import pydantic_core

from slotproof._errors import invalid_field
from slotproof._families.registry import FAMILY_MODELS, Proposal, Solution, Task, Verdict
from slotproof._generation import GeneratedTask, GeneratorSettings
from slotproof._mixes import overrides_of
from slotproof._models.results import Score
from slotproof._models.validation import validate
from slotproof._wire.fields import from_data, has_more_entries, to_data
from slotproof.v1 import oracle_service_pb2, task_pb2

_FamilyMessage = task_pb2.Task | task_pb2.Proposal | task_pb2.Solution | task_pb2.Verdict
MAX_ENTRIES = 1_000_000
_SHORT_PROPOSAL_BYTES = 100
_FAMILY_OF_PROPOSAL = {models.proposal: name for name, models in FAMILY_MODELS.items()}


def encode_task(task: Task) -> task_pb2.Task:
    return from_data(task_pb2.Task, {task.family: task.model_dump()})


def decode_task(message: task_pb2.Task) -> Task:
    _check_size(message, "task")
    family, data = _flatten(message, "task")
    task: Task = validate(FAMILY_MODELS[family].task, data, "task")
    return task


def digest_of(canonical: task_pb2.Task) -> str:
    """The digest of a task that `encode_task` made, so that it has no unknown or unset parts."""
    return hashlib.sha256(canonical.SerializeToString(deterministic=True)).hexdigest()


def encode_proposal(proposal: Proposal) -> task_pb2.Proposal:
    data = proposal.model_dump(exclude_computed_fields=True)
    return from_data(task_pb2.Proposal, {_FAMILY_OF_PROPOSAL[type(proposal)]: data})


def decode_proposal(message: task_pb2.Proposal) -> Proposal:
    encoded = message.SerializeToString()
    return _short_proposal(encoded) if len(encoded) <= _SHORT_PROPOSAL_BYTES else _proposal(message)


@lru_cache(maxsize=8_192)
def _short_proposal(encoded: bytes) -> Proposal:
    """Few different windows exist, so most rows of a file of answers repeat one."""
    return _proposal(task_pb2.Proposal.FromString(encoded))


def _proposal(message: task_pb2.Proposal) -> Proposal:
    _check_size(message, "proposal")
    family, data = _flatten(message, "proposal")
    return validate(FAMILY_MODELS[family].proposal, data, "proposal")


def decode_solution(message: task_pb2.Solution) -> Solution:
    family, data = _flatten(message, "solution")
    data.pop("witness", None)
    data["certificate"] = json.loads(text) if (text := data.pop("certificate_json")) else None
    return FAMILY_MODELS[family].solution.model_validate(data)


def decode_verdict(message: task_pb2.Verdict) -> Verdict:
    family, data = _flatten(message, "verdict")
    return FAMILY_MODELS[family].verdict.model_validate(data)


def decode_score(message: oracle_service_pb2.ScoreSubmissionResponse) -> Score:
    data = to_data(message)
    del data["ranges"]
    data["violations"] = data.pop("verdict", {}).get("violations", ())
    return Score.model_validate(data)


def encode_generator(settings: GeneratorSettings) -> task_pb2.GeneratorSettings:
    data = settings.model_dump()
    data["overrides_json"] = json.dumps(settings.overrides)
    for fields, part in zip(data.get("mix", ()), settings.mix or (), strict=True):
        fields["overrides_json"] = json.dumps(overrides_of(part))
    return from_data(task_pb2.GeneratorSettings, data)


def decode_generator(message: task_pb2.GeneratorSettings) -> GeneratorSettings:
    data = _with_overrides(to_data(message), "generator")
    parts = enumerate(data["mix"])
    data["mix"] = [_with_overrides(part, f"generator.mix[{n}]") for n, part in parts] or None
    return validate(GeneratorSettings, data, "generator")


def _with_overrides(data: dict[str, Any], field: str) -> dict[str, Any]:
    try:
        overrides = pydantic_core.from_json(data.pop("overrides_json") or "{}")
    except ValueError as error:
        raise invalid_field(f"{field}.overrides_json", f"is not JSON: {error}") from None
    return data | {"overrides": overrides}


def decode_generated(message: oracle_service_pb2.GenerateTaskResponse) -> GeneratedTask:
    return GeneratedTask(task=decode_task(message.task), solution=decode_solution(message.solution))


def _check_size(message: _FamilyMessage, field: str) -> None:
    if message.ByteSize() > MAX_ENTRIES and has_more_entries(message, MAX_ENTRIES):
        raise invalid_field(field, f"must have at most {MAX_ENTRIES:,} entries in all of its lists")


def _flatten(message: _FamilyMessage, field: str) -> tuple[str, dict[str, Any]]:
    """A message's family, and its fields with those of the family's case among them."""
    family = message.WhichOneof("family")
    if family is None:
        raise invalid_field(field, f"is empty; set one of {', '.join(FAMILY_MODELS)}")
    data = to_data(message)
    data.update(data.pop(family))
    return family, data
