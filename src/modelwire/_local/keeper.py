"""Runs a server for as long as its own standard input stays open and silent.

The system closes that pipe however the parent ends, so not even SIGKILL leaves a server behind.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 3


def keep(command: list[str]) -> int:
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def stop_when_told() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_SECONDS)
        server.kill()

    threading.Thread(target=stop_when_told, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda number, frame: server.terminate())
    status = server.wait()
    if sys.platform != "win32":
        # The model runs in a child of the server, which a server that crashed has not stopped.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(server.pid, signal.SIGKILL)
    return status


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1:]))
