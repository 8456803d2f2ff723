"""Keeps the daemon's view of the hardware current. The kernel sends no signal that a pod could hear."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from agent.core.errors import InputError, Problem
from agent.core.nrt import Facts
from agent.core.types import Json
from agent.hardware.machine import read_machine
from agent.service.retry import Retry
from agent.service.status import STALE_AFTER, Status
from agent.service.wakeup import Wakeup
from agent.updater.settings import Settings


class Host:
    def __init__(self, settings: Settings, status: Status, on_change: Callable[[], None]) -> None:
        """Raises InputError if the sysfs given is none."""
        self._settings = settings
        self._status = status
        self._on_change = on_change
        self.refresh = Wakeup()  # call it when the kubelet's devices change
        self.machine = read_machine(Path(settings.sysfs))

    def facts(self, node: Json | None) -> Facts:
        return Facts()

    async def run(self) -> None:
        while True:
            await self.refresh.wait(self._settings.sleep_interval or None)
            await Retry(self._status, "sysfs", STALE_AFTER)(self._read)

    async def _read(self) -> None:
        try:
            machine = await asyncio.to_thread(read_machine, Path(self._settings.sysfs))
        except InputError as error:
            # It was readable at start, so this is a fault to wait out.
            raise Problem(error.cause, error.fix) from error
        if machine != self.machine:
            self.machine = machine
            self._on_change()
