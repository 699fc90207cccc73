"""The table of protocols: each name is a package in `modelwire._protocols`."""

from typing import Literal, get_args

from modelwire._core.errors import unknown_name

ProtocolName = Literal["responses", "chat", "anthropic", "gemini"]
PROTOCOLS: tuple[ProtocolName, ...] = get_args(ProtocolName)


def check_protocol(name: str) -> ProtocolName:
    """The protocol that `name` spells, in any letter case."""
    protocol = str(name).strip().lower()
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    return protocol
