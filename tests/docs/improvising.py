"""A reply that suits any example's request."""

import json

import modelwire as mw

SENTENCE = "This reply comes from the fake provider."


def improvise(history, body):
    tools = [tool for tool in mw.current_tools(history) if isinstance(tool, mw.Tool)]
    last = next(message for message in reversed(history) if not isinstance(message, mw.SystemMessage))
    if tools and not isinstance(last, mw.ToolResult):
        return mw.ToolCall(f"call_{len(history)}", tools[0].name, made_up(tools[0].parameters))
    schema = output_schema(body)
    return json.dumps(made_up(schema)) if schema else SENTENCE


def output_schema(body):
    match body:
        case (
            {"text": {"format": {"schema": schema}}}
            | {"response_format": {"json_schema": {"schema": schema}}}
            | {"output_config": {"format": {"schema": schema}}}
            | {"generationConfig": {"responseJsonSchema": schema}}
        ):
            return schema
    return None


def made_up(schema, name="", root=None):
    """A value that fits a JSON schema."""
    root = root or schema
    match schema:
        case {"$ref": reference}:
            return made_up(root["$defs"][reference.rpartition("/")[2]], name, root)
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [first, *_]} | {"oneOf": [first, *_]}:
            return made_up(first, name, root)
        case {"type": [first, *_]}:
            return made_up({**schema, "type": first}, name, root)
        case {"type": "object"}:
            return {key: made_up(schema["properties"][key], key, root) for key in schema.get("required", ())}
        case {"type": "array"}:
            return [made_up(schema.get("items", {}), name, root)]
        case {"type": "integer" | "number"}:
            return 2
        case {"type": "boolean"}:
            return True
        case {"type": "null"}:
            return None
        case {"format": "date"}:
            return "2027-01-15"
    return "notes.txt" if "path" in name or "file" in name else "Lisbon"
