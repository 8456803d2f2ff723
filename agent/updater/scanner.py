"""Reads the kubelet whenever its answer may have changed, and no more often."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agent.core.allocation import Reading
from agent.core.errors import Problem
from agent.kubelet.podresources import PodResources
from agent.service.retry import Retry
from agent.service.status import STALE_AFTER, Status
from agent.service.wakeup import Wakeup
from agent.updater import metrics
from agent.updater.books import Books
from agent.updater.settings import Settings

log = logging.getLogger(__name__)

_YOUNG = 5.0  # seconds in which a new kubelet may not have found its pods
_YOUNG_POLL = 0.2
_POLL = 1.0  # where no event would tell
_FIRST_RESCAN = 0.02
_LINGER = 2.0  # seconds for which the channel is kept after an event, since others tend to follow
_LEAST_GAP = 0.05  # 40 calls a second at most, of the 100 that all of the kubelet's clients share


class Scanner:
    def __init__(
        self, settings: Settings, status: Status, books: Books, on_restart: Callable[[], None]
    ) -> None:
        self._settings = settings
        self._status = status
        self._books = books
        self._on_restart = on_restart
        self._kubelet = PodResources(Path(settings.podresources_socket))
        self._socket = self._kubelet.socket_id()
        self._wake = Wakeup()
        self._restarted = Wakeup()
        self._rescan = _FIRST_RESCAN
        self._was_young = False
        self._had_pods = False
        if self._socket:
            books.see_kubelet_start(self._socket.created)

    def request(self) -> None:
        self._rescan = _FIRST_RESCAN
        self._wake()

    async def run(self) -> None:
        try:
            woken = True
            while True:
                await Retry(self._status, "kubelet", STALE_AFTER, sleep=self._restarted.wait)(self._scan)
                rested = time.monotonic() + _LEAST_GAP
                woken = await self._rest(_LINGER if woken else 0)
                await asyncio.sleep(rested - time.monotonic())
        finally:
            await self._kubelet.close()

    async def _rest(self, linger: float) -> bool:
        """Until the next scan is due. Returns whether an event ended the wait."""
        wait = self._next_scan()
        if wait is not None and wait <= _LINGER:
            return await self._wake.wait(wait)
        if await self._wake.wait(linger):
            return True
        # While any channel is open, gRPC's threads (16 on a large machine) wake a hundred times a second.
        await self._kubelet.close()
        return await self._wake.wait(wait and wait - linger)

    async def watch_socket(self) -> None:
        """One stat a second costs less than watching the gRPC channel, and needs no inotify instance."""
        while True:
            await asyncio.sleep(_POLL)
            if self._notice_restart():
                self._restarted()
                self.request()
            elif self._books.pod_watch_is_down:  # pods may still be bound, and writes may still work
                self._wake()

    def _notice_restart(self) -> bool:
        previous, self._socket = self._socket, self._kubelet.socket_id()
        if self._socket == previous:
            return False
        self._had_pods = False
        if self._socket:
            log.info("the kubelet has started")
            self._books.see_kubelet_start(self._socket.created)
            self._on_restart()
        return True

    def _next_scan(self) -> float | None:
        waits = [self._settings.sleep_interval] if self._settings.sleep_interval else []
        if self._was_young:
            waits.append(_YOUNG_POLL)
        if self._books.needs_polling():
            waits.append(_POLL)
        if self._books.ledger.unsettled:
            waits.append(self._rescan)
            self._rescan = min(self._rescan * 2, 60)
        return min(waits, default=None)

    async def _scan(self) -> None:
        self._notice_restart()
        admitted = self._books.ledger.admitted()
        metrics.SCANS.inc()
        try:
            with metrics.SCAN_SECONDS.time():
                reading = await self._kubelet.read()
            self._notice_restart()  # the answer may be from a kubelet that started during the call
            self._accept(reading, admitted)
        except Problem:
            metrics.SCAN_ERRORS.inc()
            metrics.NFD_SCAN_ERRORS.inc()
            raise

    def _accept(self, reading: Reading, admitted: set[str]) -> None:
        socket = self._socket
        self._was_young = young = socket is None or 0 <= time.time() - socket.created < _YOUNG
        # A kubelet hands out devices and takes on pods only once its CPU and memory managers are up.
        started, self._had_pods = self._had_pods or bool(reading.allocatable.devices), bool(reading.pods)
        if not started and (missing := self._books.missing_manager(reading.allocatable, young=young)):
            if young:
                return
            raise Problem(
                f"the kubelet has no allocatable {missing}, although its manager should be on",
                "check that it has reached its container runtime, and that the config given is its own",
            )
        if only := self._settings.only_namespace:
            reading = replace(
                reading, pods={key: pod for key, pod in reading.pods.items() if key.namespace == only}
            )
        log.debug("scan: %d pods listed", len(reading.pods))
        self._books.see_kubelet(reading, admitted, young=young)
        metrics.LAST_SCAN.set_to_current_time()
