"""A model: its limits and abilities, and the switches in force for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from modelwire._core.messages import Origin
from modelwire._core.options import ReasoningLevel
from modelwire._providers.switches import PROTOCOL_DEFAULTS, Switches, check_switches

if TYPE_CHECKING:
    from modelwire._providers.provider import Provider


class ModelSettings(TypedDict, total=False):
    context_window: int | None
    max_output_tokens: int | None
    images: bool
    files: bool
    tools: bool
    reasoning_levels: Sequence[ReasoningLevel] | None
    switches: Mapping[str, Any]
    headers: Mapping[str, str | None]
    body: Mapping[str, Any]
    remove_body: Sequence[str]


@dataclass(frozen=True, init=False)
class Model:
    """One model at one provider."""

    provider: "Provider"
    id: str
    context_window: int | None = None
    max_output_tokens: int | None = None
    images: bool = True
    files: bool = True
    tools: bool = True
    reasoning_levels: Sequence[ReasoningLevel] | None = None
    """None if they are not known, and empty if the model cannot reason."""
    switches: Switches = field(default_factory=Switches, repr=False)
    headers: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    remove_body: Sequence[str] = field(default=(), repr=False)

    def __init__(self, provider: "Provider", id: str, **settings: Unpack[ModelSettings]) -> None:
        layers: list[Any] = [
            {"switches": PROTOCOL_DEFAULTS[provider.protocol]},
            {"switches": provider.switches},
            *(rule for pattern, rule in provider.models.items() if fnmatchcase(id, pattern)),
            settings,
        ]
        merged: dict[str, Any] = {"provider": provider, "id": id, "switches": {}, "headers": {}, "body": {}}
        for layer in layers:
            for name, value in layer.items():
                merged[name] = {**merged[name], **value} if name in ("switches", "headers", "body") else value
        merged["switches"] = Switches(**check_switches(merged["switches"]))
        self.__dict__.update(merged)

    @property
    def origin(self) -> Origin:
        return Origin(self.provider.name, self.provider.protocol, self.id)

    def __str__(self) -> str:
        return f"{self.provider.name}/{self.id}"
