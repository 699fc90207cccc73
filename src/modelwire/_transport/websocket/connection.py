"""The steps of one attempt over a socket, written once for both clients.

It is async code. The blocking client gives it a socket whose methods block and never suspend, and so can
run it with no event loop.
"""

from typing import Any, Generic, Protocol

from websockets.exceptions import ConnectionClosed, WebSocketException

from modelwire._transport.connection import ResponseHead
from modelwire._transport.websocket.pool import Connection
from modelwire._transport.websocket.turn import SocketAttempt

_CONNECT_ERRORS = (OSError, ValueError, WebSocketException)
_POLL_SECONDS = 0.005
"""How often a turn looks whether its session's warm-up has ended."""


class SocketIO(Protocol[Connection]):
    """All that differs between the two clients."""

    async def pause(self, seconds: float) -> None: ...

    async def open(self, arguments: dict[str, Any]) -> Connection: ...

    async def send(self, socket: Connection, frame: bytes) -> None: ...

    async def receive(self, socket: Connection) -> bytes: ...


class SocketConnection(Generic[Connection]):
    """An `AsyncConnection` that sends one turn over a pooled WebSocket."""

    _socket: Connection

    def __init__(self, turn: SocketAttempt[Connection], io: SocketIO[Connection]) -> None:
        self._turn = turn
        self._io = io
        self._refusal: list[bytes] = []
        """What is left to read of a refused handshake, last first."""

    @property
    def has_ended(self) -> bool:
        return False

    async def send(self) -> ResponseHead:
        turn = self._turn
        while not turn.admit():
            await self._io.pause(_POLL_SECONDS)
        socket = turn.connection
        if socket is None:
            arguments = turn.connect_arguments()
            try:
                socket = await self._io.open(arguments)
            except _CONNECT_ERRORS as error:
                head, body = turn.refused(error)
                self._refusal = [b"", body]
                return head
            turn.connected(socket)
        self._socket = socket
        frame = turn.frame()
        try:
            await self._io.send(socket, frame)
        except ConnectionClosed as error:
            raise turn.dropped(error) from None
        return turn.sent(frame)

    async def read(self) -> bytes:
        if self._refusal:
            return self._refusal.pop()
        try:
            while True:
                data = await self._io.receive(self._socket)
                if self._turn.accepts(data):
                    return data
        except ConnectionClosed as error:
            raise self._turn.dropped(error) from None

    async def close(self, succeeded: bool) -> None:
        self._turn.end(succeeded=succeeded)
