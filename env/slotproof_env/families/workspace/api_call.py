"""Gives one tool call its view of the world. Every write goes through `ApiCall.write`."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from slotproof._families.workspace.changes import Change, SendUpdates
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._families.workspace.world import Calendar, Role, nearest_id
from slotproof._text import quoted
from slotproof._zones import zone_named
from slotproof_common.workspace.access import at_least
from slotproof_common.workspace.state import Workspace
from slotproof_env.core.tools import ToolContext, ToolError
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.state import TaskIndex, WorkspaceState

MAX_WRITTEN_BYTES = 4_000_000
MAX_SERIES = 100
_WORK_PER_SUGGESTION = 10

Context = ToolContext[WorkspaceTask, TaskIndex, WorkspaceState]


class Access(NamedTuple):
    """A calendar, and the user's role on it."""

    calendar: Calendar
    role: Role

    @property
    def id(self) -> str:
        return self.calendar.calendar_id

    @property
    def zone(self) -> ZoneInfo:
        return zone_named(self.calendar.time_zone or "UTC")


class ApiCall:
    def __init__(self, context: Context, tool: str) -> None:
        self.task = context.task
        self.index = context.task_index
        self.state = context.state
        self.base = self.index.base
        self.user = self.task.world.user
        self.workspace = Workspace(self.base, overlay=self.state.overlay)
        self.tool = tool
        self._number = context.call_number
        self._logged = len(self.state.overlay.log)
        # Set if the token allows this call only on the user's own calendars.
        self.error_unless_owner: ToolError | None = None
        # The calendars whose events or busy times the call has shown.
        self.read: set[str] = set()
        self.send_updates: SendUpdates = "none"

    @property
    def has_written(self) -> bool:
        return any(change.actor == "agent" for change in self.state.overlay.log[self._logged :])

    def restart(self, meter: Callable[[int], None]) -> None:
        self.workspace = Workspace(self.base, overlay=self.state.overlay, meter=meter)
        self.read = set()

    def calendar_id(self, given: str) -> str:
        return self.user if given == "primary" else given

    def access(self, given: str) -> Access | None:
        calendar = self.workspace.calendar(calendar_id := self.calendar_id(given))
        role = self.workspace.role(self.user, calendar_id)
        return Access(calendar, role) if calendar and role != "none" else None

    def open(
        self, given: str, needed: Role = "freeBusyReader", field: str = "calendarId"
    ) -> Access:
        access = self.access(given)
        if access is None:
            raise self._no_calendar(given, field)
        if self.error_unless_owner and access.role != "owner":
            raise self.error_unless_owner
        self.require(access, needed)
        return access

    def require(self, access: Access, needed: Role, workaround: str | None = None) -> None:
        if not at_least(access.role, needed):
            raise errors.forbidden(
                "requiredAccessLevel",
                f"This needs the role {needed} on the calendar {quoted(access.id, 120)}, "
                f"and the user has {access.role}.",
                [workaround] if workaround else errors.no_workaround(access.id),
                calendar_id=access.id,
                access_role=access.role,
                required_role=needed,
            )

    def change(self, actor: Literal["agent", "script"] = "agent", **fields: Any) -> Change:
        mail = self.send_updates if actor == "agent" else "none"
        return Change(actor=actor, call=self._number, tool=self.tool, send_updates=mail, **fields)

    def write(self, changes: Sequence[Change]) -> None:
        """Applies all of the changes, or none if they would exceed the episode's write limits."""
        progress = self.state.progress
        texts = [change.model_dump_json() for change in changes]
        size = progress.written_bytes + sum(len(text.encode()) for text in texts)
        series = progress.series + sum(map(self._starts_a_series, changes))
        if any(change.actor == "agent" for change in changes):
            advice = "Make no more changes of this kind, and call finish."
            if size > MAX_WRITTEN_BYTES:
                limit = f"{MAX_WRITTEN_BYTES:,} bytes"
                raise errors.over_limit(f"An episode may write at most {limit}.", advice)
            if series > max(progress.series, MAX_SERIES):
                raise errors.over_limit(f"An episode may add at most {MAX_SERIES} series.", advice)
        for change in changes:
            self.workspace.apply(change)
        self.state.overlay = self.workspace.overlay
        self.state.new_changes += texts
        progress.written_bytes, progress.series = size, series

    def others(self, addresses: Iterable[str]) -> tuple[str, ...]:
        """The addresses that are neither the user's nor a room's."""
        return tuple(sorted(a for a in {*addresses} - {self.user} if a not in self.base.rooms))

    def new_id(self) -> str:
        return made_id(self.task, self._number)

    def _starts_a_series(self, change: Change) -> bool:
        if change.event is None or not change.event.recurrence:
            return False
        before = self.workspace.stored(change.event.event_id)
        return before is None or not before.recurrence

    def _no_calendar(self, given: str, field: str) -> ToolError:
        listed = [entry.calendar_id for entry in self.workspace.subscriptions()]
        self.workspace.meter(_WORK_PER_SUGGESTION * len(listed))
        return errors.not_found(
            field,
            given,
            "calendar that the user can see with the id",
            'Take an id, not a title, from directory_search, or use "primary".',
            did_you_mean=nearest_id(given, ["primary", *listed]),
        )


def made_id(task: WorkspaceTask, call_number: int) -> str:
    """Derived only from what the agent can see, so that it leaks nothing about the task."""
    digest = fingerprint(task.world.user, task.world.now, call_number)
    return base64.b32hexencode(digest).decode().lower()


def fingerprint(*parts: object) -> bytes:
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=10).digest()


def etag(*parts: object) -> str:
    return f'"{fingerprint(*parts)[:6].hex()}"'
