"""The wire formats. Nothing here does I/O.

Every protocol is a package with the same modules:

    request    the URL, headers and settings of a request, and the rules that any body must obey
    messages   a context's turns in the protocol's shape
    decoder    the events of a reply, told to the shared assembler
    usage      token counts
    importer   a request body back into a history
    lint       the rules that servers enforce on a request
    listing    the list of models
"""

from functools import cache
from importlib import import_module
from types import ModuleType

from modelwire._core.protocols import check_protocol


@cache
def load(protocol: str, module: str) -> ModuleType:
    """One module of one protocol, imported on first use so that a program pays only for what it speaks."""
    return import_module(f"{__name__}.{check_protocol(protocol)}.{module}")
