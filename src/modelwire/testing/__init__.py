"""Test an agent offline, against a fake provider or a recording of a real one."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

# pytest imports this package in every run, for the plugin, so names are loaded on first use.
if _TYPE_CHECKING:
    from modelwire.testing._cassette import Cassette, CassetteError
    from modelwire.testing._fake import FakeProvider, ReceivedRequest
    from modelwire.testing._script import Cut, Fail, Repeat, Stall

_HOMES = {
    "Cassette": "_cassette",
    "CassetteError": "_cassette",
    "FakeProvider": "_fake",
    "ReceivedRequest": "_fake",
    "Cut": "_script",
    "Fail": "_script",
    "Repeat": "_script",
    "Stall": "_script",
}

__all__ = ["Cassette", "CassetteError", "Cut", "Fail", "FakeProvider", "ReceivedRequest", "Repeat", "Stall"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
