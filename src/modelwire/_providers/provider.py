"""A provider: an address, a protocol, a key and the switches of its server."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Unpack

from modelwire._core.protocols import ProtocolName, check_protocol
from modelwire._providers.model import Model, ModelSettings
from modelwire._providers.switches import check_switches

ApiKey = str | Callable[[str | None], str | Awaitable[str | None] | None] | None

KEY_PLACEHOLDER = "{{api_key}}"
"""In a header's value, this becomes the key at send time. With no key, the header is left out."""


@dataclass(frozen=True)
class Provider:
    """One server that speaks one protocol."""

    name: str
    _: KW_ONLY
    protocol: ProtocolName
    base_url: str
    """With its version segment, such as `/v1`."""
    path: str | None = None
    """In place of `/chat/completions` or `/messages`. No other URL moves with it."""
    api_key: ApiKey = field(default=None, repr=False)
    """A key, or a function that is given the key just rejected (else None) and returns the one to use."""
    api_key_env: str | Sequence[str] = ()
    """Environment variables that are tried in order, at send time, when there is no `api_key`."""
    spare_keys: Sequence[ApiKey] = field(default=(), repr=False)
    """Tried in order after an auth or quota error that came before any output."""
    requires_key: bool = False
    """With no key, fail before sending anything."""
    auth_header: str | None = None
    """The header that carries the key, if not the protocol's own."""
    auth_kind: Literal["api_key", "chatgpt"] = "api_key"
    headers: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    """Headers to set. None removes one."""
    body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Top-level body fields to set. Each replaces its field whole."""
    remove_body: Sequence[str] = ()
    switches: Mapping[str, Any] = field(default_factory=dict)
    models: Mapping[str, ModelSettings] = field(default_factory=dict, repr=False)
    """Settings by model id or glob pattern. Every match applies, in order."""

    def __post_init__(self) -> None:
        names = (self.api_key_env,) if isinstance(self.api_key_env, str) else tuple(self.api_key_env)
        object.__setattr__(self, "api_key_env", names)
        object.__setattr__(self, "protocol", check_protocol(self.protocol))
        object.__setattr__(self, "switches", check_switches(self.switches))

    def model(self, id: str, **settings: Unpack[ModelSettings]) -> Model:
        """Any id works, known or not. `settings` win over what is known of it."""
        return Model(self, id, **settings)

    def url(self, path: str) -> str:
        """The address of `path` under the base. Slashes at the join never matter."""
        base, mark, query = self.base_url.partition("?")
        joint = "&" if "?" in path else "?"
        return f"{base.rstrip('/')}/{path.lstrip('/')}{joint if mark else ''}{query}"
