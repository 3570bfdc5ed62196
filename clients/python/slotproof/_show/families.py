"""The scene of each task family."""

from collections.abc import Callable
from typing import Any

from slotproof._show.agenda.scene import AgendaScene
from slotproof._show.meeting import MeetingScene
from slotproof._show.scene import Scene

SCENES: dict[str, Callable[[Any], Scene]] = {"meeting": MeetingScene, "agenda": AgendaScene}
