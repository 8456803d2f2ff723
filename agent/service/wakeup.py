"""A signal between tasks in which any number of calls fold into one wake-up."""

import asyncio
from contextlib import suppress


class Wakeup:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def __call__(self) -> None:
        self._event.set()

    async def wait(self, seconds: float | None = None) -> bool:
        """Return True on a call made since the last return, or False after `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()
        called = self._event.is_set()
        self._event.clear()
        return called
