"""Reads a list of messages as turns. The form is told from each message, so forms may be mixed."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any

from slotproof._errors import SlotproofError, invalid_field
from slotproof._nesting import TOO_DEEP, loads
from slotproof._text import quoted
from slotproof_env.server.transcripts import parts, text
from slotproof_env.server.transcripts.steps import (
    Boundary,
    Call,
    Reply,
    Step,
    first,
    first_text,
    parsed,
)

# By each name for a role, in lower case. LangChain's classes, such as AIMessageChunk, reduce to it.
_ROLES = {
    **dict.fromkeys(("assistant", "model", "ai", "gpt", "function_call", "tool_call"), "model"),
    **dict.fromkeys(("tool", "function", "ipython", "observation"), "tool"),
    **dict.fromkeys(("tool_response", "function_response"), "tool"),
    **dict.fromkeys(("user", "human", "system", "developer", "data"), "user"),
}
_CONTENTS = ("parts", "content", "value")
_LISTS_OF_CALLS = ("tool_calls", "toolCalls", "invalid_tool_calls")
# The fields of a message that are read, and those that repeat them or describe the response.
_ACCOUNTED_FOR = {
    *(*_CONTENTS, *_LISTS_OF_CALLS, "function_call", "tool_call_chunks", "toolInvocations"),
    *("additional_kwargs", "response_metadata", "usage", "usage_metadata", "metadata"),
}


def read_turns(messages_json: str, *, verbatim: bool = False) -> list[list[Call]]:
    """Each response of the model is a turn, with or without calls."""
    try:
        messages = loads(messages_json)
    except RecursionError:
        raise invalid_field("messages", f"{TOO_DEEP}; simplify it") from None
    except ValueError:
        raise invalid_field("messages", "is not JSON; send an array of chat messages") from None
    if not isinstance(messages, list):
        raise invalid_field("messages", f"must be a list of chat messages, not {quoted(messages)}")
    reader = _Reader(verbatim)
    for number, entry in enumerate(messages):
        for message in _unwrapped(entry, at := f"messages[{number}]"):
            reader.read(message, at)
    if reader.first_stray_reply and not any(reader.turns):
        raise _no_call_for_reply(reader.first_stray_reply)
    return reader.turns


def _unwrapped(entry: Any, at: str) -> Iterator[dict[str, Any]]:
    """The messages in a serialised object, a log's entry or a whole response of an API."""
    value: Any = parsed(entry) if isinstance(entry, str) else entry
    match value:
        case {"role": str()} | {"from": str()} as message:
            yield message
        case {"lc": _, "id": [*_, str(name)], "kwargs": dict(fields)}:
            yield {"role": name} | fields
        case {"type": str(name), "data": {"content": _} as fields}:
            yield fields | {"role": fields.get("role") or name}
        case [str(role), content]:
            yield {"role": role, "content": content}
        case {"choices": [{"delta": dict(delta)} as choice, *_]} as chunk:
            # A stream may close with a chunk that is empty.
            if delta or not choice.get("finish_reason"):
                yield delta | {"role": "AIMessageChunk", "id": chunk.get("id")}
        case {"choices": []}:
            return
        case (
            {"choices": [{"message": dict(message)}, *_]}
            | {"candidates": [{"content": dict(message)}, *_]}
            | {"output": {"message": dict(message)}}
            | {"message": {"content": _} as message}
            | {"content": {"parts": _} as message}
        ):
            yield message
        case {"object": "response", "output": list(items)} if all(type(i) is dict for i in items):
            yield from items
        case {"type": str()} | {"parts": _} as message:
            yield message
        case _:
            raise invalid_field(at, 'must be an object with a "role"')


