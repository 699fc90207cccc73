"""Reading what a Messages request asks for, and recognising one."""

from modelwire._core.value import JsonObject
from modelwire._protocols.anthropic.server.endpoints import route
from modelwire._wire.inbound.settings import EFFORTS, RequestSettings, level_for_budget
from modelwire._wire.inbound.shapes import objects, parts, section
from modelwire._wire.inbound.signs import Resemblance, signs_of, turns_of

_TOOL_MODES = {"auto": "auto", "none": "none", "any": "required"}
_DEFAULT_EFFORT = "high"
_SIGNS = {
    *("anthropic_version", "system", "input_schema", "source", "signature"),
    *("type=tool_use", "type=tool_result", "type=redacted_thinking", "type=server_tool_use"),
}


def resemblance(request: JsonObject) -> Resemblance:
    if _SIGNS & signs_of(request, "messages"):
        return Resemblance.MARKED
    if any(turn.get("role") in ("system", "developer") for turn in turns_of(request, "messages")[:1]):
        return Resemblance.NONE
    if "model" not in request:
        return Resemblance.POSSIBLE
    for_claude = "max_tokens" in request and str(request["model"]).startswith("claude")
    return Resemblance.LIKELY if for_claude else Resemblance.NONE


def read_settings(settings: RequestSettings, path: str) -> None:
    settings.mark_read("messages", "system", "tools", "container")
    settings.model = settings.take("model", str)
    if on_vertex := route("POST", path, {}):
        settings.model = on_vertex.model or settings.model
    settings.mark_read("anthropic_version")
    settings.stream = bool(settings.take("stream", bool))
    settings.option("max_tokens", "max_tokens", int)
    settings.option("temperature", "temperature", float)
    settings.option("top_p", "top_p", float)
    settings.option("top_k", "top_k", int)
    settings.option("stop_sequences", "stop_sequences", list[str])
    settings.word_option("service_tier", "service_tier", {"auto": "auto", "standard_only": "default"})
    if settings.has("output_format", "output_config"):
        for format in ("output_format", "output_config.format"):
            settings.set("output_schema", settings.peek(f"{format}.schema", dict), format)
    if settings.has("tool_choice"):
        _read_tool_choice(settings)
    if settings.has("thinking", "output_config"):
        _read_thinking(settings)
    if _has_long_marker(settings.request):
        settings.set("cache", "long")
    settings.mark_read("cache_control")


def _read_tool_choice(settings: RequestSettings) -> None:
    if settings.peek("tool_choice.type", str) == "tool":
        name = settings.peek("tool_choice.name", str)
        settings.set("tool_choice", name, "tool_choice.type", "tool_choice.name")
    else:
        settings.word_option("tool_choice", "tool_choice.type", _TOOL_MODES)
    if (one_at_a_time := settings.take("tool_choice.disable_parallel_tool_use", bool)) is not None:
        settings.set("parallel_tool_calls", not one_at_a_time)


def _read_thinking(settings: RequestSettings) -> None:
    kind = settings.peek("thinking.type", str)
    if kind == "adaptive":
        settings.set("reasoning", _DEFAULT_EFFORT, "thinking.type")
    elif kind == "enabled" and (budget := settings.take("thinking.budget_tokens", int)) is not None:
        settings.set("reasoning", level_for_budget(budget), "thinking.type")
    if kind == "disabled":
        settings.set("reasoning", "off", "thinking.type")
    else:
        settings.word_option("reasoning", "output_config.effort", EFFORTS)
    settings.option("thinking_display", "thinking.display", str)


def _has_long_marker(request: JsonObject) -> bool:
    """Whether the head or the end of a request is marked for an hour. Clients mark one or both."""
    marked = [request, *objects(request, "tools"), *parts(request, "system")]
    for message in objects(request, "messages")[-2:]:
        marked += parts(message, "content")
    return any(section(fields, "cache_control").get("ttl") == "1h" for fields in marked)
