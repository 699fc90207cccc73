"""A request while it is being written."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import msgspec
from msgspec import Struct, field

from modelwire._core.adjustments import Adjustments
from modelwire._core.options import Options, ReasoningLevel
from modelwire._core.protocols import PROTOCOLS
from modelwire._core.support.unicode import clean_value
from modelwire._core.support.unprinted import Unprinted
from modelwire._core.tools import NativeTool, Tool
from modelwire._core.value import JsonObject
from modelwire._providers.model import Model
from modelwire._providers.switches import Switches
from modelwire._wire.encode.content import not_json
from modelwire._wire.encode.recent_tools import ToolList
from modelwire._wire.encode.schemas import RequestSchemas
from modelwire._wire.schemas.offers import Offer, OutputOffer


class RequestDraft(Unprinted, Struct, eq=False, dict=True):
    """What the encoders and the rules work on. Each change that they make is noted in `adjustments`."""

    model: Model
    body: JsonObject = field(default_factory=dict)
    """Nested values may belong to the history or the caller, so they are replaced and never edited."""
    options: Options = field(default_factory=Options)
    adjustments: Adjustments = field(default_factory=Adjustments)
    reasoning_level: ReasoningLevel | None = None
    """The `reasoning` option after clamping."""
    path: str = ""
    """The part of the URL that follows the provider's base. A protocol's rules may change it."""
    warm_up: bool = False
    """Whether the server is asked to take the input in and write nothing."""
    offers: dict[int, Offer] = field(default_factory=dict)
    """How each tool is put to the server, by the tool's `id()`."""
    tool_list: ToolList | None = None
    """Holds the JSON of the tools from the last request that had the same ones."""
    defers_tools: bool = False
    """Whether any of the offers is deferred."""
    search_results: dict[str, list[Offer]] = field(default_factory=dict)
    """The tools that each search found, by call id, where the protocol sends their definitions."""
    output: OutputOffer | None = None

    @cached_property
    def schemas(self) -> RequestSchemas:
        return RequestSchemas(self.model.switches, self.adjustments)

    def offer(self, tool: Tool) -> Offer:
        """Return how one of the context's tools is put to the server."""
        return self.offers[id(tool)]

    def definitions(
        self, tools: Iterable[Tool | NativeTool], write: Callable[[Offer, Switches], JsonObject]
    ) -> list[JsonObject]:
        """Return tools in the protocol's form. `write` is called only for an offer that is new."""
        definitions = []
        for tool in tools:
            if not isinstance(tool, Tool):
                definitions.append(tool.definition)
                continue
            offer = self.offers[id(tool)]
            if offer.definition is None:
                offer.definition = write(offer, self.model.switches)
            definitions.append(offer.definition)
        return definitions

    def serialize(self, turns_as_json: Mapping[int, msgspec.Raw] | None = None) -> bytes:
        """Return the body as JSON. Text that UTF-8 cannot hold is cleaned first.

        `turns_as_json` has the JSON of turns that were written before, by each turn's `id()`.
        """
        try:
            written: JsonObject = {}
            if self.tool_list and "tools" in self.body:
                written["tools"] = self.tool_list.as_json(self.body["tools"])
            if turns_as_json:
                name = PROTOCOLS[self.model.provider.protocol].history_field
                if type(turns := self.body.get(name)) is list:
                    written[name] = [turns_as_json.get(id(turn), turn) for turn in turns]
            return msgspec.json.encode(self.body | written)
        except UnicodeEncodeError:
            self.body = clean_value(self.body)
            reason = "split surrogates are joined; lone ones become U+FFFD"
            self.adjustments.note("text_cleaned", "body", reason)
            return self.serialize()
        except TypeError as error:
            raise not_json(error) from None

    @property
    def session_id(self) -> str | None:
        return self.options.get("session_id") or None

    def drop(self, name: str, reason: str, within: str | None = None) -> None:
        """Remove a field of the body, or of the object under `within`, if it is there."""
        if name not in (self.section(within) if within else self.body):
            return
        del self._editable(within)[name]
        self.adjustments.note("option_dropped", f"body.{within}.{name}" if within else f"body.{name}", reason)

    def change(self, name: str, value: object, reason: str, within: str | None = None) -> None:
        """Set a field of the body, or of the object under `within`."""
        self._editable(within)[name] = value
        self.adjustments.note("option_changed", f"body.{within}.{name}" if within else f"body.{name}", reason)

    def ignore(self, option: str, reason: str) -> None:
        """Say that an option, if it is set, has no effect."""
        if option in self.options:
            self.adjustments.note("option_dropped", f"options.{option}", reason)

    def section(self, path: str) -> JsonObject:
        """The object at a dotted path, for reading. It is empty if an override made it anything else."""
        holder = self.body
        for name in path.split("."):
            value = holder.get(name)
            holder = value if isinstance(value, dict) else {}
        return holder

    def _editable(self, path: str | None) -> JsonObject:
        """Return the body, or else a copy of the object at a dotted path, which takes that object's place."""
        if not path:
            return self.body
        parent, _, name = path.rpartition(".")
        copy = self._editable(parent)[name] = dict(self.section(path))
        return copy
