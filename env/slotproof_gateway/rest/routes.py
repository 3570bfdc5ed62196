"""Lists the REST routes, each of which is one tool, and finds the route of a request."""

from collections import defaultdict
from typing import NamedTuple
from urllib.parse import unquote

CALENDAR = "/calendar/v3"
BATCH = "/batch/calendar/v3"
EPISODE = "/episode"
TOKEN = "/token"


class Route(NamedTuple):
    method: str
    # Each {name} is an argument of the tool.
    path: str
    tool: str

    @property
    def is_googles(self) -> bool:
        return self.path.startswith(CALENDAR)

    @property
    def may_write(self) -> bool:
        return self.is_googles and self.method != "GET" and self.tool != "freebusy_query"

    @property
    def has_reply(self) -> bool:
        return self.method != "DELETE" and self.tool not in ("calendars_clear", "channels_stop")


def _resource(path: str, prefix: str) -> list[tuple[str, str, str]]:
    verbs = {"GET": "get", "PATCH": "patch", "PUT": "update", "DELETE": "delete"}
    return [(method, path, f"{prefix}_{verb}") for method, verb in verbs.items()]


_ONE, _LIST = "calendars/{calendarId}", "users/me/calendarList"
GOOGLE_ROUTES = tuple(
    Route(method, f"{CALENDAR}/{path}", tool)
    for method, path, tool in (
        ("POST", "calendars", "calendars_insert"),
        *_resource(_ONE, "calendars"),
        ("POST", f"{_ONE}/clear", "calendars_clear"),
        ("GET", f"{_ONE}/events", "events_list"),
        ("POST", f"{_ONE}/events", "events_insert"),
        ("POST", f"{_ONE}/events/import", "events_import"),
        ("POST", f"{_ONE}/events/quickAdd", "events_quick_add"),
        ("POST", f"{_ONE}/events/watch", "events_watch"),
        *_resource(_ONE + "/events/{eventId}", "events"),
        ("GET", _ONE + "/events/{eventId}/instances", "events_instances"),
        ("POST", _ONE + "/events/{eventId}/move", "events_move"),
        ("GET", f"{_ONE}/acl", "acl_list"),
        ("POST", f"{_ONE}/acl", "acl_insert"),
        ("POST", f"{_ONE}/acl/watch", "acl_watch"),
        *_resource(_ONE + "/acl/{ruleId}", "acl"),
        ("GET", _LIST, "calendars_list"),
        ("POST", _LIST, "calendar_list_insert"),
        ("POST", f"{_LIST}/watch", "calendar_list_watch"),
        *_resource(_LIST + "/{calendarId}", "calendar_list"),
        ("GET", "users/me/settings", "settings_list"),
        ("POST", "users/me/settings/watch", "settings_watch"),
        ("GET", "users/me/settings/{setting}", "settings_get"),
        ("POST", "freeBusy", "freebusy_query"),
        ("GET", "colors", "colors_get"),
        ("POST", "channels/stop", "channels_stop"),
    )
)
# What an agent needs that Google's API does not have.
EPISODE_ROUTES = (
    Route("GET", f"{EPISODE}/directory", "directory_search"),
    Route("GET", EPISODE + "/directory/{email}", "directory_get"),
    Route("GET", f"{EPISODE}/policy", "policy_get"),
    *(
        Route("POST", f"{EPISODE}/{tool}", tool)
        for tool in ("ask_user", "ask_person", "token_renew", "finish")
    ),
)
GOOGLE_TOOLS = frozenset(route.tool for route in GOOGLE_ROUTES)

_BY_SHAPE: dict[tuple[str, int], list[tuple[list[str], Route]]] = defaultdict(list)
for _route in (*GOOGLE_ROUTES, *EPISODE_ROUTES):
    _BY_SHAPE[_route.method, _route.path.count("/")].append((_route.path.split("/"), _route))


def find_route(method: str, raw_path: str) -> tuple[Route, dict[str, str]] | None:
    """The route and the arguments in its path, which is split first, as an id may hold a %2F."""
    for pattern, route in _BY_SHAPE.get((method, raw_path.count("/")), ()):
        found = {}
        for expected, given in zip(pattern, raw_path.split("/"), strict=True):
            if given and expected.startswith("{"):
                found[expected[1:-1]] = unquote(given)
            elif given != expected:
                break
        else:
            return route, found
    return None
