"""Decides when to ask NVIDIA's driver, and keeps its last good answers. Nothing waits for it."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from agent.core.affinity.devices import NVML, GpuDetails
from agent.core.affinity.driver import FAILED, PENDING, Answer, keep_last_good, read_answer
from agent.core.errors import Problem
from agent.hardware.nvml import Question, find_library
from agent.hardware.sysfs import procfs_beside
from agent.service.retry import Retry
from agent.service.status import Status
from agent.service.wakeup import Wakeup
from agent.updater.settings import Settings

log = logging.getLogger(__name__)

_TIME_LIMIT = 60  # one call to a busy driver can stall for 45 s
_SETTLE = 0.5  # lets the NRT go out first, and folds a burst of device changes into one question
_LONGEST_WAIT = 600  # each question costs a process, which an idle node should seldom pay for


class GpuDriver:
    def __init__(self, settings: Settings, status: Status, on_change: Callable[[], None]) -> None:
        self._settings = settings
        self._on_change = on_change
        self._wake = Wakeup()
        self._retry = Retry(status, "NVML", sleep=self._wake.wait)
        self._gpus: frozenset[str] = frozenset()
        self._library = ""
        self._failures = 0
        self._last_told: Answer | None = None
        self.known: dict[str, GpuDetails] = {}

    def see_gpus(self, addresses: frozenset[str]) -> None:
        """NVIDIA's, in sysfs. A change in them, or a library that has arrived, is a reason to ask."""
        library = find_library(self._settings.nvidia_driver_root) if addresses else ""
        if (addresses, library) != (self._gpus, self._library):
            self._gpus, self._library = addresses, library
            self.ask_soon()

    def ask_soon(self) -> None:
        self._failures = 0  # a driver that has just come may need another moment, not another ten minutes
        self._wake()

    async def run(self) -> None:
        pause = None
        while True:
            await self._wake.wait(pause)
            self._failures = 0
            pause = await self._retry(self._ask)

    async def _ask(self) -> float | None:
        """Returns when to ask again though nothing changes."""
        await asyncio.sleep(_SETTLE)
        if not self._gpus:
            return None
        question = Question(self._library, procfs_beside(Path(self._settings.sysfs)), _TIME_LIMIT)
        try:
            answer = read_answer(await asyncio.to_thread(question.answer))
        finally:
            question.withdraw()  # the daemon's exit would wait for the thread
        known = keep_last_good(self.known, answer.gpus)
        if known != self.known:
            self.known = known
            self._on_change()
        self._tell(answer)
        if answer.no_library:
            return _LONGEST_WAIT
        if cause := self._shortfall(answer):
            self._failures += 1
            raise Problem(
                f"{cause}, so it will be asked again",
                "run `nvidia-smi -q` on the node, unless its driver is still starting",
                retry_after=min(2 ** (self._failures - 1), _LONGEST_WAIT),
            )
        return None

    def _shortfall(self, answer: Answer) -> str | None:
        """A GPU that NVML does not list is none: it may be bound to vfio, or hidden from this container."""
        states = {details.fabric_state for details in answer.gpus.values()}
        unsettled = (
            f"the NVLink fabric's state is {state}" for state in (FAILED, PENDING) if state in states
        )
        return next(iter(answer.errors), None) or next(unsettled, None)

    def _tell(self, answer: Answer) -> None:
        if answer == self._last_told:
            return
        self._last_told = answer
        if answer.no_library:
            log.info(
                "NVML: %s was not found, so NVLink, MIG and clique are not read; see --nvidia-driver-root",
                self._library,
            )
        elif not answer.errors:
            count = sum(details.source == NVML for details in answer.gpus.values())
            log.info("NVML: driver %s describes %d of %d GPUs", answer.driver, count, len(self._gpus))
