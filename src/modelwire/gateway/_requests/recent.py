"""Keeping the beginnings of long requests for a few minutes, within a limit of memory."""

from time import monotonic

from modelwire._core.limits import MIB
from modelwire._core.protocols import ProtocolName
from modelwire.gateway._alarm import Alarm
from modelwire.gateway._requests import beginnings
from modelwire.gateway._requests.beginnings import Beginning

MOST_MEMORY = 128 * MIB
KEPT_SECONDS = 300.0
UNUSED_SECONDS = 60.0
"""How long one is kept until its first use. A client whose every request begins anew leaves many of these."""


class RecentRequests:
    """One key's beginnings are never used for another's requests."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, ProtocolName], dict[Beginning, float]] = {}
        """For each key and protocol, the beginnings with the time at which each is let go."""
        self._memory = 0
        self._alarm = Alarm(self._forget_old)

    def find(self, key_id: str, protocol: ProtocolName, body: bytes) -> Beginning | None:
        """Return the latest beginning that a body starts with, if one is kept."""
        if len(body) < beginnings.LEAST_BYTES:
            return None
        for beginning in reversed(self._kept.get((key_id, protocol), ())):
            if beginning.begins(body):
                return beginning
        return None

    def keep(self, key_id: str, protocol: ProtocolName, beginning: Beginning) -> None:
        """Keep a beginning in place of the one that it goes on from.

        When there is no room, those that are kept stay. If they pushed each other out, all would be lost.
        """
        self._alarm.set(UNUSED_SECONDS)
        earlier = self.find(key_id, protocol, beginning.text)
        memory = self._memory + beginning.memory - (earlier.memory if earlier else 0)
        if memory > MOST_MEMORY:
            if earlier is None:
                return
            beginning, memory = earlier, self._memory  # It has no room to grow, but is still in use.
        kept = self._kept.setdefault((key_id, protocol), {})
        if earlier:
            del kept[earlier]
        kept[beginning] = monotonic() + (KEPT_SECONDS if earlier else UNUSED_SECONDS)
        self._memory = memory

    def clear(self) -> None:
        self._alarm.cancel()
        self._kept, self._memory = {}, 0

    def _forget_old(self) -> None:
        now = monotonic()
        ends: list[float] = []
        for owner, kept in list(self._kept.items()):
            for beginning in [each for each, end in kept.items() if end <= now]:
                del kept[beginning]
                self._memory -= beginning.memory
            ends += kept.values()
            if not kept:
                del self._kept[owner]
        if ends:
            self._alarm.set(min(min(ends) - now, UNUSED_SECONDS))
