"""Fills in the episode settings that an operator leaves open. Stored files rely on these."""

from slotproof._families.registry import FAMILY_MODELS, Task
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.results import RewardMode

_MIN_TOOL_CALLS = 64
_IDLE_TIMEOUT_SECONDS = 30 * 60.0


def with_defaults(settings: EpisodeSettings, task: Task) -> EpisodeSettings:
    """The same settings with a definite value for each."""
    family = FAMILY_MODELS[task.family].defaults(task)
    tool_calls = settings.max_tool_calls or max(_MIN_TOOL_CALLS, 2 * family.calls_to_solve)
    turns = settings.max_turns or family.max_turns
    checks = settings.score_check_budget
    return EpisodeSettings(
        reward_mode=settings.reward_mode or family.reward_mode,
        max_turns=turns if isinstance(turns, int) else tool_calls,
        max_tool_calls=tool_calls,
        score_check_budget=family.score_checks if checks is None else checks,
        idle_timeout_seconds=settings.idle_timeout_seconds or _IDLE_TIMEOUT_SECONDS,
        prompt_example=settings.prompt_example is not False,
        error_details=settings.error_details is not False,
        tool_set=settings.tool_set if settings.tool_set and family.has_core_tools else "all",
    )


def for_training(given: EpisodeSettings) -> EpisodeSettings:
    """A trainer pays for the tools' text in every rollout, so it gets the core unless it says."""
    return given.model_copy(update={"tool_set": given.tool_set or "core"})


def for_single_calls(
    given: EpisodeSettings, line: tuple[Task, EpisodeSettings] | None = None
) -> EpisodeSettings:
    """Where an agent cannot group its calls, it gets a turn for each, unless the operator says.

    `line` is a task with the settings that are stored beside it.
    """
    settings = given if line is None else for_any_front(given, *line)
    return settings.model_copy(update={"max_turns": settings.max_turns or "auto"})


def for_any_front(given: EpisodeSettings, task: Task, stored: EpisodeSettings) -> EpisodeSettings:
    """`given` over `stored`. Files spell out the default turns, which are the front's to choose."""
    left_open = stored.model_copy(update={"max_turns": None})
    if stored.max_turns == with_defaults(left_open, task).max_turns:
        stored = left_open
    return overlaid(given, stored)


def overlaid(given: EpisodeSettings, stored: EpisodeSettings) -> EpisodeSettings:
    """The settings stored beside a task, changed by those that the user gave now."""
    return stored.model_copy(update=given.model_dump(exclude_none=True))


def default_reward_mode(task: Task) -> RewardMode:
    return FAMILY_MODELS[task.family].defaults(task).reward_mode
