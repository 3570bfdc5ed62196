"""The scene of each task family."""

from collections.abc import Callable

from slotproof._models.families import Task
from slotproof._show.meeting import MeetingScene
from slotproof._show.scene import Scene

SCENES: dict[str, Callable[[Task], Scene]] = {"meeting": MeetingScene}
