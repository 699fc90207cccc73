"""One timer for a job that many requests ask for."""

import asyncio
from collections.abc import Callable


class Alarm:
    """Calls a function once, some time after it is first set. It can then be set again."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._timer: asyncio.TimerHandle | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def set(self, seconds: float) -> None:
        """Do nothing if it is set already, unless that was on another event loop, which may have ended."""
        loop = asyncio.get_running_loop()
        if self._loop is not loop:
            self.cancel()
            self._loop, self._timer = loop, loop.call_later(seconds, self._ring)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._loop = self._timer = None

    def _ring(self) -> None:
        self._loop = self._timer = None
        self._function()
