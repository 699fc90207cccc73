"""What the protocols' model lists share: the shape of a page, and OpenAI's list, which most servers copy."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from modelwire._core.errors import Fault
from modelwire._core.value import JsonObject


class ModelsPage(Struct, frozen=True):
    """One page of a provider's model list."""

    models: list[JsonObject]
    """Each has `id`, and those fields of `ModelInfo` that the server gave, or None for them.

    One with `stands_for` is another name for that model, and is listed only if that model is.
    """
    next: dict[str, str] | None
    """The query of the next page, if there is one."""
    next_path: str | None = None
    """The path of the next page, if that is on a second list. An account may be forbidden to read it."""


def entries(page: Any, field: str, id_field: str) -> list[JsonObject]:
    """The entries of a page that have an id. Some servers send a bare list, and null for an empty one."""
    found = page.get(field, False) if isinstance(page, dict) else page
    if found is not None and not isinstance(found, list):
        raise Fault("malformed_stream", f"the reply is not a list of models: it has no list named {field!r}")
    return [entry for entry in found or () if text_at(entry, id_field)]


def at(value: Any, path: str) -> Any:
    """Return what is at a dotted path in a JSON value, or None."""
    for name in _names_in(path):
        if not (isinstance(value, dict) and name in value):
            return None
        value = value[name]
    return value


@lru_cache(maxsize=512)
def _names_in(path: str) -> list[str]:
    return path.split(".")


def text_at(value: Any, *paths: str) -> str | None:
    return next((text for path in paths if isinstance(text := at(value, path), str) and text.strip()), None)


def count_at(value: Any, *paths: str) -> int | None:
    return next((count for path in paths if type(count := at(value, path)) is int and count > 0), None)


def flag_at(value: Any, path: str) -> bool | None:
    return flag if isinstance(flag := at(value, path), bool) else None


def cursor(page: Any, models: list[JsonObject], parameter: str) -> dict[str, str] | None:
    """The next page's query on lists that say `has_more`."""
    last = text_at(page, "last_id") or (models[-1]["id"] if models else None)
    return {parameter: last} if last and at(page, "has_more") is True else None


def read_openai_page(page: Any) -> ModelsPage:
    models = [read_openai_entry(entry) for entry in entries(page, "data", "id")]
    return ModelsPage(models, cursor(page, models, "after"))


def read_openai_entry(entry: JsonObject) -> JsonObject:
    """OpenAI gives only ids. The rest are the names that gateways and local servers have added."""
    modalities = at(entry, "architecture.input_modalities") or entry.get("input_modalities")
    windows = ("context_window", "context_length", "max_context_length", "max_model_len", "meta.n_ctx")
    return {
        "id": entry.get("id"),
        "name": text_at(entry, "display_name", "name"),
        "context_window": count_at(entry, *windows),
        "max_output_tokens": count_at(
            entry, "max_output_tokens", "max_completion_tokens", "top_provider.max_completion_tokens"
        ),
        "images": "image" in modalities
        if isinstance(modalities, list)
        else flag_at(entry, "capabilities.vision"),
    }
