"""Writes an episode as each harness would save it.

An episode here is a list of turns, and a turn a list of `Exchange`.
"""

import json
from typing import NamedTuple


class Exchange(NamedTuple):
    id: str
    name: str
    arguments: dict
    reply: dict

    @property
    def sent(self):
        return json.dumps(self.arguments)

    @property
    def got(self):
        return json.dumps(self.reply)

    @property
    def from_mcp(self):
        return {"content": [{"type": "text", "text": self.got}], "isError": False}


def _function(e):
    return {"id": e.id, "type": "function", "function": {"name": e.name, "arguments": e.sent}}


def _tool_messages(turn):
    return [{"role": "tool", "tool_call_id": e.id, "content": e.got} for e in reversed(turn)]


def chat(turn):
    said = {"role": "assistant", "content": None, "tool_calls": [*map(_function, turn)]}
    return [said, *_tool_messages(turn)]


def chat_as_text(turn):
    """The list of calls is JSON text, and each call's arguments are encoded twice."""
    calls = [{"id": e.id, "name": e.name, "arguments": json.dumps(e.sent)} for e in turn]
    return [{"role": "assistant", "tool_calls": json.dumps(calls)}, *_tool_messages(turn)]


def chat_stream(turn):
    deltas = [{"role": "assistant", "content": ""}]
    for index, e in enumerate(turn):
        head = {"index": index, "id": e.id, "function": {"name": e.name, "arguments": ""}}
        rest = [{"index": index, "function": {"arguments": t}} for t in (e.sent[:1], e.sent[1:])]
        deltas += [{"tool_calls": [piece]} for piece in (head, *rest)]
    chunks = [{"id": turn[0].id, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    last = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
    return [*chunks, last, {"choices": [], "usage": {}}, *_tool_messages(turn)]


def chat_stream_with_repeated_names(turn):
    pieces = [
        {"index": index, "id": e.id, "function": {"name": e.name, "arguments": text}}
        for index, e in enumerate(turn)
        for text in ("", e.sent[:1], e.sent[1:])
    ]
    return [{"role": "assistant", "tool_calls": pieces}, *_tool_messages(turn)]


def responses(turn):
    text = {"type": "output_text", "text": "On it.", "annotations": []}
    return [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"},
        {"type": "message", "role": "assistant", "content": [text]},
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        *(
            {"type": "function_call", "id": "fc_1", "call_id": e.id, "name": e.name}
            | {"arguments": e.sent, "status": "completed"}
            for e in turn
        ),
        *({"type": "function_call_output", "call_id": e.id, "output": e.got} for e in turn),
    ]


def _tool_use(e):
    return {"type": "tool_use", "id": e.id, "name": e.name, "input": e.arguments}


def anthropic(turn):
    thought = {"type": "thinking", "thinking": "I could write <tool_call>.", "signature": "x"}
    results = [{"type": "tool_result", "tool_use_id": e.id} | e.from_mcp for e in turn]
    return [
        {"role": "assistant", "content": [thought, *map(_tool_use, turn)]},
        {"role": "user", "content": results},
    ]


def claude_code(turn):
    """Each block of a response is an entry of its own."""
    said, answered = anthropic(turn)
    messages = [*(said | {"id": turn[0].id, "content": [b]} for b in said["content"]), answered]
    entries = [{"type": each["role"], "message": each} for each in messages]
    return [*entries, {"type": "result", "usage": {"server_tool_use": {"web_search_requests": 0}}}]


def gemini(turn):
    calls = [{"functionCall": {"name": e.name, "args": e.arguments}} for e in turn]
    results = [{"functionResponse": {"name": e.name, "response": e.reply}} for e in turn]
    return [
        {"role": "model", "parts": [{"text": "On it."}]},
        {"role": "model", "parts": calls},
        {"role": "user", "parts": results},
    ]


def gemini_in_python(turn):
    unset = {"text": None, "function_call": None, "function_response": None}
    floats = [json.loads(e.sent, parse_int=float) for e in turn]
    calls = [{"id": None, "name": e.name, "args": a} for e, a in zip(turn, floats, strict=True)]
    results = [{"id": None, "name": e.name, "response": {"result": e.from_mcp}} for e in turn]
    return [
        {"role": "model", "parts": [unset | {"function_call": call} for call in calls]},
        {"role": "tool", "parts": [unset | {"function_response": result} for result in results]},
    ]


def bedrock(turn):
    calls = [{"toolUse": {"toolUseId": e.id, "name": e.name, "input": e.arguments}} for e in turn]
    results = [{"toolResult": {"toolUseId": e.id, "content": [{"json": e.reply}]}} for e in turn]
    return [
        {"output": {"message": {"role": "assistant", "content": [{"text": "On it."}, *calls]}}},
        {"role": "user", "content": results},
    ]


def _named(e, **fields):
    return {"toolCallId": e.id, "toolName": e.name, **fields}


def vercel_4(turn):
    calls = [_named(e, type="tool-call", args=e.arguments) for e in turn]
    results = [_named(e, type="tool-result", result=e.reply) for e in turn]
    return [{"role": "assistant", "content": calls}, {"role": "tool", "content": results}]


def vercel_5(turn):
    calls = [_named(e, type="tool-call", input=e.arguments) for e in turn]
    results = [
        _named(e, type="tool-result", output={"type": "json", "value": e.reply}) for e in turn
    ]
    return [{"role": "assistant", "content": calls}, {"role": "tool", "content": results}]


def _langchain(turn):
    """It keeps each call three times."""
    said = {
        "content": [*map(_tool_use, turn)],
        "additional_kwargs": {"tool_calls": [*map(_function, turn)]},
        "tool_calls": [{"name": e.name, "args": e.arguments, "id": e.id} for e in turn],
        "invalid_tool_calls": [],
    }
    answers = [{"content": e.got, "tool_call_id": e.id, "status": "success"} for e in turn]
    return [("ai", "AIMessage", said), *(("tool", "ToolMessage", each) for each in answers)]


def langchain_model_dump(turn):
    return [fields | {"type": kind} for kind, _, fields in _langchain(turn)]


def langchain_to_dict(turn):
    return [{"type": kind, "data": fields} for kind, _, fields in _langchain(turn)]


def langchain_dumpd(turn):
    return [
        {"lc": 1, "type": "constructor", "id": ["langchain", "messages", name], "kwargs": fields}
        for _, name, fields in _langchain(turn)
    ]


def langchain_chunks(turn):
    pieces = [
        {"index": index, "args": text, "name": name, "id": name and e.id}
        for index, e in enumerate(turn)
        for name, text in ((e.name, e.sent[:1]), (None, e.sent[1:]))
    ]
    chunks = [{"type": "AIMessageChunk", "content": "", "tool_call_chunks": [p]} for p in pieces]
    return [*chunks, *langchain_model_dump(turn)[1:]]


def inspect(turn):
    calls = [{"id": e.id, "function": e.name, "arguments": e.arguments} for e in turn]
    return [{"role": "assistant", "content": "", "tool_calls": calls}, *_tool_messages(turn)]


def _tagged(turn, write=json.dumps):
    calls = (write({"name": e.name, "arguments": e.arguments}) for e in turn)
    return (
        "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in calls),
        "\n".join(f"<tool_response>\n{e.got}\n</tool_response>" for e in turn),
    )


def hermes(turn):
    said, answered = _tagged(turn)
    thought = '<think>Or <tool_call>{"name": "finish"}</tool_call>, or <tool_call>?</think>'
    return [{"role": "assistant", "content": thought + said}, {"role": "user", "content": answered}]


def hermes_beside_parsed_calls(turn):
    said, *answered = chat(turn)
    return [said | {"content": _tagged(turn)[0]}, *answered]


def sharegpt(turn):
    said, answered = _tagged(turn, repr)
    return [{"from": "gpt", "value": said}, {"from": "tool", "value": answered}]


def llama_factory(turn):
    calls = json.dumps([{"name": e.name, "arguments": e.arguments} for e in turn])
    answers = [{"from": "observation", "value": e.got} for e in turn]
    return [{"from": "function_call", "value": calls}, *answers]


def vercel_4_ui(turns, *, with_parts=True):
    invocations, parts = [], []
    for step, turn in enumerate(turns):
        made = [
            _named(e, state="result", step=step, args=e.arguments, result=e.reply) for e in turn
        ]
        invocations += made
        parts += [{"type": "step-start"}]
        parts += [{"type": "tool-invocation", "toolInvocation": each} for each in made]
    message = {"role": "assistant", "content": "Done.", "toolInvocations": invocations}
    return [message | {"parts": parts} if with_parts else message]


def vercel_5_ui(turns):
    parts = []
    for first, *others in turns:
        states = [
            {"state": "output-available", "input": e.arguments, "output": e.from_mcp}
            for e in (first, *others)
        ]
        parts += [{"type": "step-start"}]
        parts += [{"type": f"tool-{first.name}", "toolCallId": first.id} | states[0]]
        parts += [
            _named(e, type="dynamic-tool", **s) for e, s in zip(others, states[1:], strict=True)
        ]
    return [{"id": "m", "role": "assistant", "parts": [*parts, {"type": "text", "text": "Done."}]}]


def _by_turn(write):
    return lambda turns: [message for turn in turns for message in write(turn)]


FORMS = {
    write.__name__: _by_turn(write)
    for write in (
        *(chat, chat_as_text, chat_stream, chat_stream_with_repeated_names, responses),
        *(anthropic, claude_code, gemini, gemini_in_python, bedrock, vercel_4, vercel_5),
        *(langchain_model_dump, langchain_to_dict, langchain_dumpd, langchain_chunks, inspect),
        *(hermes, hermes_beside_parsed_calls, sharegpt, llama_factory),
    )
} | {
    "vercel_4_ui": vercel_4_ui,
    "vercel_4_ui_without_parts": lambda turns: vercel_4_ui(turns, with_parts=False),
    "vercel_5_ui": vercel_5_ui,
}
