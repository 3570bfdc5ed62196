"""Bounds the work of expanding recurrence rules, in steps and not in seconds."""

from slotproof._recurrence.values import CalendarError

MAX_OCCURRENCES = 20_000
MAX_STEPS = 1_000_000
# What one period of a rule, or one listed date, costs at least.
STEPS_PER_ITEM = 10


class LimitError(CalendarError):
    """The file costs too much to read, so skipping one event would not help."""


class Budget:
    """Counts the work on one file, so that the same file is refused on every machine."""

    def __init__(self, most_steps: int = MAX_STEPS) -> None:
        self._most_steps = most_steps
        self.steps = self._occurrences = 0

    def take_steps(self, count: int, line: int) -> None:
        """A step is one date or time that a rule considers."""
        self.steps += count
        if self.steps > self._most_steps:
            raise LimitError(
                f"the repetitions up to here take more than {self._most_steps:,} steps to expand; "
                "remove these, make them less frequent, or search fewer days",
                line,
            )

    def take_items(self, text: str, line: int) -> None:
        """Pays for a rule or a list of dates before it is parsed."""
        self.take_steps(STEPS_PER_ITEM * (1 + text.count(",")), line)

    def take_occurrence(self, line: int) -> None:
        self._occurrences += 1
        if self._occurrences > MAX_OCCURRENCES:
            raise LimitError(
                f"the file has more than {MAX_OCCURRENCES:,} occurrences around the searched "
                "range; make this event repeat less often, or search fewer days",
                line,
            )
