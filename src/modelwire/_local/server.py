"""Running a server program on loopback for the length of a `with` block."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from modelwire._local import keeper
from modelwire._local.cache import SetupError

HOST = "127.0.0.1"
START_SECONDS = 300.0


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


@contextmanager
def running(
    command: Sequence[str], *, port: int, ready_path: str, env: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Start `command`, wait until `ready_path` answers 200, and stop it on leaving."""
    with tempfile.TemporaryFile() as log:
        # In a session of its own, a Ctrl-C that is meant for one reply does not reach the server.
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=env,
            start_new_session=True,
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(port, ready_path):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise SetupError(f"{Path(command[0]).name} did not start: {last_line(log.read())}")
                time.sleep(0.05)
            yield
        finally:
            process.communicate(b"\n")


def last_line(output: bytes) -> str:
    lines = output.decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else "it gave no reason"


def _answers(port: int, path: str) -> bool:
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
