"""The address that the browser comes back to, whether it reaches our listener or the user pastes it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hmac import compare_digest
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl


class Callback:
    """Takes the one answer that belongs to this login."""

    def __init__(self, state: str) -> None:
        self.uri = ""
        self.answer: dict[str, str] = {}
        self.answered = threading.Event()
        self._state = state.encode()
        self._lock = threading.Lock()

    def offer(self, url: str) -> str | None:
        """Take `url` as the answer, or say why not. A stray one does not end the login."""
        address, _, query = url.partition("#")[0].partition("?")
        if address != self.uri:
            return f"That address does not start with {self.uri}."
        pairs = parse_qsl(query)
        answer = dict(pairs)
        if not compare_digest(answer.get("state", "").encode(errors="replace"), self._state):
            return "That address has the wrong state: it is cut short, or belongs to another sign-in."
        if len(answer) != len(pairs) or not ("code" in answer or "error" in answer):
            return "That address does not hold exactly one answer."
        with self._lock:
            if self.answered.is_set():
                return "This sign-in has already been answered."
            self.answer = answer
            self.answered.set()
        return None


@contextmanager
def listen(state: str) -> Iterator[Callback]:
    callback = Callback(state)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10  # Browsers open spare connections and leave them silent.

        def do_GET(self) -> None:
            problem = callback.offer(f"http://{self.headers.get('host')}{self.path}")
            page = (problem or "You can close this page and go back to the app.").encode()
            self.send_response(400 if problem else 200)
            self.send_header("content-type", "text/plain; charset=utf-8")
            self.send_header("content-length", str(len(page)))
            self.send_header("cache-control", "no-store")
            self.end_headers()
            self.wfile.write(page)

        def log_message(self, format: str, *args: Any) -> None:
            """The request line holds the code."""

    class Server(ThreadingTCPServer):
        daemon_threads = True

        def handle_error(self, request: Any, client_address: Any) -> None:
            """A browser that hangs up is not worth a traceback."""

    with Server(("127.0.0.1", 0), Handler) as server:
        callback.uri = f"http://127.0.0.1:{server.server_address[1]}/auth/callback"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield callback
        finally:
            server.shutdown()
