"""Reading the text that an agent sent as a tool's arguments."""

from typing import Any

import pydantic_core
from pydantic import BaseModel, ValidationError

from slotproof._models.validation import Path, describe, dotted
from slotproof._text import counted, nearest, quoted
from slotproof_env.sizes import MAX_ARGUMENT_CHARACTERS
from slotproof_env.tools import Tool, ToolError

_MOST_UNKNOWN_SHOWN = 20
_MOST_SENTENCES = 20
# Enough for every field of a hundred entries.
_MOST_FIELDS_LISTED = 400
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
    if all(_is_badly_written(tool, fault) for fault in faults):
        raise _format_error(tool, faults)
    raise _validation_error(tool, faults)


def _json_object(tool: Tool, text: str) -> dict[str, Any]:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        message = f"The arguments are longer than {MAX_ARGUMENT_CHARACTERS:,} characters."
        raise ToolError("validation_error", message, _how_to_send(tool))
    try:
        data = pydantic_core.from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        message = f"The arguments are not JSON: {error}."
        raise ToolError(
            "validation_error", message, _how_to_send(tool), received=text[:200]
        ) from None
    if not isinstance(data, dict):
        message = f"The arguments must be a JSON object, not of type {_JSON_TYPES[type(data)]}."
        raise ToolError("validation_error", message, _how_to_send(tool), received=text[:200])
    return data


def _how_to_send(tool: Tool) -> list[str]:
    names = ", ".join(tool.listed_schema["properties"])
    return [f"Send one JSON object with {f'the fields {names}' if names else 'no fields'}."]


def _is_badly_written(tool: Tool, fault: pydantic_core.ErrorDetails) -> bool:
    """Whether a field is of the right type but does not parse."""
    if fault["type"] != "refused" or fault["loc"][-1] not in tool.formats:
        return False
    received = _JSON_TYPES[type(fault["input"])]
    is_text = _type_of(_schema_at(tool, fault["loc"])) == "string"
    return received == "string" or not is_text


def _format_error(tool: Tool, faults: list[pydantic_core.ErrorDetails]) -> ToolError:
    path, received = faults[0]["loc"], faults[0]["input"]
    names = dict.fromkeys(str(fault["loc"][-1]) for fault in faults)
    return ToolError(
        "format_error",
        _paragraph([f"{dotted(fault['loc'])} {fault['msg']}." for fault in faults]),
        [f"Write {name} as {tool.formats[name]}." for name in names],
        field=dotted(path),
        received=received[:200] if isinstance(received, str) else received,
        expected_format=tool.formats[str(path[-1])],
    )


def _validation_error(tool: Tool, faults: list[pydantic_core.ErrorDetails]) -> ToolError:
    missing: list[str] = []
    wrong: list[dict[str, Any]] = []
    unknown: list[dict[str, Any]] = []
    sentences = []
    for fault in faults[:_MOST_FIELDS_LISTED]:
        path = fault["loc"]
        name = dotted(path)
        if fault["type"] == "missing":
            missing.append(name)
            sentences.append(f"{name} is missing.")
        elif fault["type"] != "extra_forbidden":
            expected = _type_of(_schema_at(tool, path))
            received = _JSON_TYPES[type(fault["input"])]
            wrong.append({"field": name, "expected_type": expected, "received_type": received})
            sentences.append(f"{name} {describe(tool.arguments, fault)}.")
        elif len(unknown) >= _MOST_UNKNOWN_SHOWN:
            continue
        elif path[-1] in tool.unmodelled:
            unknown.append({"field": name, "did_you_mean": None})
            sentences.append(f"{quoted(name)} is not supported here; leave it out.")
        else:
            known = _schema_at(tool, path[:-1])["properties"]
            unknown.append({"field": name, "did_you_mean": nearest(str(path[-1]), known)})
            sentences.append(f"{quoted(name)} is not a field of {tool.name}.")
    renames = [f"Rename {u['field']} to {u['did_you_mean']}." for u in unknown if u["did_you_mean"]]
    return ToolError(
        "validation_error",
        _paragraph(sentences, len(faults)),
        [*renames, f"Call {tool.name} with: {_signature(tool.listed_schema) or 'no arguments'}."],
        missing_required_fields=missing,
        invalid_fields=wrong,
        unknown_fields=unknown,
    )


def _paragraph(sentences: list[str], faults: int = 0) -> str:
    shown = sentences[:_MOST_SENTENCES]
    if others := max(faults, len(sentences)) - len(shown):
        shown.append(f"That leaves out {counted(others, 'more fault')}.")
    return " ".join(shown)


def _schema_at(tool: Tool, path: Path) -> dict[str, Any]:
    schema = tool.schema
    for part in path:
        schema = schema["items"] if isinstance(part, int) else schema["properties"][part]
        schema = _not_null(schema)
    return schema


def _not_null(schema: dict[str, Any]) -> dict[str, Any]:
    """Of a field that may be null, the other choice."""
    choice: dict[str, Any] = schema.get("anyOf", [schema])[0]
    return choice


def _type_of(schema: dict[str, Any]) -> str:
    return str(_not_null(schema)["type"])


def _signature(schema: dict[str, Any]) -> str:
    def kind(field: dict[str, Any]) -> str:
        field = _not_null(field)
        if "properties" in field:
            return f"object with {', '.join(field['properties'])}"
        if "properties" in field.get("items", {}):
            return f"array of objects with {_signature(field['items'])}"
        return _type_of(field)

    return ", ".join(f"{name} ({kind(field)})" for name, field in schema["properties"].items())
