"""Undoing, in a reply, what the request changed to suit the server.

The caller sees each call under the name and with the arguments of the tool that was declared, and an
output in the shape of the schema that was given. The assembler asks a `Restorer` for both.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from modelwire._core.adjustments import Adjustments
from modelwire._core.blocks import ToolCall
from modelwire._core.built_in_tools import BUILT_IN_TOOLS, TEXT_ARGUMENT
from modelwire._core.limits import Limits
from modelwire._core.support.unicode import encode_json
from modelwire._wire.decode.parsing import check_width, count_values
from modelwire._wire.decode.stringified import StringWatch
from modelwire._wire.schemas.offers import WRAPPER, Offer, OutputOffer

_FENCED = r"(?ms)^```[A-Za-z]*[ \t]*\r?\n(.*?)^```"
_NO_VALUE = object()


class Restorer:
    """Reads the replies to one request. With no arguments, it changes nothing."""

    def __init__(
        self, offers: Collection[Offer] = (), output: OutputOffer | None = None, *, holds_text: bool = False
    ) -> None:
        """With `holds_text`, text gives no event until it is whole. That suits a caller who reads none."""
        self._offers = offers
        self._output = output
        self.reads_text = output is not None
        self.rewrites_text = holds_text or (
            output is not None and (output.way == "prompt" or output.sent.wrapped or output.sent.uses_null)
        )
        """Whether the text must be whole before it can be shown."""

    def offers_kind(self, kind: str) -> bool:
        """Return whether the request declared a tool of this kind in the protocol's own form."""
        return kind in self._kinds

    def offer(self, name: str, namespace: Any) -> Offer | None:
        """Return the offer that a call on the wire refers to, if there is one."""
        in_namespace = self._by_name.get((namespace, name)) if isinstance(namespace, str) else None
        # A ChatGPT plan puts every plain function in one namespace.
        return in_namespace or self._by_name.get((None, name))

    def rewrites_arguments(self, offer: Offer) -> bool:
        """Return whether a call's arguments must be whole before they can be shown."""
        return bool(offer.parameters.uses_null or offer.parameters.renamed) or _is_built_in_as_text(offer)

    def watch(self, offer: Offer) -> StringWatch | None:
        """Return a watch for one call's arguments, unless the tool takes only strings."""
        if offer.names_without_strings is None:
            from modelwire._wire.schemas.mending import names_without_strings

            offer.names_without_strings = names_without_strings(offer.tool.parameters)
        return StringWatch(offer.names_without_strings) if offer.names_without_strings else None

    def call(self, call: ToolCall, offer: Offer, limits: Limits) -> ToolCall:
        """Return a whole call as a call of the declared tool."""
        from modelwire._wire.schemas.mending import mend

        tool, arguments = offer.tool, call.arguments
        if renamed := offer.parameters.renamed:
            declared = {on_wire: name for name, on_wire in renamed.items()}
            arguments = {declared.get(name, name): value for name, value in arguments.items()}
        if _is_built_in_as_text(offer) and isinstance(text := arguments.get(TEXT_ARGUMENT), str):
            arguments = BUILT_IN_TOOLS[tool.kind].from_text(text) or arguments
        mended = mend(arguments, tool.parameters)
        if mended is not arguments and count_values(mended, limits.json_depth) is not None:
            arguments = mended
        return replace(call, name=tool.name, namespace=tool.namespace, kind=tool.kind, arguments=arguments)

    def output(self, text: str, adjustments: Adjustments, limits: Limits) -> str:
        """Return the text of a finished answer as the caller's schema has it, and note if it does not fit."""
        from modelwire._core.schema.validation import find_faults
        from modelwire._wire.schemas.mending import mend

        output = self._output
        if output is None or (output.from_type and not self.rewrites_text):
            return text
        check_width(text.encode(), limits)
        numbers = _Numbers()
        value = _read_json(text, numbers)
        if value is _NO_VALUE:
            faults = ["it is not JSON"]
        elif count_values(value, limits.json_depth) is None:
            faults = [f"it is nested deeper than {limits.json_depth} levels"]
        else:
            if self.rewrites_text:
                if output.sent.wrapped and isinstance(value, dict) and value.keys() == {WRAPPER}:
                    value = value[WRAPPER]
                value = mend(value, output.original)
                text = encode_json(numbers.as_written(value)).decode()
            faults = [] if output.from_type else find_faults(value, output.original)
        if faults and not output.from_type:
            reason = f"the reply does not fit the schema: {'; '.join(faults)}"
            adjustments.note("output_invalid", "options.output_schema", reason)
        return text

    @cached_property
    def _by_name(self) -> dict[tuple[str | None, str], Offer]:
        return {(offer.namespace, offer.name): offer for offer in self._offers}

    @cached_property
    def _kinds(self) -> set[str]:
        return {offer.kind for offer in self._offers}


def _is_built_in_as_text(offer: Offer) -> bool:
    return offer.kind == "function" and offer.tool.kind in BUILT_IN_TOOLS


class _Numbers:
    """Remembers how the numbers in an answer were written. A float would round a `Decimal`'s digits."""

    def __init__(self) -> None:
        self._written: dict[int, tuple[float, str]] = {}
        """By `id()`. Each float is kept, so that no other gets its id."""

    def read(self, text: str) -> float:
        number = float(text)
        self._written[id(number)] = number, text
        return number

    def as_written(self, value: Any) -> Any:
        """Return a value in which each float that was read has its own text again."""
        if isinstance(value, dict):
            return {name: self.as_written(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.as_written(item) for item in value]
        return msgspec.Raw(self._written[id(value)][1]) if id(value) in self._written else value


def _read_json(text: str, numbers: _Numbers) -> Any:
    """Return the value in an answer. A model that is only asked may put words or a fence around it."""
    candidates = [text]
    # With several blocks there is no telling which is the answer.
    if len(fenced := re.findall(_FENCED, text)) == 1:
        candidates += fenced
    if start := re.search(r"^[{\[]", text, re.MULTILINE):
        candidates.append(text[start.start() :])
    for candidate in candidates:
        try:
            return msgspec.json.Decoder(float_hook=numbers.read).decode(candidate)
        except (ValueError, RecursionError, msgspec.DecodeError):
            continue
    return _NO_VALUE
