"""Async HTTP through httpx2."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from typing import Any

import httpx2

from modelwire._transport.connection import AsyncConnection, HttpRequest, ResponseHead
from modelwire._transport.http.httpx_shared import (
    FAILURES,
    AddedSecrets,
    Routes,
    build,
    head_of,
    is_plain,
    to_fault,
)


class AsyncHttpxTransport:
    def __init__(self, client: httpx2.AsyncClient | None) -> None:
        """`client` is the caller's own, and is theirs to close."""
        self._client = client
        self._routes = Routes()
        self._pools: dict[str, httpx2.AsyncHTTPTransport] = {}

    def connection(self, request: HttpRequest) -> AsyncConnection:
        if self._client is not None:
            return _Connection(request, partial(_send_through_client, self._client))
        origin = self._routes.origin(request)
        if origin not in self._pools:
            self._pools[origin] = httpx2.AsyncHTTPTransport(**self._routes.settings(origin))
        return _Connection(request, partial(_send_through_pool, self._pools[origin]))

    async def close(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


def _send_through_pool(pool: httpx2.AsyncHTTPTransport, request: HttpRequest) -> Awaitable[httpx2.Response]:
    return pool.handle_async_request(build(request, None))


async def _send_through_client(client: httpx2.AsyncClient, request: HttpRequest) -> httpx2.Response:
    async def trace(event: str, details: dict[str, Any]) -> None:
        secrets.note_trace(event, details)

    built = build(request, client, trace=trace)
    secrets, response = AddedSecrets(request, built), None
    try:
        response = await client.send(built, stream=True, follow_redirects=False)
        return response
    finally:
        secrets.note_outcome(response)


class _Connection:
    _chunks: AsyncGenerator[bytes]
    has_ended = False

    def __init__(
        self, request: HttpRequest, send: Callable[[HttpRequest], Awaitable[httpx2.Response]]
    ) -> None:
        self._request = request
        self._send = send
        self._response: httpx2.Response | None = None

    async def send(self) -> ResponseHead:
        try:
            self._response = response = await self._send(self._request)
        except FAILURES as error:
            raise to_fault(error, self._request) from None
        body: Any = response.stream if is_plain(response) else response.aiter_bytes()
        self._chunks = aiter(body)
        return head_of(response)

    async def read(self) -> bytes:
        try:
            async for chunk in self._chunks:
                if chunk:
                    return chunk
        except FAILURES as error:
            raise to_fault(error, self._request) from None
        return b""

    async def close(self, succeeded: bool) -> None:
        if self._response is not None:
            await self._response.aclose()
            if isinstance(self._chunks, AsyncGenerator):
                await self._chunks.aclose()
