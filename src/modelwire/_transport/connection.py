"""What the exchange asks of any transport: one connection for each attempt.

A connection only moves bytes. Timers, retries, limits, redaction and the audit all live above it, and it
reports every failure as a `Fault`.
"""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from modelwire._core.errors import Fault
from modelwire._core.support.redaction import Redactor
from modelwire._core.support.unprinted import Unprinted


class SocketRoute(Struct, frozen=True):
    """Says that a request may go over a WebSocket, and over which."""

    session_id: str
    model_id: str
    account: tuple[str, str]
    """The provider's name and its kind of authentication. A socket is never shared between two."""
    warm_up: bool = False
    """The server is to take the input in and write nothing."""


class HttpRequest(Unprinted, Struct, frozen=True, eq=False):
    """One attempt as it is sent. It holds the key."""

    method: str
    url: str
    headers: Mapping[str, str]
    content: bytes | None
    redactor: Redactor
    """Whoever adds a secret to the request, such as a proxy's password, adds it here too."""
    socket: SocketRoute | None
    connect_timeout: float | None
    head_timeout: float | None
    """With `read_timeout`, a backstop for a connection that cannot be interrupted. The timers come first."""
    read_timeout: float | None


class ResponseHead(Unprinted, Struct, frozen=True, eq=False):
    """The start of a reply. Header names are in lower case."""

    status: int
    headers: Mapping[str, str]
    framed: bool = False
    """Each read is one whole JSON event, as on a WebSocket, and nothing is read after the last."""
    sent: bytes | None = None
    """For the audit: the body that really went out, if it was not the request's own."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


class Resend(Fault):
    """A failure that the transport will get round next time, by a new socket or another route.

    Before any output it earns another attempt at once, which does not count against `retries`.
    """


class NoResend(Fault):
    """The server may have begun on the reply, so it is not sent again, whatever `retryable` says."""


class Connection(Protocol):
    def send(self) -> ResponseHead:
        """Connect, send, and wait for the reply to begin."""

    def read(self) -> bytes:
        """Wait for more of the body, decompressed. Empty at its end."""

    def interrupt(self) -> None:
        """From any thread and at any time: drop the connection, so that a blocked call returns."""

    def close(self, succeeded: bool) -> None:
        """Called once, on every path."""


class AsyncConnection(Protocol):
    """As `Connection`. It is interrupted by cancelling the task that awaits it."""

    @property
    def has_ended(self) -> bool:
        """Whether the body is known to have been read to its end, so that `read` would not wait."""

    async def send(self) -> ResponseHead: ...

    async def read(self) -> bytes: ...

    async def close(self, succeeded: bool) -> None: ...


class Transport(Protocol):
    def connection(self, request: HttpRequest) -> Connection:
        """Set up a connection without touching the network. The timers start after this."""

    def close(self) -> None: ...


class AsyncTransport(Protocol):
    def connection(self, request: HttpRequest) -> AsyncConnection: ...

    async def close(self) -> None: ...
