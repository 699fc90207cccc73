"""The options of a request, declared once for every client method and `prepare`."""

from collections.abc import Callable, Mapping, Sequence
from math import isfinite
from typing import Any, Literal, TypedDict, get_args

from modelwire._core.blocks import Content
from modelwire._core.errors import ConfigurationError, describe_unknown, unknown_name
from modelwire._core.tools import Tool, ToolLike
from modelwire._core.value import JsonObject

ReasoningLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
ThinkingDisplay = Literal["summarized", "omitted"]
CacheRetention = Literal["none", "short", "long"]

REASONING_LEVELS: tuple[ReasoningLevel, ...] = get_args(ReasoningLevel)


class Options(TypedDict, total=False):
    """None is the same as leaving an option out."""

    system: Content | None
    """With `tools`, short for a leading `SystemMessage`."""
    tools: Sequence[ToolLike] | None
    tool_choice: str | Tool | None
    """`auto`, `none`, `required`, or the tool to call, or its name."""
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    stop_sequences: Sequence[str] | None
    reasoning: ReasoningLevel | None
    """Clamped to what the model offers. Unset sends nothing, which is not the same as `off`."""
    thinking_display: ThinkingDisplay | None
    output_schema: JsonObject | type | None
    """A JSON schema, or a dataclass, TypedDict, msgspec or Pydantic class."""
    cache: CacheRetention | None
    skip_cache_write: bool | None
    """Do not cache the last message, which will not be sent again."""
    session_id: str | None
    extra_headers: Mapping[str, str | None] | None
    extra_body: Mapping[str, Any] | None
    on_payload: Callable[[JsonObject], JsonObject | None] | None
    """Takes the body and returns its replacement, or None to keep it."""


_CHOICES = {
    "reasoning": REASONING_LEVELS,
    "thinking_display": get_args(ThinkingDisplay),
    "cache": get_args(CacheRetention),
}
_NUMBER = (
    lambda value: type(value) is not bool and isinstance(value, int | float) and isfinite(value),
    "a number",
)
_MAPPING = (lambda value: isinstance(value, Mapping), "a mapping")
_SHAPES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "tools": (lambda value: isinstance(value, Sequence) and not isinstance(value, str), "a list of tools"),
    "tool_choice": (lambda value: isinstance(value, str | Tool), "a string or a Tool"),
    "max_tokens": (lambda value: type(value) is int and value > 0, "a whole number above 0"),
    "temperature": _NUMBER,
    "top_p": _NUMBER,
    "stop_sequences": (
        lambda value: isinstance(value, Sequence) and all(isinstance(item, str) for item in value),
        "a list of strings",
    ),
    "skip_cache_write": (lambda value: isinstance(value, bool), "True or False"),
    "session_id": (lambda value: isinstance(value, str), "a string"),
    "extra_headers": _MAPPING,
    "extra_body": _MAPPING,
    "on_payload": (callable, "a function"),
}


def check_options(options: Mapping[str, Any]) -> Options:
    """A checked copy that holds only the options that are set."""
    checked: Any = {}
    for name, value in options.items():
        if name not in Options.__optional_keys__:
            raise TypeError(describe_unknown("option", name, Options.__annotations__))
        if value is None:
            continue
        if name in _CHOICES and value not in _CHOICES[name]:
            raise unknown_name(f"{name} value", value, _CHOICES[name])
        if name in _SHAPES and not _SHAPES[name][0](value):
            raise ConfigurationError(f"{name} must be {_SHAPES[name][1]}")
        checked[name] = [value] if name == "stop_sequences" and isinstance(value, str) else value
    result: Options = checked
    return result