class _Reader:
    def __init__(self, verbatim: bool) -> None:
        self.turns: list[list[Call]] = []
        self.first_stray_reply: str | None = None
        self._verbatim = verbatim
        # What the latest response came as, until a reply or the user ends it.
        self._open_as: str | None = None
        self._response_id: object = None
        self._by_id: dict[str, Call] = {}
        # The latest turn's calls by name, and all of them under None, for replies with no id.
        self._waiting: defaultdict[str | None, deque[Call]] = defaultdict(deque)
        self._streams: dict[int, Call] = {}

    def read(self, message: dict[str, Any], at: str) -> None:
        written = first_text(message, "role", "from")
        name = (written or first_text(message, "type") or "user").lower()
        role = _ROLES.get(name.removesuffix("chunk").removesuffix("message"))
        is_item = message.get("type") in ("function_call", "function_call_output")
        if is_item or (written is None and (role is None or "_" in name)):
            self._read_item(message, at)
        elif role is None:
            problem = f'{quoted(written)} is not a role that is known; a model is "assistant"'
            raise invalid_field(f"{at}.role", problem)
        elif role == "model":
            self._read_response(message, name, at)
        else:
            self._read_replies(message, role, at)

    def _read_item(self, item: dict[str, Any], at: str) -> None:
        """The Responses API has no message around a response's reasoning and calls."""
        if item.get("type") == "item_reference":
            raise invalid_field(at, "refers to an item that OpenAI stores; save the item itself")
        steps = list(parts.read_part(item, at))
        if item.get("type") == "reasoning":
            self._open_items()
        for step in steps:
            if isinstance(step, Reply):
                self._answer(step, at)
            elif isinstance(step, Call):
                self._add_item(step, item.get("approval_request_id"), at)
            else:
                self._open_as = None

    def _add_item(self, call: Call, approval: object, at: str) -> None:
        if approval and call.call_id in self._by_id:
            self._by_id[call.call_id].reply = call.reply
        else:
            self._open_items()
            self._add(call, at)

    def _open_items(self) -> None:
        if self._open_as is None or (self._open_as != "items" and self.turns[-1]):
            self._start_turn("items")
        self._open_as = "items"

    def _read_response(self, message: dict[str, Any], role: str, at: str) -> None:
        form = "chunks" if role.endswith("chunk") else role
        steps = self._steps(message, role, at)
        if not self._continues(message, form, steps):
            self._start_turn(form)
        self._response_id = message.get("id")
        for step in steps:
            if isinstance(step, Reply):
                self._answer(step, at)
            elif isinstance(step, Boundary):
                self._open_as = None if self.turns[-1] else self._open_as
            else:
                if self._open_as is None:
                    self._start_turn(form)
                self._add(step, at)

    def _continues(self, message: dict[str, Any], form: str, steps: list[Step]) -> bool:
        """Whether a message is one more piece of the response before it."""
        if self._open_as is None or self._verbatim:
            return False
        if self._open_as == "items":
            return not (steps and self.turns[-1])
        if message.get("id") and self._response_id:
            return bool(message["id"] == self._response_id)
        # Gemini's chat history keeps each chunk of a stream as a message.
        is_streamed = form == "chunks" or (form == "model" and not self.turns[-1])
        return is_streamed and form == self._open_as

    def _steps(self, message: dict[str, Any], role: str, at: str) -> list[Step]:
        """Several SDKs keep a call in more than one place. The first place has what was run."""
        where, content = _content(message, at)
        if role in ("function_call", "tool_call"):
            return list(text.read_json_calls(_text_of(content), where))
        extra = message.get("additional_kwargs")
        places: list[list[Step]] = [
            _listed_calls(message, at),
            [step for each in _parts(content, where) for step in parts.read_part(*each)],
            _invocations(message, at),
            _listed_calls(extra, f"{at}.additional_kwargs") if isinstance(extra, dict) else [],
        ]
        # The fragments are whole only once they are joined, and the other places repeat them.
        steps = places[0] if message.get("tool_call_chunks") else _merged(places)
        has_calls = any(isinstance(step, Call) for step in steps)
        if self._verbatim:
            return steps
        if not has_calls and _hides_a_call(message):
            raise parts.not_understood(at)
        written = text.read_response(_text_of(content), where, has_calls=has_calls)
        return _merged([steps, list(written)])

    def _read_replies(self, message: dict[str, Any], role: str, at: str) -> None:
        where, content = _content(message, at)
        replies: list[Reply] = []
        # A message that names its call is one reply, whatever its content looks like.
        is_one_reply = role == "tool" and first_text(message, "tool_call_id")
        for part, place in () if is_one_reply else _parts(content, where):
            for step in parts.read_part(part, place):
                if isinstance(step, Call):
                    raise invalid_field(place, 'is a tool call, so its role must be "assistant"')
                replies += [step] if isinstance(step, Reply) else []
        if role == "user" and any(map(message.get, _LISTS_OF_CALLS)):
            raise invalid_field(at, 'holds tool calls, so its role must be "assistant"')
        # Before any call, such tags are the prompt's own example.
        if not replies and not is_one_reply and self.turns and self.turns[-1]:
            replies = text.read_replies(_text_of(content))
        if not replies and role == "tool":
            replies = [parts.read_reply(message)]
        paired = [self._answer(reply, at) for reply in replies]
        # The reply to a known call may repeat its arguments.
        if not any(paired) and _hides_a_call(message):
            raise parts.not_understood(at)
        self._open_as = None

    def _start_turn(self, form: str) -> None:
        self.turns.append([])
        self._open_as = form
        self._waiting.clear()
        self._streams.clear()

    def _add(self, call: Call, at: str) -> None:
        begun = None if call.index is None else self._streams.get(call.index)
        if begun and _is_rest_of(begun, call):
            begun.arguments += call.arguments
            return
        if not call.name and call.index is not None:
            raise invalid_field(at, "continues a streamed call that never began; save it whole")
        self.turns[-1].append(call)
        self._waiting[None].append(call)
        self._waiting[call.name].append(call)
        if call.index is not None:
            self._streams[call.index] = call
        if call.call_id:
            # Some endpoints give every call one id, which then tells nothing.
            is_shared = (other := self._by_id.pop(call.call_id, None)) and not other.reply
            self._by_id |= {} if is_shared else {call.call_id: call}

    def _answer(self, reply: Reply, at: str) -> bool:
        """Returns whether the reply has a call."""
        call = self._by_id.get(reply.call_id or "")
        if call is None or call.reply:
            waiting = self._waiting.get(reply.name) or self._waiting[None]
            while waiting and waiting[0].reply:
                waiting.popleft()
            call = waiting[0] if waiting else None
        if call:
            call.reply = reply
        elif self._open_as and not self.turns[-1] and reply.call_id not in self._by_id:
            raise _no_call_for_reply(at)
        else:
            self.first_stray_reply = self.first_stray_reply or at
        self._open_as = None
        return call is not None


