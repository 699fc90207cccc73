"""A loopback HTTP server that plays scripted replies byte for byte.

    with Server(Reply([b"data: ...\\n\\n", 0.5, b"data: ...\\n\\n"], then="hold")) as server:
        client.complete(server.model("chat"), "Hi")

Replies are played in order and the last one repeats. In place of a reply, a function may be given the
request and return one.
"""

import json
import select
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import modelwire as mw

SSE = {"content-type": "text/event-stream"}
JSON = {"content-type": "application/json"}


@dataclass
class Reply:
    chunks: Iterable = ()
    """Each string or bytes is one HTTP chunk, a number is a pause, and a function is called."""
    status: int | None = 200
    """None sends no headers at all."""
    headers: dict = field(default_factory=lambda: SSE)
    then: str = "end"
    """`end` the body, `drop` or `reset` the connection, `hold` it in silence, or `end` and then `close`."""


def error_reply(status, message="It failed.", code=None, headers=None):
    body = json.dumps({"error": {"message": message, "code": code}})
    return Reply([body], status, {**JSON, **(headers or {})})


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)


def eventually(condition, seconds=10):
    """Whether a condition comes to hold."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return bool(condition())


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 1024
    daemon_threads = True

    def __init__(self, *replies, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls = tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.replies = list(replies)
        self.requests = []
        self.connections = 0
        """How many were ever accepted."""
        self.open = set()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,), name="server", daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()
        self.hang_up()

    def hang_up(self):
        for connection in list(self.open):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def provider(self, protocol="chat", **fields):
        return mw.Provider("test", **{"protocol": protocol, "base_url": f"{self.url}/v1", **fields})

    def model(self, protocol="chat", **fields):
        return self.provider(protocol, **fields).model("test-model")

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(request) if callable(reply) else reply

    def verify_request(self, request, client_address):
        self.connections += 1
        return True


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        threading.current_thread().name = "server"
        server, connection = self.server, self.request
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if server.tls:
                connection = server.tls.wrap_socket(connection, server_side=True)
            server.open.add(connection)
            with connection, connection.makefile("rb") as file:
                while (request := _read_request(file)) and _play(server.answer(request), connection):
                    pass
        server.open.discard(connection)


def _read_request(file):
    start = file.readline().decode("latin-1").split()
    if len(start) != 3:
        return None
    lines = iter(lambda: file.readline().decode("latin-1").strip(), "")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return Received(start[0], start[1], headers, file.read(int(headers.get("content-length", 0))))


def _play(reply, connection):
    """Send one reply. False if the connection is to be closed."""
    if reply.status is not None:
        headers = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
        connection.sendall(
            f"HTTP/1.1 {reply.status} X\r\n{headers}transfer-encoding: chunked\r\n\r\n".encode()
        )
    for chunk in reply.chunks:
        if callable(chunk):
            chunk()
        elif isinstance(chunk, int | float):
            if select.select([connection], [], [], chunk)[0]:
                return False  # The client hung up.
        elif data := chunk.encode() if isinstance(chunk, str) else chunk:
            connection.sendall(b"%x\r\n%s\r\n" % (len(data), data))
    if reply.then == "hold":
        connection.recv(1)
    elif reply.then == "reset":
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    elif reply.then != "drop":
        connection.sendall(b"0\r\n\r\n")
    return reply.then == "end"
