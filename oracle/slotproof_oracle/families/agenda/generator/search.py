"""Generates each task by rejection sampling: the first attempt to meet the criteria is kept."""

from collections import Counter
from fractions import Fraction

from slotproof._errors import invalid_field
from slotproof._families.agenda.task import AgendaTask
from slotproof._generation import GeneratorSettings
from slotproof_oracle.core.errors import criteria_not_met
from slotproof_oracle.core.family import KindShare, SampledTask
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.core.generation.presets import TaskSequence
from slotproof_oracle.families.agenda.generator.attempt import DoesNotFitError, draw_attempt
from slotproof_oracle.families.agenda.generator.criteria import Rejection, rejection_of
from slotproof_oracle.families.agenda.generator.presets import PRESETS, AgendaConfig
from slotproof_oracle.families.agenda.generator.scenarios.agenda import agenda_of
from slotproof_oracle.families.agenda.generator.scenarios.levels import (
    TOP_LEVELS,
    draw_kind_and_level,
    kinds_at,
)
from slotproof_oracle.families.agenda.generator.scenarios.search import draw_scenario

_GENERATOR_VERSION = 1

# By default a search ends when its attempts have drawn this many meetings, or its far-off attempts
# that many. So hopeless settings fail quickly, and those that come close get more chances.
_MEETINGS_IN_SEARCH = 4_000
_MEETINGS_FAR_OFF = 500

_KEYS_WITH_A_LEVEL = ("level", "kinds", "score_check_budget")
# An agenda has one week, so it could show a weekly slot only with the later weeks summed up.
_KINDS = tuple(kind for kind in TOP_LEVELS if kind != "weekly_slot")


def generate(settings: GeneratorSettings, indices: range) -> list[SampledTask[AgendaTask]]:
    sequence = TaskSequence(PRESETS, settings, _GENERATOR_VERSION)
    if (levels := sequence.config.level) is not None:
        _check_keys_of_level(sequence)
        return [_sample_level(sequence, levels, index) for index in indices]
    if sequence.config.kinds is not None:
        raise invalid_field("overrides.kinds", "needs a level; set level too, such as level=3")
    return [_sample(sequence, index) for index in indices]


def kinds(settings: GeneratorSettings) -> list[KindShare]:
    config = PRESETS.config(settings.difficulty, settings.overrides)
    drawn = kinds_at(config.level[0], config.kinds or _KINDS, TOP_LEVELS) if config.level else []
    return [KindShare(Fraction(1), [{"kinds": [kind]}]) for kind in drawn]


def _check_keys_of_level(sequence: TaskSequence[AgendaConfig]) -> None:
    for key, value in sequence.settings.overrides.items():
        if value is not None and key not in _KEYS_WITH_A_LEVEL:
            raise invalid_field(f"overrides.{key}", "has no effect with a level; leave one out")
    if "weekly_slot" in (sequence.config.kinds or ()):
        problem = "weekly_slot is for workspaces only; leave it out, or use the family workspace"
        raise invalid_field("overrides.kinds", problem)


def _sample_level(
    sequence: TaskSequence[AgendaConfig], levels: tuple[int, int], index: int
) -> SampledTask[AgendaTask]:
    config, rng = sequence.config, KeyedRng(*sequence.key, index)
    kind, level = draw_kind_and_level(levels, config.kinds or _KINDS, rng, TOP_LEVELS)
    rejections: Counter[str] = Counter()
    task = agenda_of(draw_scenario(kind, level, rng, rejections), sequence.id_at(index))
    own = {"seed": sequence.settings.seed, "score_check_budget": config.score_check_budget}
    return SampledTask(task.model_copy(update=own), rejections)


def _sample(sequence: TaskSequence[AgendaConfig], index: int) -> SampledTask[AgendaTask]:
    settings, config, task_id = sequence.settings, sequence.config, sequence.id_at(index)
    rng = KeyedRng(*sequence.key, index)
    # These are drawn outside the rejection loop, so that the criteria cannot bias them.
    count = rng.integer("meetings", config.meeting_count_range)
    infeasible = rng.chance("infeasible", config.infeasible_probability)

    rejections: Counter[str] = Counter()
    size, far_off = min(max(count, 5), 60), 0
    for number in range(config.max_generation_attempts or _MEETINGS_IN_SEARCH // size):
        result = _attempt(settings, config, task_id, count, rng.fork("attempt", number))
        if not isinstance(result, Rejection):
            feasible_task, infeasible_task = result
            return SampledTask(infeasible_task if infeasible else feasible_task, rejections)
        rejections[result.criterion] += 1
        far_off += result.far_off
        if config.max_generation_attempts is None and far_off * size >= _MEETINGS_FAR_OFF:
            break
    raise criteria_not_met(index, rejections)


def _attempt(
    settings: GeneratorSettings, config: AgendaConfig, task_id: str, count: int, rng: KeyedRng
) -> tuple[AgendaTask, AgendaTask] | Rejection:
    """A task that meets the criteria, and its twin, in which any crunch has the wrong window."""
    try:
        attempt = draw_attempt(config, count, rng)
    except DoesNotFitError as error:
        return Rejection(str(error), far_off=True)
    task = AgendaTask(
        task_id=task_id,
        seed=settings.seed,
        difficulty=settings.difficulty,
        start_time=attempt.finder.week.start,
        end_time=attempt.finder.week.end,
        step_minutes=config.step_minutes,
        score_check_budget=config.score_check_budget,
        people=attempt.team.people,
        rooms=attempt.team.rooms,
        meetings=tuple(slots.meeting for slots in attempt.meetings),
        gaps=tuple(attempt.draft.gaps),
    )
    if rejection := rejection_of(config, attempt, task, rng):
        return rejection
    moved = {meeting.meeting_id: meeting for meeting in attempt.impossible}
    meetings = tuple(moved.get(each.meeting_id, each) for each in task.meetings)
    return task, task.model_copy(update={"meetings": meetings})
