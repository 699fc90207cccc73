"""The server's side of each protocol. Nothing here does I/O.

Every module has the same parts:

    HEARTBEAT    the bytes that keep a connection alive
    events       a turn as a stream
    whole        a turn as one JSON reply
    error        a failure as a status and a body
    error_event  a failure inside a stream
    signatures   each signature in a request, beside the one that was issued for its place
    listing      the list of models
"""

from importlib import import_module
from types import ModuleType


def load(protocol: str) -> ModuleType:
    return import_module(f"{__name__}.{protocol}")
