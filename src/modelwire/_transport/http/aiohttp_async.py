"""Async HTTP through aiohttp, which costs the least for each chunk."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from functools import cached_property, lru_cache, partial
from typing import Any
from urllib.parse import quote, urlsplit

from modelwire._core.errors import Fault, missing_extra
from modelwire._core.support.redaction import secrets_in
from modelwire._transport.connection import AsyncConnection, HttpRequest, ResponseHead
from modelwire._transport.network import (
    KEEP_ALIVE,
    connect_timeout_fault,
    connection_fault,
    origin_of,
    proxy_for,
    tls_context,
    trusts_as_openssl_does,
)

try:
    import aiohttp
    import yarl
    from aiohttp.http_exceptions import ContentEncodingError, HttpProcessingError
except ImportError:
    raise missing_extra('transport="aiohttp"', "aiohttp") from None

_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)
_HEADER_BYTES = 100 * 1024
_CONNECT_TICKS = 50


class _Connector(aiohttp.TCPConnector):
    """Counts the connect timeout in ticks, which a busy event loop stretches.

    When thousands of streams start together, one turn of the loop takes seconds. That is not time spent
    waiting on the server. A request that finds a connection in the pool sets no timer at all.
    """

    async def _create_connection(self, req: Any, traces: Any, timeout: aiohttp.ClientTimeout) -> Any:
        """Open a new connection. aiohttp's manual offers this method for subclasses to override."""
        if (seconds := timeout.sock_connect) is None:
            return await super()._create_connection(req, traces, timeout)
        loop = asyncio.get_running_loop()
        ticker: asyncio.TimerHandle

        def tick(left: int) -> None:
            nonlocal ticker
            if left:
                ticker = loop.call_later(seconds / _CONNECT_TICKS, tick, left - 1)
            else:
                limit.reschedule(loop.time())

        async with asyncio.timeout(None) as limit:
            ticker = loop.call_later(seconds / _CONNECT_TICKS, tick, _CONNECT_TICKS - 1)
            try:
                return await super()._create_connection(req, traces, aiohttp.ClientTimeout())
            finally:
                ticker.cancel()


class AiohttpTransport:
    def __init__(self) -> None:
        self._proxies: dict[str, str | None] = {}
        # `trust_env` stays off: besides the proxy variables it reads .netrc, and sends that password.
        self._session = aiohttp.ClientSession(
            connector=_Connector(limit=0, keepalive_timeout=KEEP_ALIVE),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
            max_field_size=_HEADER_BYTES,
            max_line_size=_HEADER_BYTES,
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext | bool:
        # `True` is the context that aiohttp made as it was imported. A second one would be as slow to make.
        return True if trusts_as_openssl_does() else tls_context()

    def connection(self, request: HttpRequest) -> AsyncConnection:
        origin = origin_of(request.url)
        if origin not in self._proxies:
            self._proxies[origin] = proxy_for(origin)
        if proxy := self._proxies[origin]:
            request.redactor.add(*secrets_in(proxy, {}))
        uses_tls = origin.startswith("https:") or (proxy or "").startswith("https:")
        send = partial(
            self._session.request,
            request.method,
            _as_written(request.url),
            headers=request.headers,
            data=request.content,
            allow_redirects=False,
            proxy=proxy,
            ssl=self._tls if uses_tls else True,
            timeout=_timeout(request.connect_timeout),
        )
        return _Connection(request, send)

    async def close(self) -> None:
        await self._session.close()


class _Connection:
    _content: aiohttp.StreamReader

    def __init__(self, request: HttpRequest, send: Callable[[], Awaitable[aiohttp.ClientResponse]]) -> None:
        self._request = request
        self._send = send
        self._response: aiohttp.ClientResponse | None = None
        self._failure: Fault | None = None

    @property
    def has_ended(self) -> bool:
        return self._content.at_eof()

    async def send(self) -> ResponseHead:
        try:
            self._response = response = await self._send()
        except _FAILURES as error:
            raise self._fault(error) from None
        self._content = response.content
        headers = {name.lower(): value for name, value in response.headers.items()}
        if len(headers) < len(response.headers):  # Some name is repeated.
            headers = {name: ", ".join(response.headers.getall(name)) for name in headers}
        return ResponseHead(response.status, headers)

    async def read(self) -> bytes:
        if self._failure is not None:
            raise self._failure
        try:
            return await self._content.readany()
        except (*_FAILURES, RuntimeError) as error:
            self._failure = self._fault(error)
        # Once the connection is lost, aiohttp raises ahead of the bytes that it still holds. They may be
        # the end of a whole reply, so they are handed on first.
        self._content.set_exception(None)  # type: ignore[arg-type]
        return self._content.read_nowait() or await self.read()

    async def close(self, succeeded: bool) -> None:
        # A body that came whole has already given its connection back to the pool.
        if self._response is not None:
            self._response.close()

    def _fault(self, error: Exception) -> Fault:
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return connect_timeout_fault(self._request.url, self._request.connect_timeout)
        if isinstance(error, ContentEncodingError) or isinstance(error.__cause__, ContentEncodingError):
            return Fault("malformed_stream", f"the reply cannot be decompressed: {error}")
        if isinstance(error, ValueError) and not isinstance(error, OSError):
            return Fault("invalid_request", f"the request cannot be sent: {error}")
        return connection_fault(error, self._request.url)


@lru_cache(maxsize=16)
def _timeout(connect: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_connect=connect)


@lru_cache(maxsize=64)
def _as_written(url: str) -> yarl.URL:
    """Return a URL whose path keeps its escapes. aiohttp would undo a `%3A`, which a signature covers."""
    path = quote(urlsplit(url).path, safe="%/:@!$&'()*+,;=")
    return yarl.URL(url).with_path(path, encoded=True, keep_query=True)
