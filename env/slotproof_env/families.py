"""What the episode service needs from a task family, and the families that it has."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from slotproof.v1 import episode_pb2
from slotproof_env.agenda import prompt as agenda_prompt
from slotproof_env.agenda import tools as agenda_tools
from slotproof_env.meeting import prompt as meeting_prompt
from slotproof_env.meeting import tools as meeting_tools
from slotproof_env.tools import Tool


class Family(NamedTuple):
    prompt: Callable[[Any, episode_pb2.EpisodeSettings], str]
    tools: Mapping[str, Tool]


FAMILIES = {
    "meeting": Family(meeting_prompt.write_prompt, meeting_tools.TOOLS),
    "agenda": Family(agenda_prompt.write_prompt, agenda_tools.TOOLS),
}
