"""The folder that downloads go in, and how their set-up reports progress and failure."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelwire._core.errors import ModelwireError


class SetupError(ModelwireError):
    """A local server cannot be installed or started."""


class DownloadError(SetupError):
    """A program or model could not be fetched."""

    @classmethod
    def of(cls, what: str, cause: str) -> "DownloadError":
        reason = " ".join(cause.split()).rstrip(".")
        return cls(
            f"could not download {what}: {reason}. Run the command again to resume."
            " `modelwire demo --offline` needs no download."
        )


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    folder = (
        Path(os.environ.get("MODELWIRE_CACHE") or user_cache_path("modelwire", appauthor=False))
        .expanduser()
        .absolute()
    )
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def setting_up(name: str) -> Iterator[None]:
    """Keep other processes out of one part of the cache. A dead process's lock does not block."""
    from filelock import FileLock, Timeout

    lock = FileLock(cache_folder() / f"{name}.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        announce(f"Waiting for another process to finish setting up {name}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def announce(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
