"""Reading the fields of a request that are not its conversation: the model, streaming and the options."""

from collections.abc import Mapping
from typing import Any

import msgspec

from modelwire._core.errors import ConfigurationError
from modelwire._core.options import REASONING_LEVELS, Options, ReasoningLevel, check_options
from modelwire._core.value import JsonObject
from modelwire._wire.encode.options import THINKING_BUDGETS
from modelwire._wire.inbound.shapes import mismatch, section

EFFORTS: Mapping[str, ReasoningLevel] = {"none": "off", **{level: level for level in REASONING_LEVELS}}
"""The reasoning level for each of the protocols' words for an effort."""

ANY_OBJECT = {"type": "object"}
"""The output schema of a request that asks for JSON and gives no schema."""


class RequestSettings:
    """What a request asks for, filled in by its protocol's reader.

    Fields are named by dotted paths, such as `reasoning.effort`. A value of the wrong JSON type is an
    error. A value that no option can carry, such as a word that is not known, stays in `unread`.
    """

    def __init__(self, request: JsonObject) -> None:
        self.request = request
        self.model: str | None = None
        self.stream = False
        self.stream_usage = True
        """Whether a streamed reply should report its usage."""
        self.options: Options = {}
        self._used: set[str] = set()

    def peek(self, path: str, kind: Any = Any) -> Any:
        """Return a field's value, which must be of the type `kind`, or None if it is not set."""
        holder, name = self.request, path
        while "." in name:
            parent, _, name = name.partition(".")
            if holder.get(parent) is None:
                return None
            holder = section(holder, parent)
        value = holder.get(name)
        if value is not None and type(value) is not kind:
            try:
                msgspec.convert(value, kind)
            except (msgspec.ValidationError, UnicodeEncodeError) as error:
                raise mismatch(holder, name, value, error) from None
        return value

    def take(self, path: str, kind: Any = Any) -> Any:
        """Return a field's value as `peek` does, and count the field as read."""
        self._used.add(path)
        return self.peek(path, kind)

    def mark_read(self, *paths: str) -> None:
        self._used.update(paths)

    def option(self, name: str, path: str, kind: Any) -> None:
        """Set an option to a field's value."""
        if "." in path or path in self.request:
            self.set(name, self.peek(path, kind), path)

    def has(self, *fields: str) -> bool:
        """Whether the request has any of these top-level fields. Most have few, and need little reading."""
        return not self.request.keys().isdisjoint(fields)

    def word_option(self, name: str, path: str, words: Mapping[str, Any]) -> None:
        """Set an option to what `words` gives for the word in a field."""
        self.set(name, words.get(self.peek(path, str)), path)

    def set(self, name: str, value: Any, *paths: str) -> None:
        """Set an option and count the fields at `paths` as read, unless it cannot have that value."""
        if value is None:
            return
        try:
            self.options.update(check_options({name: value}))
        except (ConfigurationError, OverflowError):
            return
        self._used.update(paths)

    def unread(self) -> JsonObject:
        """Return the fields that are set and were not read, nested as they are in the request."""
        return {} if self._used.issuperset(self.request) else self._unread(self.request, "")

    def _unread(self, fields: JsonObject, prefix: str) -> JsonObject:
        unread = {}
        for name, value in fields.items():
            path = f"{prefix}{name}"
            if value is None or path in self._used:
                continue
            if isinstance(value, dict) and any(used.startswith(f"{path}.") for used in self._used):
                if rest := self._unread(value, f"{path}."):
                    unread[name] = rest
            else:
                unread[name] = value
        return unread


def level_for_budget(tokens: int) -> ReasoningLevel:
    """Return the lowest reasoning level whose usual thinking budget holds `tokens`."""
    if tokens <= 0:
        return "off"
    return next((level for level, budget in THINKING_BUDGETS.items() if tokens <= budget), "high")


def read_prompt_cache(settings: RequestSettings) -> None:
    """Read the cache fields that OpenAI's two protocols share."""
    if not settings.has("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"):
        return
    settings.option("session_id", "prompt_cache_key", str)
    settings.word_option("cache", "prompt_cache_retention", {"in_memory": "short", "24h": "long"})
    settings.word_option("cache", "prompt_cache_options.ttl", {"30m": "short", "12h": "long"})


def read_output_format(settings: RequestSettings, path: str, schema_path: str) -> None:
    """Read OpenAI's output format, an object at `path` whose JSON schema is at `schema_path`."""
    match settings.peek(f"{path}.type", str):
        case "json_schema":
            settings.set("output_schema", settings.peek(schema_path, dict), path)
        case "json_object":
            settings.set("output_schema", dict(ANY_OBJECT), path)
        case "text":
            settings.mark_read(path)
