"""Reading the text that an agent sent as a tool's arguments."""

from typing import Any

import pydantic_core
from pydantic import BaseModel, ValidationError

from slotproof._models.validation import describe, dotted
from slotproof._text import nearest, quoted
from slotproof_env.tools import Tool, ToolError

MAX_ARGUMENT_CHARACTERS = 65_536
_MOST_UNKNOWN_SHOWN = 20
_JSON_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}


def parse_arguments(tool: Tool, text: str) -> BaseModel:
    data = _json_object(tool, text)
    try:
        return tool.arguments.model_validate(data)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    if all(fault["type"] == "refused" and fault["loc"][0] in tool.formats for fault in faults):
        raise _format_error(tool, faults)
    raise _validation_error(tool, faults)


def _json_object(tool: Tool, text: str) -> dict[str, Any]:
    advice = [f"Send one JSON object with the fields {', '.join(tool.schema['properties'])}."]
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        message = f"The arguments are longer than {MAX_ARGUMENT_CHARACTERS:,} characters."
        raise ToolError("validation_error", message, advice)
    try:
        data = pydantic_core.from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        message = f"The arguments are not JSON: {error}."
        raise ToolError("validation_error", message, advice, received=text[:200]) from None
    if not isinstance(data, dict):
        message = f"The arguments must be a JSON object, not of type {_JSON_TYPES[type(data)]}."
        raise ToolError("validation_error", message, advice, received=text[:200])
    return data


def _format_error(tool: Tool, faults: list[pydantic_core.ErrorDetails]) -> ToolError:
    name, received = str(faults[0]["loc"][0]), faults[0]["input"]
    return ToolError(
        "format_error",
        " ".join(f"{fault['loc'][0]} {fault['msg']}." for fault in faults),
        [f"Write {fault['loc'][0]} as {tool.formats[str(fault['loc'][0])]}." for fault in faults],
        field=name,
        received=received[:200] if isinstance(received, str) else received,
        expected_format=tool.formats[name],
    )


def _validation_error(tool: Tool, faults: list[pydantic_core.ErrorDetails]) -> ToolError:
    known = tool.schema["properties"]
    missing: list[str] = []
    wrong: list[dict[str, Any]] = []
    unknown: list[dict[str, Any]] = []
    sentences = []
    for fault in faults:
        name = dotted(fault["loc"])
        if fault["type"] == "missing":
            missing.append(name)
            sentences.append(f"{name} is missing.")
        elif fault["type"] != "extra_forbidden":
            expected = known.get(name, {}).get("type")
            received = _JSON_TYPES[type(fault["input"])]
            wrong.append({"field": name, "expected_type": expected, "received_type": received})
            sentences.append(f"{name} {describe(tool.arguments, fault)}.")
        elif len(unknown) < _MOST_UNKNOWN_SHOWN:
            unknown.append({"field": name, "did_you_mean": nearest(name, known)})
            sentences.append(f"{quoted(name)} is not a field of {tool.name}.")
    renames = [f"Rename {u['field']} to {u['did_you_mean']}." for u in unknown if u["did_you_mean"]]
    signature = ", ".join(f"{name} ({spec.get('type')})" for name, spec in known.items())
    return ToolError(
        "validation_error",
        " ".join(sentences),
        [*renames, f"Call {tool.name} with: {signature}."],
        missing_required_fields=missing,
        invalid_fields=wrong,
        unknown_fields=unknown,
    )
