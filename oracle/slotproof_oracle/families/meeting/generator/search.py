"""Finds each index's task by rejection sampling: it is the first attempt to meet the criteria."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from slotproof._families.meeting.slots import SLOTS_PER_DAY
from slotproof._families.meeting.task import MeetingTask
from slotproof._generation import GeneratorSettings
from slotproof_oracle.core.errors import criteria_not_met
from slotproof_oracle.core.family import SampledTask
from slotproof_oracle.core.generation.keyed_arrays import KeyedBatchRng
from slotproof_oracle.core.generation.keyed_rng import key_of
from slotproof_oracle.core.generation.presets import TaskSequence
from slotproof_oracle.families.meeting.generator.attempts import Attempts
from slotproof_oracle.families.meeting.generator.criteria import (
    CONFIG_CRITERIA,
    CRITERIA,
    failed_criterion,
)
from slotproof_oracle.families.meeting.generator.prefilter import PASSED, prefilter
from slotproof_oracle.families.meeting.generator.presets import PRESETS

# Each preset has its own version, so that a change to one leaves the others' tasks as they are.
_GENERATOR_VERSIONS = {"expert": 2}

_FIRST_ROUND = 8
_MOST_ROWS = 512
_CELLS_IN_BATCH = 2_000_000
_DEFAULT_ATTEMPTS = 5_000
_CELLS_IN_SEARCH = 40_000_000


@dataclass
class _Sampling:
    """The progress of rejection sampling for one task."""

    index: int
    key: int
    rejections: Counter[str] = field(default_factory=Counter)
    task: MeetingTask | None = None


def generate(settings: GeneratorSettings, indices: range) -> list[SampledTask[MeetingTask]]:
    return _Generator(settings).run(indices)


class _Generator:
    def __init__(self, settings: GeneratorSettings) -> None:
        self._settings = settings
        version = _GENERATOR_VERSIONS.get(settings.difficulty, 1)
        self._sequence = TaskSequence(PRESETS, settings, version)
        self._config = config = self._sequence.config
        owners = config.attendee_count_range[1] + config.room_count_range[1]
        cells = owners * config.window_days_range[1] * SLOTS_PER_DAY + 4 * config.most_blocks
        self._rows = min(_MOST_ROWS, max(1, _CELLS_IN_BATCH // cells))
        # Large tasks get fewer attempts by default, so that hopeless settings still fail quickly.
        affordable = min(_DEFAULT_ATTEMPTS, max(3, _CELLS_IN_SEARCH // cells))
        self._most_attempts = config.max_generation_attempts or affordable

    def run(self, indices: range) -> list[SampledTask[MeetingTask]]:
        searches = [_Sampling(index, key_of(*self._sequence.key, index)) for index in indices]
        while pending := [search for search in searches if search.task is None]:
            if pending[0].rejections.total() >= self._most_attempts:
                raise criteria_not_met(pending[0].index, pending[0].rejections, CRITERIA)
            self._sample_batch(pending)
        return [SampledTask(search.task, search.rejections) for search in searches if search.task]

    def _sample_batch(self, pending: list[_Sampling]) -> None:
        """Each search adds half to its attempts. The earliest go first, so failure comes soon."""
        allotted: list[tuple[_Sampling, range]] = []
        free_rows = self._rows
        for search in pending:
            tried = search.rejections.total()
            count = min(max(_FIRST_ROUND, tried // 2), self._most_attempts - tried, free_rows)
            allotted.append((search, range(tried, tried + count)))
            free_rows -= count
        keys = np.array([search.key for search, attempts in allotted for _ in attempts], np.uint64)
        numbers = np.array([number for _, attempts in allotted for number in attempts], np.uint64)
        batch = Attempts(self._config, KeyedBatchRng(keys, numbers))
        failures = prefilter(batch).tolist()

        first_row = 0
        for search, attempts in allotted:
            for row in range(first_row, first_row + len(attempts)):
                if failures[row] != PASSED:
                    search.rejections[CONFIG_CRITERIA[failures[row]]] += 1
                elif self._accept(search, batch, row):
                    break
            first_row += len(attempts)

    def _accept(self, search: _Sampling, batch: Attempts, row: int) -> bool:
        task = MeetingTask(
            task_id=self._sequence.id_at(search.index),
            seed=self._settings.seed,
            difficulty=self._settings.difficulty,
            score_check_budget=self._config.score_check_budget,
            near_optimal_delta=self._config.near_optimal_delta,
            **batch.task_fields(row),
        )
        if criterion := failed_criterion(self._config, task):
            search.rejections[criterion] += 1
            return False
        search.task = task
        return True
