"""Defines the tools that read the user's settings and the colour palette."""

import colorsys
from operator import itemgetter
from typing import Any

from pydantic import model_validator

from slotproof._families.workspace.world import CALENDAR_COLOR_COUNT
from slotproof._text import nearest
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import ApiCall, etag
from slotproof_env.families.workspace.arguments import Arguments, Name, NoArguments, Synced
from slotproof_env.families.workspace.middleware import api_tool
from slotproof_env.families.workspace.tools.paging import page
from slotproof_env.families.workspace.tools.syncing import at_last_sync, changed, synced

_FIXED_SETTINGS = {
    "dateFieldOrder": "YMD",
    "defaultEventLength": "60",
    "format24HourTime": "true",
    "hideInvitations": "false",
    "hideWeekends": "false",
    "locale": "en",
    "showDeclinedEvents": "true",
    "weekStart": "1",
}


def _palette(count: int) -> dict[str, Reply]:
    """As many ids as Google has, with evenly spaced hues."""
    colors = {}
    for number in range(count):
        parts = colorsys.hls_to_rgb(number / count, 0.7, 0.7)
        background = "#" + bytes(round(255 * part) for part in parts).hex()
        colors[str(number + 1)] = {"background": background, "foreground": "#1d1d1d"}
    return colors


CALENDAR_COLORS = _palette(CALENDAR_COLOR_COUNT)
_EVENT_COLORS = _palette(11)


class _Setting(Arguments):
    setting: Name

    @model_validator(mode="before")
    @classmethod
    def _by_either_name(cls, data: Any) -> Any:
        """OpenEnv's calendar environment calls it settingId."""
        if isinstance(data, dict) and "settingId" in data and "setting" not in data:
            return {"setting" if name == "settingId" else name: v for name, v in data.items()}
        return data


def _settings(call: ApiCall) -> dict[str, Reply]:
    values = _FIXED_SETTINGS | {"timezone": call.open("primary").calendar.time_zone}
    return {
        name: {"kind": "calendar#setting", "etag": etag(name, value), "id": name, "value": value}
        for name, value in sorted(values.items())
    }


def _get(call: ApiCall, arguments: _Setting) -> Reply:
    settings, name = _settings(call), arguments.setting
    if name not in settings:
        advice, guess = f"Ask for one of: {', '.join(settings)}.", nearest(name, settings)
        raise errors.not_found("setting", name, "setting", advice, did_you_mean=guess)
    return settings[name]


def _list(call: ApiCall, arguments: Synced) -> Reply:
    settings = list(_settings(call).values())
    if earlier := at_last_sync(call, arguments, "settings"):
        settings = changed(list(_settings(earlier).values()), settings, dict)
    shown = page(call, settings, itemgetter("id"), dict, arguments)
    return {"kind": "calendar#settings", **synced(call, arguments, "settings", shown)}


def _colors(_: ApiCall, __: NoArguments) -> Reply:
    return {"kind": "calendar#colors", "calendar": CALENDAR_COLORS, "event": _EVENT_COLORS}


TOOLS = (
    api_tool("settings_get", 'Get a setting, such as "timezone".', auth.SETTINGS, _Setting, _get),
    api_tool("settings_list", "List the user's settings.", auth.SETTINGS, Synced, _list),
    api_tool("colors_get", "List the colours for colorId.", auth.COLORS, NoArguments, _colors),
)
