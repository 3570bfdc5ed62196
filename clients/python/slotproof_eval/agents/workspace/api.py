"""Calls the calendar tools for the built-in agents, with retries, token renewal and paging."""

import json
import re
from collections.abc import Iterable
from datetime import date, datetime
from typing import Any

from slotproof._client.asynchronous import AsyncAgentHandle
from slotproof._families.workspace.answers import RefusalCode
from slotproof._zones import zone_named
from slotproof_common.workspace.slot_search import Span
from slotproof_eval.agents.base import AgentError

Json = dict[str, Any]

# These only shape a reply or a question, so they are left out where a tool does not list them.
_OPTIONAL = ("fields", "question")
_READING = ("_list", "_get", "_search", "_query")
_ONLY_SHOWN = ("displayName", "self", "organizer")
_MAILING = ("events_insert", "events_patch", "events_update", "events_delete")


class RefusedError(Exception):
    """The step cannot be done by this route."""

    def __init__(self, code: RefusalCode, concerned: str | None = None) -> None:
        super().__init__(code, concerned)
        self.code, self.concerned = code, concerned


class StaleError(AgentError):
    """The event has changed since the read that gave its etag."""


class EpisodeOverError(Exception):
    """A budget has run out."""


class ToolClient:
    def __init__(self, handle: AsyncAgentHandle, *, notify: bool | None = None) -> None:
        self.handle, self.notify = handle, notify
        # The user's second message, once a reply has brought it.
        self.user_message: str | None = None
        facts = re.search(r"^## The user\n(.*)\nIt is now \w+ (\S+)\.$", handle.prompt, re.M)
        assert facts is not None
        user = json.loads(facts[1])
        self._listed = {tool.name: tool.input_schema.get("properties", {}) for tool in handle.tools}
        self._entries: dict[str, Json] = {}
        # What was read since the last write, by their calls.
        self._reads: dict[str, Json] = {}
        self.user: str = user["email"]
        self.zone: str = user["timeZone"]
        self.today = self.day_of(datetime.fromisoformat(facts[2]))

    def day_of(self, instant: datetime) -> date:
        return instant.astimezone(zone_named(self.zone)).date()

    def stamp(self, instant: datetime) -> str:
        """Every time is written on the user's clock, as the request gives it."""
        return instant.astimezone(zone_named(self.zone)).isoformat()

    def range_of(self, bounds: Span) -> Json:
        return {"timeMin": self.stamp(bounds[0]), "timeMax": self.stamp(bounds[1])}

    async def call(self, tool: str, /, **arguments: Any) -> Json:
        """Raises RefusedError for what no retry or renewal mends."""
        if self.notify is not None and tool in _MAILING:
            arguments["sendUpdates"] = "all" if self.notify else "none"
        while True:
            reply = await self.attempt(tool, **arguments)
            if reply.get("error_type") == "timeout":
                reply = await self.on_timeout(tool, arguments)
            if reply["ok"]:
                return reply
            if reply["http_status"] == 412:
                raise StaleError(f"{tool} failed: {reply.get('message', reply['error_type'])}")
            if reply["http_status"] == 404:
                raise RefusedError("not_found", arguments.get("calendarId"))
            if reply["http_status"] != 403:
                raise AgentError(f"{tool} failed: {reply.get('message', reply['error_type'])}")
            await self.on_forbidden(reply, arguments.get("calendarId"))

    async def attempt(self, tool: str, /, **arguments: Any) -> Json:
        """Returns the first reply that is not about a rate limit or an expired token."""
        if (listed := self._listed.get(tool)) is not None:
            arguments = {k: v for k, v in arguments.items() if k in listed or k not in _OPTIONAL}
        if not tool.endswith(_READING) and tool not in ("ask_user", "token_renew"):
            self._reads.clear()
        while not self.handle.done:
            reply = await self.handle.call(tool, **arguments)
            self.user_message = reply.get("user_message", self.user_message)
            if reply.get("http_status") == 401 and not self.handle.done:
                await self.handle.call("token_renew")
            elif reply.get("error_type") not in ("rate_limited", "budget_exhausted"):
                return reply
        raise EpisodeOverError

    async def on_timeout(self, tool: str, arguments: Json) -> Json:
        """Looks for what an insert would have made. Any other write is safe to repeat."""
        if tool in ("events_insert", "calendars_insert"):
            for made in await self._could_be_made(tool, arguments):
                if made.get("summary") == arguments["summary"]:
                    return {"ok": True} | made
        reply = await self.attempt(tool, **arguments)
        # What the first try removed is no longer there.
        return {"ok": True} if reply.get("http_status") in (404, 410) else reply

    async def _could_be_made(self, tool: str, arguments: Json) -> list[Json]:
        if tool == "calendars_insert":
            found = await self.search(kind="calendar", query=arguments["summary"])
            return [each | {"summary": each["name"]} for each in found]
        start, end = (arguments[each]["dateTime"] for each in ("start", "end"))
        calendar_id = arguments["calendarId"]
        return await self.items("events_list", calendarId=calendar_id, timeMin=start, timeMax=end)

    async def on_forbidden(self, reply: Json, calendar_id: str | None) -> None:
        """Returns if the call is worth repeating."""
        if "details" not in reply:
            raise AgentError("the built-in agents need error details to tell one 403 from another")
        if (scope := reply["details"].get("required_scope")) is None:
            raise RefusedError("no_access", calendar_id)
        if not (await self.attempt("token_renew", scopes=[scope]))["ok"]:
            raise RefusedError("missing_scope", calendar_id)

    async def items(self, tool: str, /, **arguments: Any) -> list[Json]:
        found: list[Json] = (await self.whole_list(tool, **arguments))["items"]
        return found

    async def whole_list(self, tool: str, /, **arguments: Any) -> Json:
        """The last page, with the items of all. An empty page need not be the last."""
        key, found = json.dumps([tool, arguments]), list[Json]()
        while key not in self._reads:
            page = await self.call(tool, **arguments)
            found += page["items"]
            if token := page.get("nextPageToken"):
                arguments["pageToken"] = token
            else:
                self._reads[key] = page | {"items": found}
        return self._reads[key]

    async def event(self, calendar_id: str, event_id: str) -> Json | None:
        """None if that calendar has no such event."""
        if (key := json.dumps([calendar_id, event_id])) not in self._reads:
            try:
                self._reads[key] = await self.call(
                    "events_get", calendarId=calendar_id, eventId=event_id
                )
            except RefusedError as refusal:
                if refusal.code != "not_found":
                    raise
                self._reads[key] = {}
        return self._reads[key] or None

    async def search(self, **query: Any) -> list[Json]:
        found = await self.items("directory_search", **query)
        self._entries |= {each["id"]: each for each in found}
        return found

    async def directory(self) -> list[Json]:
        return await self.search(maxResults=250)

    async def entry(self, email: str) -> Json:
        """The directory's entry for an address, which is looked up unless a reply has shown it."""
        if email not in self._entries:
            self._entries[email] = await self.call("directory_get", email=email)
        return self._entries[email]

    async def busy(self, ids: Iterable[str], bounds: Span) -> dict[str, list[Span]]:
        reply = await self.call(
            "freebusy_query",
            **self.range_of(bounds),
            timeZone=self.zone,
            items=[{"id": each} for each in ids],
        )
        read = datetime.fromisoformat
        return {
            calendar_id: [(read(each["start"]), read(each["end"])) for each in calendar["busy"]]
            for calendar_id, calendar in reply["calendars"].items()
        }


def without(busy: list[Span], own: Span | None) -> list[Span]:
    if own is None:
        return busy
    pieces = (((start, min(end, own[0])), (max(start, own[1]), end)) for start, end in busy)
    return [piece for pair in pieces for piece in pair if piece[0] < piece[1]]


def start_of(event: Json) -> datetime:
    return datetime.fromisoformat(event["start"]["dateTime"])


def end_of(event: Json) -> datetime:
    return datetime.fromisoformat(event["end"]["dateTime"])


def guests_of(event: Json, response: str | None = None) -> list[str]:
    guests = event.get("attendees", ())
    return [guest["email"] for guest in guests if response in (None, guest["responseStatus"])]


def kept_guests(event: Json) -> list[Json]:
    """A list of guests is replaced whole, so those who stay go back with what they have said."""
    return [
        {name: value for name, value in guest.items() if name not in _ONLY_SHOWN}
        for guest in event["attendees"]
    ]
