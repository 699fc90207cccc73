import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from modelwire._local import weights

CONTENTS = {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 40}


class Hub(ThreadingHTTPServer):
    """A file server that honours Range."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = dict(CONTENTS)
        self.requests = []
        self.headers = []
        self.honours_range = True
        self.missing_status = 403


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, wanted = self.path.rpartition("/")[2], self.headers["Range"]
        self.server.requests.append((name, wanted))
        self.server.headers.append(self.headers)
        if name not in self.server.files:
            return self.send_error(self.server.missing_status)
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted and self.server.honours_range else 0
        body = self.server.files[name][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{start + len(body)}")
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def cache(_no_real_keys_or_config, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELWIRE_CACHE", str(tmp_path / "my cache"))
    return tmp_path / "my cache"


@pytest.fixture
def hub(monkeypatch):
    from huggingface_hub import constants

    files = [weights.RemoteFile(n, len(b), hashlib.sha256(b).hexdigest()) for n, b in CONTENTS.items()]
    monkeypatch.setattr(weights, "FILES", files)
    with Hub() as server:
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{revision}/{filename}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
