"""Keeps the daemon's view of the hardware current. The kernel sends no signal that a pod could hear."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agent.core.affinity.devices import Devices
from agent.core.affinity.locate import keep_lent_nics, locate
from agent.core.affinity.published import build_facts, read_devices
from agent.core.errors import InputError, Problem
from agent.core.machine import Machine
from agent.core.nrt import Facts
from agent.core.types import Json
from agent.hardware.files import read_nccl
from agent.hardware.machine import SysfsScanner
from agent.hardware.sysfs import Sysfs
from agent.service.retry import Retry
from agent.service.status import STALE_AFTER, Status
from agent.service.wakeup import Wakeup
from agent.updater.gpu_driver import GpuDriver
from agent.updater.settings import Settings

log = logging.getLogger(__name__)


class Host:
    def __init__(self, settings: Settings, status: Status, on_change: Callable[[], None]) -> None:
        """Raises InputError if the sysfs or the NCCL topology given is none."""
        self._settings = settings
        self._status = status
        self._on_change = on_change
        self._files = Sysfs(Path(settings.sysfs))
        self._scanner = SysfsScanner(self._files)
        self._driver = GpuDriver(settings, status, self._changed)
        self._wake = Wakeup()
        self._started = asyncio.Event()
        self._facts: tuple[Json | None, Facts] | None = None
        self.nccl = read_nccl(settings.nccl_topology)
        self.machine, self._found = self._scan()
        self._locate()

    def remember(self, existing: Json | None) -> None:
        """Starts from an earlier process's NRT, so that a restart drops nothing while NVML is asked."""
        try:
            published = read_devices(existing or {})
        except ValueError as error:
            log.warning("ignoring the NRT's devices, since %s; fix: none, they are read again", error)
            published = Devices()
        present = {(gpu.pci, gpu.pci_id) for gpu in self._found.gpus}
        self._driver.known = {
            gpu.pci: gpu.details for gpu in published.gpus if gpu.details and (gpu.pci, gpu.pci_id) in present
        }
        self._found = keep_lent_nics(published, self._found)
        self._locate()
        self._started.set()

    def refresh(self) -> None:
        """Call it when the kubelet's devices change: a driver has come, or MIG or SR-IOV was set up anew."""
        self._scanner = SysfsScanner(self._files)
        self._wake()
        self._driver.ask_soon()

    def facts(self, node: Json | None) -> Facts:
        # Asked on every pod event, and the same nearly every time.
        if self._facts is None or self._facts[0] is not node:
            self._facts = node, build_facts(self.machine, self.devices, node)
        return self._facts[1]

    async def run(self) -> None:
        await self._started.wait()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._driver.run())
            while True:
                self._driver.see_gpus(frozenset(gpu.pci for gpu in self._found.gpus if gpu.is_nvidia))
                await self._wake.wait(self._settings.sleep_interval or None)
                await Retry(self._status, "sysfs", STALE_AFTER)(self._read)

    def _scan(self) -> tuple[Machine, Devices]:
        machine, found = self._scanner.scan()
        # A GPU's link speed follows its load, which is no change of hardware.
        gpus = tuple(replace(gpu, link=replace(gpu.link, speed=None)) for gpu in found.gpus)
        return machine, replace(found, gpus=gpus)

    async def _read(self) -> None:
        try:
            machine, found = await asyncio.to_thread(self._scan)
        except InputError as error:
            # It was readable at start, so this is a fault to wait out.
            raise Problem(error.cause, error.fix) from error
        found = keep_lent_nics(self._found, found)
        if (machine, found) != (self.machine, self._found):
            self.machine, self._found = machine, found
            self._changed()

    def _changed(self) -> None:
        self._locate()
        self._on_change()

    def _locate(self) -> None:
        self.devices = locate(self.machine, self._found, self._driver.known, self.nccl)
        self._facts = None
