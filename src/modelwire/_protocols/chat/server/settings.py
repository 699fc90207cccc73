"""Reading what a Chat Completions request asks for, and recognising one."""

from modelwire._core.value import JsonObject
from modelwire._wire.encode.options import TOOL_MODES
from modelwire._wire.inbound.settings import (
    EFFORTS,
    RequestSettings,
    level_for_budget,
    read_output_format,
    read_prompt_cache,
)
from modelwire._wire.inbound.signs import Resemblance, signs_of

_DEFAULT_EFFORT = "medium"
_SIGNS = {
    *("stream_options", "max_completion_tokens", "response_format", "functions", "function"),
    *("tool_calls", "tool_call_id", "reasoning_content", "reasoning_details", "role=tool", "role=function"),
    *("type=image_url", "type=file", "type=input_audio"),
}


def resemblance(request: JsonObject) -> Resemblance:
    return Resemblance.MARKED if _SIGNS & signs_of(request, "messages") else Resemblance.POSSIBLE


def read_settings(settings: RequestSettings, path: str) -> None:
    settings.mark_read("messages", "tools", "functions", "stream_options")
    settings.model = settings.take("model", str)
    settings.stream = bool(settings.take("stream", bool))
    settings.stream_usage = bool(settings.peek("stream_options.include_usage", bool))
    settings.option("max_tokens", "max_tokens", int)
    settings.option("max_tokens", "max_completion_tokens", int)
    settings.option("temperature", "temperature", float)
    settings.option("top_p", "top_p", float)
    settings.option("top_k", "top_k", int)
    settings.option("seed", "random_seed", int)
    settings.option("seed", "seed", int)
    settings.option("stop_sequences", "stop", str | list[str])
    settings.option("parallel_tool_calls", "parallel_tool_calls", bool)
    settings.option("verbosity", "verbosity", str)
    settings.option("service_tier", "service_tier", str)
    if settings.has("response_format"):
        read_output_format(settings, "response_format", "response_format.json_schema.schema")
    read_prompt_cache(settings)
    if settings.has("function_call", "tool_choice"):
        _read_tool_choice(settings)
    if settings.has("thinking", "enable_thinking", "reasoning", "reasoning_effort"):
        _read_reasoning(settings)
    for field, usual in (("store", False), ("n", 1)):
        if settings.peek(field) == usual:
            settings.mark_read(field)


def _read_tool_choice(settings: RequestSettings) -> None:
    for field in ("function_call", "tool_choice"):
        match settings.peek(field, str | dict):
            case str(mode) if mode in TOOL_MODES:
                settings.set("tool_choice", mode, field)
            case {"allowed_tools": {"mode": "auto" | "required" as mode}}:
                settings.set("tool_choice", mode)  # No option carries the list, so the field stays unread.
            case "any":  # Mistral's word.
                settings.set("tool_choice", "required", field)
            case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}} | {"name": str(name)}:
                settings.set("tool_choice", name, field)


def _read_reasoning(settings: RequestSettings) -> None:
    """Read OpenAI's effort, and the switches that clients send to other vendors' servers."""
    toggles = {"enabled": _DEFAULT_EFFORT, "adaptive": _DEFAULT_EFFORT, "disabled": "off"}
    if isinstance(settings.peek("thinking"), dict):
        settings.word_option("reasoning", "thinking.type", toggles)
    has_section = isinstance(settings.peek("reasoning"), dict)
    for field in ("enable_thinking", "reasoning.enabled") if has_section else ("enable_thinking",):
        if (enabled := settings.peek(field, bool)) is not None:
            settings.set("reasoning", _DEFAULT_EFFORT if enabled else "off", field)
    if settings.options.get("reasoning") == "off":
        return
    if has_section:
        if (budget := settings.take("reasoning.max_tokens", int)) is not None:
            settings.set("reasoning", level_for_budget(budget))
        if settings.take("reasoning.exclude", bool):
            settings.set("thinking_display", "omitted")
        settings.word_option("reasoning", "reasoning.effort", EFFORTS)
    settings.word_option("reasoning", "reasoning_effort", EFFORTS)
