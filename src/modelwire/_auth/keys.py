"""A key in a header: which one a request carries, and which one follows when it is refused."""

import os
from collections.abc import Generator
from typing import Any

from msgspec import structs

from modelwire._auth.credential import CallFunction, with_key
from modelwire._core.errors import ConfigurationError, Fault
from modelwire._providers.provider import ApiKey, Provider, first_set
from modelwire._transport.connection import HttpRequest


def configured_keys(provider: Provider) -> list[ApiKey]:
    """Return a provider's keys and key functions, in the order in which they are tried."""
    if provider.api_key is not None:
        return [provider.api_key, *provider.spare_keys]
    variable = first_set(provider.api_key_env)
    return [os.environ[variable].strip() if variable else None, *provider.spare_keys]


class KeyCredential:
    """The `Credential` that takes its key from the first of some sources that has one which works."""

    def __init__(self, provider: Provider, sources: list[ApiKey]) -> None:
        self._provider = provider
        self._unused = sources
        self._source: ApiKey = None
        self._refreshed = False
        self._key: str | None = None

    def authorize(self, request: HttpRequest) -> Generator[CallFunction, Any, HttpRequest]:
        if self._key is None and not (yield from self._next_source()) and self._provider.requires_key:
            variables = " or ".join(self._provider.api_key_env)
            advice = "give the provider an api_key"
            if variables:
                advice = f"set {variables}, or in Python {advice}"
            raise Fault("auth", f"there is no API key: {advice}", code="missing_api_key")
        request.redactor.add(self._key)
        return structs.replace(request, headers=with_key(request.headers, self._key))

    def renew(self, fault: Fault) -> Generator[CallFunction, Any, bool]:
        """Ask a key function once for a new key after a 401, and otherwise move on to a spare key."""
        if self._key is None or fault.kind not in ("auth", "quota"):
            return False
        if fault.status == 401 and callable(self._source) and not self._refreshed:
            key = yield CallFunction(self._source, (self._key,))
            self._refreshed = True
            if self._adopt(key):
                return True
        return (yield from self._next_source())

    def _next_source(self) -> Generator[CallFunction, Any, bool]:
        """Take the key of the first unused source that has one. If none has, the present key stays."""
        while self._unused:
            source = self._unused[0]
            key = (yield CallFunction(source, (None,))) if callable(source) else source
            del self._unused[0]  # Only now, so that a function that failed is asked again on a retry.
            if self._adopt(key):
                self._source, self._refreshed = source, False
                return True
        return False

    def _adopt(self, key: object) -> bool:
        """Make `key` the one to send. Return False if it is blank or is the present one."""
        name = self._provider.name
        if not isinstance(key, str | None):
            raise ConfigurationError(f"the API key of {name} must be a string, not a {type(key).__name__}")
        key = (key or "").strip()
        if not key or key == self._key:
            return False
        if not (key.isascii() and key.isprintable()):
            raise ConfigurationError(
                f"the API key of {name} holds a line break or another character that no key has;"
                " copy it again"
            )
        self._key = key
        return True
