"""Writes an episode as the JSON record that the commands share."""

from typing import Any, Literal

from slotproof import __version__
from slotproof._models.episodes import Episode

RECORD_VERSION = 1

Record = dict[str, Any]
Basis = Literal["live", "replayed", "answer_only"]


def episode_record(episode: Episode, basis: Basis) -> Record:
    record: Record = {
        "version": RECORD_VERSION,
        "task_id": episode.task_id,
        "reward": episode.reward,
        "metrics": episode.metrics,
        "violations": [violation.model_dump(exclude_none=True) for violation in episode.violations],
        "outcome": episode.outcome,
        "end_reason": episode.end_reason,
        "task_digest": episode.task_digest,
        "settings": episode.settings.model_dump(),
        "slotproof_version": __version__,
        "basis": basis,
    }
    if episode.proposal:
        record["proposal"] = episode.proposal
    if episode.missed_optimum:
        record["missed_optimum"] = episode.missed_optimum.model_dump(mode="json")
    return record


def miss_in_words(missed: Record) -> list[str]:
    """The totals of a record's `missed_optimum`, and then each of its differences."""
    return [missed["message"], *(each["message"] for each in missed["differences"])]


def transcript_fields(episode: Episode) -> Record:
    """`turns` is in the form that `grade` reads."""
    return {
        "turns": [[call.model_dump() for call in turn.calls] for turn in episode.turns],
        "replies": [turn.replies for turn in episode.turns],
    }
