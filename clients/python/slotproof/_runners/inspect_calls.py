"""A model's calls as it wrote them, before Inspect mended or dropped their arguments."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from inspect_ai.model import StreamEvent
from inspect_ai.tool import ToolCall as ParsedCall

from slotproof._models.episodes import ToolCall

_QUOTED_IN_ERROR = re.compile(r"arguments:\n\n(.*)\n\nError details: ", re.DOTALL)


class WrittenCalls:
    """Listens to one response as it streams, which is the only place where Inspect shows it."""

    def __init__(self) -> None:
        self._fragments: defaultdict[str | None, list[str]] = defaultdict(list)

    async def hear(self, event: StreamEvent) -> None:
        if event.type == "retry":
            self._fragments.clear()
        elif event.type == "tool_call":
            self._fragments[event.id].append(event.arguments)

    def behind(self, calls: Sequence[ParsedCall]) -> list[ToolCall]:
        uses = Counter(call.id for call in calls)
        return [
            ToolCall(tool=call.function, arguments=self._arguments(call, uses[call.id] == 1))
            for call in calls
        ]

    def _arguments(self, call: ParsedCall, has_own_id: bool) -> str:
        # A fragment with no id could be any call's, and without it a good call would look bad.
        if has_own_id and call.id in self._fragments and None not in self._fragments:
            return "".join(self._fragments[call.id])
        if call.parse_error is None:
            return json.dumps(call.arguments)
        quoted = _QUOTED_IN_ERROR.search(call.parse_error)
        return quoted[1] if quoted else call.parse_error
