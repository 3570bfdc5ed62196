"""Writes grade records by hand, for the tests of comparisons and reports."""

from slotproof import EpisodeSettings


def grade(task, reward, settings=(), **fields):
    """A submitted answer to the task with this name, which is optimal if it earns 1."""
    metrics = {"submission_made": 1, "submission_valid": 1, "submission_optimal": reward == 1}
    return {
        "version": 1,
        "task_id": task,
        "task_digest": f"digest of {task}",
        "reward": reward,
        "metrics": {name: float(value) for name, value in metrics.items()},
        "violations": [],
        "end_reason": "service_failure" if reward is None else "submitted",
        "settings": EpisodeSettings(reward_mode="gain", max_turns=10).model_dump() | dict(settings),
        "basis": "live",
        "labels": {"family": "meeting"},
    } | fields
