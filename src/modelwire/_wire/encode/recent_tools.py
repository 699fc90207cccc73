"""Remembering the work done on a list of tools. An agent sends the same hundreds of tools on every turn."""

from collections.abc import Hashable, Sequence
from dataclasses import fields
from operator import attrgetter, is_
from typing import Any

import msgspec

from modelwire._core.adjustments import Adjustment
from modelwire._core.support.sized_cache import SizedCache
from modelwire._core.support.unprinted import Unprinted
from modelwire._core.tools import Tool
from modelwire._wire.schemas.offers import Offer

_EDITABLE = ("parameters", "grammar")
"""A tool is frozen, but these fields hold dicts that its owner can edit."""
_editable_fields = attrgetter(*_EDITABLE)
_other_fields = attrgetter(*(each.name for each in fields(Tool) if each.name not in _EDITABLE))


class ToolList:
    """What was made of one list of tools for one model."""

    def __init__(self, offers: list[Offer], adjustments: list[Adjustment]) -> None:
        self.offers = offers
        self.adjustments = adjustments
        same_name = [offer for offer in offers if offer.name == offer.tool.name]
        self.plain_names = {offer.name for offer in same_name if not offer.parameters.renamed}
        """The names of the tools whose calls are sent as they are."""
        self.any_deferred = any(offer.tool.deferred for offer in offers)
        self._json: tuple[Any, msgspec.Raw] | None = None

    def as_json(self, definitions: Any) -> msgspec.Raw:
        """Return a body's tools as JSON, which is written again only if they differ from the last body's."""
        last = self._json
        if last is None or last[0] != definitions:
            last = self._json = definitions, msgspec.Raw(msgspec.json.encode(definitions))
        return last[1]


class _Entry(Unprinted, msgspec.Struct, eq=False):
    settings: Any
    tools: Sequence[Tool]
    content: bytes
    """The editable fields as JSON. Comparing dicts would miss a new order of keys, or `True` for 1."""
    made: ToolList


_entries: SizedCache[_Entry] = SizedCache()


def recall(key: Hashable, settings: Any, tools: Sequence[Tool]) -> ToolList | None:
    """Return what was last remembered under `key`, if it was made from equal settings and tools."""
    entry = _entries.get(key)
    if entry is None or entry.settings != settings or len(entry.tools) != len(tools):
        return None
    if _serialized(tools) != entry.content:
        return None
    if all(map(is_, tools, entry.tools)):
        return entry.made
    if list(map(_other_fields, tools)) != list(map(_other_fields, entry.tools)):
        return None
    # The offers hold the earlier tools, by which replies are read. Those may have been edited since.
    return entry.made if _serialized(entry.tools) == entry.content else None


def remember(key: Hashable, settings: Any, tools: Sequence[Tool], made: ToolList) -> None:
    """Keep what was made of some tools. `settings` is everything else that it depends on."""
    content = _serialized(tools)
    if content is None:
        return
    texts = (text for tool in tools for text in _other_fields(tool) if type(text) is str)
    _entries.put(key, _Entry(settings, tools, content, made), len(content) + sum(map(len, texts)))


def _serialized(tools: Sequence[Tool]) -> bytes | None:
    """Return the tools' editable fields as JSON, or None if they have no such form."""
    try:
        return msgspec.json.encode(list(map(_editable_fields, tools)))
    except (TypeError, ValueError):
        return None
