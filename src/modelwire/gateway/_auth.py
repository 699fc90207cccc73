"""Who is asking: the owner's key, and the check of the key that a request presents."""

import hmac
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs

from modelwire._core.errors import ConfigurationError
from modelwire._core.protocols import PROTOCOLS
from modelwire._core.support.folders import config_folder, write_private
from modelwire._core.support.text import decode_text
from modelwire.gateway._http import IncomingRequest
from modelwire.gateway._keys.directory import KeyDirectory
from modelwire.gateway._keys.table import PREFIX, Key, digest_of
from modelwire.gateway._refusal import Refusal

KEY_VARIABLE = "MODELWIRE_GATEWAY_KEY"

_KEY_HEADERS = tuple(dict.fromkeys([*(row.auth_header for row in PROTOCOLS.values()), "api-key"]))


class Authenticator:
    """Knows the keys that open the gateway."""

    def __init__(self, key: str) -> None:
        key = key.strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ConfigurationError("the gateway's key must be one line of ASCII, and cannot be empty")
        self._owner = digest_of(key)

    async def identify(self, request: IncomingRequest, team: KeyDirectory | None) -> Key | None:
        """Return the team's key that a request presents, or None for the owner's, or raise a `Refusal`."""
        team_digests = []
        for presented in _presented_keys(request):
            digest = digest_of(presented)
            if hmac.compare_digest(digest, self._owner):
                return None
            if presented.startswith(PREFIX):
                team_digests.append(digest)
        if team and team_digests and (key := await team.find(team_digests)):
            return key
        raise Refusal("auth", "The gateway's key is missing or wrong. Send it as this API's usual key.")

    def is_owners(self, key: str) -> bool:
        # Digests have one length, so the time taken shows neither the key nor how long it is.
        return hmac.compare_digest(digest_of(key), self._owner)

    def sign(self, text: str) -> str:
        """Return a signature that only a holder of the owner's key can make."""
        return hmac.new(bytes.fromhex(self._owner), text.encode(errors="replace"), "sha256").hexdigest()


def key_file() -> Path:
    return config_folder() / "gateway.key"


def owner_key() -> str:
    """Return the key in the environment, or else the one in the config folder, which is made if need be."""
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        return key
    file = key_file()
    if not file.exists():
        from filelock import FileLock

        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):  # Gateways that start together must agree on one key.
            if not file.exists():
                write_private(file, f"mw-{secrets.token_urlsafe(32)}\n".encode())
    if key := decode_text(file.read_bytes()).strip():
        return key
    raise ConfigurationError(f"{file} is empty; delete it, and a new key is made")


def _presented_keys(request: IncomingRequest) -> Iterator[str]:
    """Yield every key in a request, since some clients send their vendor's sign-in beside ours."""
    for name in _KEY_HEADERS:
        if value := request.headers.get(name):
            scheme, _, rest = value.partition(" ")
            yield (rest if scheme.lower() == "bearer" else value).strip()
    if query := request.query:
        yield from parse_qs(query).get("key", ())