def _no_call_for_reply(at: str) -> SlotproofError:
    problem = "is a tool's reply, but no call was found in the response before it"
    return invalid_field(at, f'{problem}; write the call in "tool_calls"')


def _hides_a_call(message: dict[str, Any]) -> bool:
    return parts.looks_like_a_call({k: v for k, v in message.items() if k not in _ACCOUNTED_FOR})


def _is_rest_of(begun: Call, call: Call) -> bool:
    """Some endpoints repeat a streamed call's name and id in each of its fragments."""
    if call.name not in ("", begun.name) or (
        call.name and call.call_id not in (None, begun.call_id)
    ):
        return False
    return not (
        call.name and call.arguments.startswith("{") and parsed(begun.arguments) is not None
    )


def _content(message: dict[str, Any], at: str) -> tuple[str, object]:
    name = next((name for name in _CONTENTS if message.get(name)), "content")
    return f"{at}.{name}", message.get(name)


def _parts(content: object, at: str) -> Iterator[tuple[dict[str, Any], str]]:
    for number, part in enumerate(content if isinstance(content, list) else [content]):
        if isinstance(part, dict):
            yield part, f"{at}[{number}]"
        elif parts.looks_like_a_call(part):
            raise parts.not_understood(f"{at}[{number}]")


def _text_of(content: object) -> str:
    """Reasoning is left out."""
    texts = (
        part.get("text") if isinstance(part, dict) else part
        for part in (content if isinstance(content, list) else [content])
        if not (isinstance(part, dict) and (part.get("thought") or part.get("type") == "reasoning"))
    )
    return "".join(each for each in texts if isinstance(each, str))


def _entries(message: dict[str, Any], name: str, at: str) -> Iterator[tuple[Any, str]]:
    entries = message.get(name) or []
    # Data sets store the list as JSON text.
    if not isinstance(listed := parsed(entries) if isinstance(entries, str) else entries, list):
        raise invalid_field(f"{at}.{name}", f"must be a list, not {quoted(entries)}")
    return ((entry, f"{at}.{name}[{number}]") for number, entry in enumerate(listed))


def _listed_calls(message: dict[str, Any], at: str) -> list[Step]:
    names = ("tool_call_chunks",) if message.get("tool_call_chunks") else _LISTS_OF_CALLS
    entries = [entry for name in names for entry in _entries(message, name, at)]
    if not entries and (legacy := message.get("function_call")):
        entries = [(legacy, f"{at}.function_call")]
    return [parts.read_call(*entry) for entry in entries]


def _invocations(message: dict[str, Any], at: str) -> list[Step]:
    """Vercel's version 4 keeps a whole run in one message, and numbers its responses."""
    steps: list[Step] = []
    latest = None
    for entry, place in _entries(message, "toolInvocations", at):
        call = parts.read_call(entry, place)
        number = first(entry, "step") if isinstance(entry, dict) else None
        steps += [call] if number == latest else [Boundary(), call]
        latest = number
    return steps


def _merged(places: list[list[Step]]) -> list[Step]:
    """Leaves out each call that an earlier place holds, by its id or else by its name."""
    merged: list[Step] = []
    for steps in places:
        known = [step for step in merged if isinstance(step, Call)]
        ids, names = {call.call_id for call in known}, Counter(call.name for call in known)
        for step in steps:
            if not isinstance(step, Call):
                merged.append(step)
            elif step.call_id and None not in ids:
                merged += [] if step.call_id in ids else [step]
            else:
                names[step.name] -= 1
                merged += [] if names[step.name] >= 0 else [step]
    return merged
