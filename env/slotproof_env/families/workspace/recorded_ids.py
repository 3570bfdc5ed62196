"""Maps the ids that a recorded episode made to those that its replay makes.

An id depends on the number of the call that made it, so a call that never reached the episode
shifts all later ones. A recorded reply can say only which number a new id had. It cannot rename
anything that the task holds, or give a meaning to other text, so forging one gains nothing.
"""

import json
import re
from functools import cached_property

import pydantic_core

from slotproof._families.workspace.task import WorkspaceTask
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace.api_call import made_id

# Calendars, occurrences and iCalendar UIDs have it within a longer id.
_ID = re.compile(r"(?<![0-9a-z])[0-9a-v]{16}")
# The argument in which an agent sends each of these back.
_TOKENS = {"nextPageToken": "pageToken", "nextSyncToken": "syncToken"}
# The recorded episode may have had calls that the transcript lacks, such as a client's retries.
MAX_MISSING_CALLS = 1_000


class RecordedIds:
    def __init__(self, task: WorkspaceTask) -> None:
        self._task = task
        # For each id that the episode could make, the number of the call that would make it.
        self._numbers: dict[str, int] = {}
        # The replay's id by the record's. No entry ever changes.
        self._ids: dict[str, str] = {}
        self._shown: set[str] = set()
        self._shifted: set[str] = set()
        # No later reply can excuse an id that the agent wrote before it was shown.
        self._written: set[str] = set()
        # The replay's value by the argument's name, the resource's id and the record's value.
        self._tokens: dict[tuple[str, str, str], str] = {}

    def in_call(self, arguments: str) -> str:
        self._written.update(_ID.findall(arguments))
        arguments = self.in_reply(arguments)
        return self._with_tokens(arguments) if self._tokens else arguments

    def in_reply(self, text: str) -> str:
        return _ID.sub(lambda id_: self._ids.get(id_[0], id_[0]), text) if self._shifted else text

    def learn_ids(self, calls: int, recorded: str, replayed: str) -> None:
        # After a write that timed out, the first reply to show its id is that of a later read.
        new = self._made_within(calls, set(_ID.findall(replayed)) - self._shown)
        if not new:
            return
        self._shown.update(new)
        unknown = set(_ID.findall(recorded)) - self._ids.keys() - self._written
        old = new
        if unknown and not unknown.issuperset(new):
            named = self._made_within(calls + MAX_MISSING_CALLS, unknown)
            if len(named) == len(new) and not any(id_ in self._task_text for id_ in named + new):
                old = named
        for was, now in zip(old, new, strict=True):
            if self._ids.setdefault(was, now) == now != was:
                self._shifted.add(now)

    def has_unmapped(self, calls: int, arguments: str) -> bool:
        return bool(self._made_within(calls, set(_ID.findall(arguments)) - self._shown))

    def learn_tokens(self, recorded: Reply, replayed: Reply) -> None:
        """An etag is computed from its resource's id, and a token from the ids in its query."""
        if not self._shifted:
            return
        for field, argument in _TOKENS.items():
            if isinstance(was := recorded.get(field), str) and field in replayed:
                self._tokens.setdefault((argument, "", was), replayed[field])
        # So is a channel's resourceId, from the id of the calendar that it watches.
        watched = _ID.findall(replayed.get("resourceUri", ""))
        if "resourceId" in replayed and self._shifted.intersection(watched):
            key = "resourceId", str(replayed.get("id")), str(recorded.get("resourceId"))
            self._tokens.setdefault(key, replayed["resourceId"])
        etags = _etags(recorded)
        for id_, now in _etags(replayed).items():
            if id_ in etags and self._shifted.intersection(_ID.findall(id_)):
                self._tokens.setdefault(("etag", id_, etags[id_].strip('"')), now)

    def _with_tokens(self, arguments: str) -> str:
        try:
            fields = pydantic_core.from_json(arguments, allow_inf_nan=False)
        except ValueError:
            return arguments
        if not isinstance(fields, dict):
            return arguments
        # An etag is mapped only for its own resource, or a forged one could void a harmful write.
        target = str(fields.get("eventId") or fields.get("calendarId"))
        keys = [(name, "", str(fields.get(name))) for name in _TOKENS.values()]
        keys.append(("etag", target, str(fields.get("etag")).strip('"')))
        keys.append(("resourceId", str(fields.get("id")), str(fields.get("resourceId"))))
        changes = {key[0]: self._tokens[key] for key in keys if key in self._tokens}
        return json.dumps(fields | changes, ensure_ascii=False) if changes else arguments

    def _made_within(self, calls: int, ids: set[str]) -> list[str]:
        """Those of `ids` that the first so many calls could make, in the order of the calls."""
        for number in range(len(self._numbers) + 1, calls + 1) if ids else ():
            self._numbers[made_id(self._task, number)] = number
        made = (id_ for id_ in ids if self._numbers.get(id_, calls + 1) <= calls)
        return sorted(made, key=self._numbers.__getitem__)

    @cached_property
    def _task_text(self) -> str:
        return self._task.model_dump_json()


def _etags(reply: Reply) -> dict[str, str]:
    items = reply["items"] if isinstance(reply.get("items"), list) else []
    return {
        each["id"]: each["etag"]
        for each in (reply, *items)
        if isinstance(each, dict) and type(each.get("id")) is type(each.get("etag")) is str
    }
