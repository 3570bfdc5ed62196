"""Lists episodes as rows of a data set: all at once, or one by one as a curriculum picks them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback

from slotproof._curriculum import Curriculum
from slotproof_eval.adapters.episodes import EpisodeSpec

_STATE_KEY = "slotproof.Curriculum"


def row(spec: EpisodeSpec, system_prompt: str | None, level: str = "") -> dict[str, Any]:
    """TRL adds the episode's prompt to the last message."""
    system = [{"role": "system", "content": system_prompt}] if system_prompt else []
    return {
        "prompt": [*system, {"role": "user", "content": ""}],
        "environment": spec.family,
        "name": spec.name,
        "level": level,
        # As text, since Arrow would change times and fill in missing fields.
        "episode": spec.model_dump_json(),
    }


class CurriculumRows(TrainerCallback):
    """Every process makes the same picks, since each records the rewards of all."""

    def __init__(self, curriculum: Curriculum[Any], first: dict[int | str, EpisodeSpec]) -> None:
        self._curriculum, self._first = curriculum, first
        self._levels = {repr(level): level for level in first}

    def rows(self, system_prompt: str | None) -> Iterator[dict[str, Any]]:
        """The index counts all rows, so a resumed job, which skips rows, repeats no task."""
        for number in count():
            first = self._first[level := self._curriculum.pick()]
            assert first.generator
            index = first.index + number
            family = first.generator.part_at(index).family
            changes = {"index": index, "family": family, "name": f"{level}-{index}"}
            yield row(first.model_copy(update=changes), system_prompt, repr(level))

    def record(self, levels: list[str], names: list[str], rewards: Iterable[float | None]) -> None:
        groups = defaultdict(list)
        for level, name, reward in gather_object(list(zip(levels, names, rewards, strict=True))):
            groups[level, name].append(reward)
        for (level, _), group in groups.items():
            # The rows of an evaluation have no level.
            if level:
                self._curriculum.record(self._levels[level], group)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if saved := state.stateful_callbacks.get(_STATE_KEY):
            self._curriculum.load_state_dict(saved)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """The trainer's state is part of every checkpoint."""
        state.stateful_callbacks[_STATE_KEY] = self._curriculum.state_dict()
