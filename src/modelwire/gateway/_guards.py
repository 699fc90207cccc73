"""Refusing requests that came by a way they should not have: under a foreign host name, or in a circle."""

import ipaddress
import secrets
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from modelwire._core.errors import ConfigurationError
from modelwire._providers.model import Model
from modelwire.gateway._http import IncomingRequest
from modelwire.gateway._refusal import Refusal

VIA_HEADER = "x-modelwire-via"
_MOST_HOPS = 8
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Guard:
    """The checks that come before the key."""

    def __init__(self, allowed_hosts: Iterable[str]) -> None:
        hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts
        self._allowed_hosts = {_host_name(host) for host in hosts}
        self._mark = secrets.token_hex(8)

    def check(self, request: IncomingRequest) -> None:
        self._check_host(request)
        via = request.headers.get(VIA_HEADER, "")
        if self._mark in via or via.count(",") >= _MOST_HOPS:
            raise Refusal("invalid_request", "The route points back at the gateway itself.")

    def via(self, request: IncomingRequest) -> str:
        """Return the header by which the gateway would know its own request if it came back."""
        if VIA_HEADER not in request.headers:
            return self._mark
        earlier = request.headers[VIA_HEADER].split(",")
        return ",".join([*(mark for mark in earlier if mark.isascii() and mark.isalnum()), self._mark])

    def _check_host(self, request: IncomingRequest) -> None:
        """A web page can point its own domain at 127.0.0.1, but its requests still name that domain."""
        server = request.scope.get("server")
        if not server or not is_loopback(server[0]) or "*" in self._allowed_hosts:
            return
        host = _host_name(request.headers.get("host", "localhost"))
        if not (is_loopback(host) or _is_unspecified(host) or host in self._allowed_hosts):
            raise Refusal(
                "forbidden",
                "On loopback the gateway answers only to localhost. Behind a proxy, name the public host with"
                " `--allow-host`, or with `allowed_hosts=` in Python.",
            )


def refuse_own_address(models: Iterable[Model], host: str, port: int) -> None:
    """Raise if a model's address is the one that the gateway listens on."""
    for model in models:
        address = urlsplit(model.provider.base_url)
        name = address.hostname or ""
        is_this_machine = name == "localhost" or _is_unspecified(name)
        takes_loopback = is_loopback(host) or _is_unspecified(host)
        is_same_host = name == host or (is_this_machine and takes_loopback)
        is_same_host |= is_loopback(name) and (host == "localhost" or _is_unspecified(host))
        if is_same_host and (address.port or _DEFAULT_PORTS.get(address.scheme)) == port:
            raise ConfigurationError(
                f"the route to {model} points at the gateway itself, on port {port}. If a variable such as"
                " ANTHROPIC_BASE_URL or OPENAI_BASE_URL names the gateway, unset it in this shell"
            )


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _is_unspecified(host: str) -> bool:
    return host in ("0.0.0.0", "::")


@lru_cache(maxsize=64)
def _host_name(header: str) -> str:
    """Return the host in a `Host` header, without its port or brackets."""
    header = header.strip().lower()
    return header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
