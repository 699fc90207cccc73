"""The secrets that a run knows of, so that no tool carries one into the history."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from modelwire._core.support.redaction import Redactor
from modelwire._providers.catalog.presets import PRESETS
from modelwire._providers.model import Model

if TYPE_CHECKING:
    from modelwire._client.streams.base import BaseStream

_OTHER_KEY_VARIABLES = (
    *("MODELWIRE_GATEWAY_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD"),
)
"""Those that no preset names: the gateway's own, and the ones that the clouds' libraries read."""


class Secrets:
    def __init__(self) -> None:
        self._models: list[tuple[Model, Mapping[str, Any]]] = []
        self._values: list[str] = []
        self._of_requests: list[Redactor] = []

    def add(self, models: Iterable[Model], options: Mapping[str, Any]) -> None:
        """Note models that the run may ask, and the options that it was given."""
        self._models += [(model, options) for model in models]

    def add_values(self, secrets: Iterable[str]) -> None:
        """Note other secrets, such as those of a provider's own tool or of an MCP server."""
        self._values += secrets

    def add_stream(self, stream: "BaseStream") -> None:
        """Note what a request carries, which includes a key that a function gives."""
        self._of_requests.append(stream._redactor)

    def redact(self, text: str) -> str:
        """Return the text without any known key, and without the passwords of URLs."""
        return self._redactor().text(text)

    def redact_result(self, text: str) -> str:
        """Return a tool's output without any known key, as when it has printed its environment."""
        return self._redactor().result(text)

    def _redactor(self) -> Redactor:
        from modelwire._auth.credential import secrets_in_body, secrets_of

        redactor = Redactor(self._values)
        redactor.add(*map(os.environ.get, _OTHER_KEY_VARIABLES))
        for preset in PRESETS.values():
            redactor.add(*map(os.environ.get, preset.every_key_variable))
        for model, options in self._models:
            provider = model.provider
            for headers in (provider.headers, model.headers, options.get("extra_headers") or {}):
                given = {name: value for name, value in headers.items() if isinstance(value, str)}
                redactor.add(*secrets_of(provider, provider.base_url, given))
            redactor.add(*secrets_in_body(model, options))
        for other in self._of_requests:
            redactor.include(other)
        return redactor
