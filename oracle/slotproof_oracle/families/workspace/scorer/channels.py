"""Matches the watch channels that the agent opened to the goals that ask for one."""

from collections.abc import Iterable, Iterator, Mapping

from slotproof._families.workspace.changes import Channel
from slotproof._families.workspace.goals import Watch
from slotproof._text import quoted
from slotproof.v1 import task_pb2 as pb
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.edits import calendar_named
from slotproof_oracle.families.workspace.scorer.failures import Failure
from slotproof_oracle.families.workspace.scorer.target_state import TargetState

_PATHS = {"calendar_list": "users/me/calendarList", "settings": "users/me/settings"}


def channel_failures(
    target: TargetState, final: Workspace, aliases: Mapping[str, str]
) -> Iterator[Failure]:
    met = requested_channels(target, final.overlay.channels.values(), aliases)
    for number, goal in target.watches.items():
        if number not in met.values():
            text = f"there is no such channel to {quoted(goal.address)}"
            yield Failure(pb.VIOLATION_KIND_NOT_DONE, text, (number,))


def requested_channels(
    target: TargetState, channels: Iterable[Channel], aliases: Mapping[str, str]
) -> dict[str, int]:
    """The goal that each channel meets, by the channel's id. A goal takes only one."""
    ids = {alias: calendar_id for calendar_id, alias in aliases.items()}
    waiting, met = list(channels), {}
    # A goal that names its channel chooses before one that any id would meet.
    for number, goal in sorted(target.watches.items(), key=lambda item: not item[1].channel_id):
        wanted = path_of(goal, target.initial, ids), goal.address
        for channel in waiting:
            is_named = goal.channel_id in (None, channel.channel_id)
            if is_named and (channel.resource, channel.address) == wanted:
                met[channel.channel_id] = number
                waiting.remove(channel)
                break
    return met


def path_of(goal: Watch, world: Workspace, new_ids: Mapping[str, str]) -> str:
    """The resource as a channel records it. `new_ids` has the id of each new calendar."""
    if goal.calendar_id is None:
        return _PATHS[goal.resource]
    key = calendar_named(goal.calendar_id, world)
    return f"calendars/{new_ids.get(key, key)}/{goal.resource}"
