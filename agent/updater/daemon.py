"""The daemon's start-up order, and the wiring from each event to what it changes."""

import asyncio
import logging
import time
from collections.abc import Iterable

from prometheus_client.core import Metric

from agent import __version__
from agent.core.errors import InputError, Problem
from agent.core.ledger.inferred import describe_inferred, inferred_amounts
from agent.core.types import Json
from agent.kube.client import Client, connect
from agent.kube.crd import check_crd
from agent.kube.resources import NRTS
from agent.kubelet.config import OTHER_SOURCES
from agent.service.metrics import export_status, on_scrape
from agent.service.retry import wait_for_crd
from agent.service.status import STALE_AFTER, Status
from agent.updater import metrics, story
from agent.updater.audit import audit_metrics, audit_page
from agent.updater.books import Books
from agent.updater.cluster import Cluster
from agent.updater.exclusions import read_exclusions
from agent.updater.host import Host
from agent.updater.policy_source import PolicySource
from agent.updater.publisher import Publisher
from agent.updater.scanner import Scanner
from agent.updater.settings import Settings

log = logging.getLogger(__name__)


async def main(settings: Settings, status: Status) -> None:
    export_status(status)
    excluded = read_exclusions(settings.config, settings.node_name)
    async with connect(settings.kubeconfig or None) as client, asyncio.TaskGroup() as tasks:
        daemon = Daemon(settings, status, client)
        log.info("topology-agent %s on node %s", __version__, settings.node_name)
        story.tell_machine(daemon.host.machine)
        story.tell_devices(daemon.host.devices, daemon.host.nccl)
        if not settings.no_publish:
            await wait_for_crd(status, NRTS.crd_name, lambda: check_crd(client, NRTS))
        try:
            async with asyncio.timeout(STALE_AFTER if settings.oneshot else None):
                await daemon.run(tasks, excluded)
        except TimeoutError:
            raise InputError(
                f"-oneshot made no update in {STALE_AFTER:.0f} s", "see the errors above"
            ) from None
        raise asyncio.CancelledError  # -oneshot is done: leave as on a signal


class Daemon:
    def __init__(self, settings: Settings, status: Status, client: Client) -> None:
        self._settings = settings
        self._status = status
        self.host = Host(settings, status, self._on_hardware)
        self._policy = PolicySource(settings, status, client, self._on_policy)
        self._cluster = Cluster(client, settings, self._on_pod, self._on_node, self._on_nrt)
        self._publisher = Publisher(settings, status, client)
        self._running: tuple[Books, Scanner] | None = None
        self._had_node = False
        self._told = False

    async def run(self, tasks: asyncio.TaskGroup, excluded: frozenset[str]) -> None:
        settings, status, publisher = self._settings, self._status, self._publisher
        status.state = "starting"
        tasks.create_task(self.host.run())
        tasks.create_task(self._policy.run())
        await self._cluster.start(tasks, status)
        await publisher.look_if_blind()
        await self._policy.tried.wait()
        self.host.remember(publisher.current)

        books = Books(
            settings, excluded, (self._cluster, self.host, self._policy), publisher.current, publisher.wake
        )
        scanner = Scanner(settings, status, books, self._policy.refresh)
        self._running = books, scanner
        books.see_pod(None)
        on_scrape(lambda: self._metrics(books))
        status.debug_pages["holds"] = lambda: describe_inferred(books.ledger)
        on_scrape(lambda: audit_metrics(books.ledger, self.host.devices))
        status.debug_pages["audit"] = lambda: audit_page(books.ledger, self.host.devices)
        status.state = "waiting for the kubelet"
        tasks.create_task(scanner.run())
        tasks.create_task(scanner.watch_socket())
        if settings.no_publish:
            await self._print(books)
        else:
            await publisher.run(lambda: self._desired(books))

    def _desired(self, books: Books) -> Json | None:
        if self._had_node and not self._cluster.node:
            # The garbage collector would delete each NRT that we wrote.
            deleted = Problem("it was deleted, so writes pause", "restart the kubelet, which registers it")
            self._status.fail("Node", deleted, unready_after=STALE_AFTER)
            return None
        self._status.recover("Node")
        if not (node := books.ledger.node):
            return None
        if not self._told:
            self._told = True
            story.tell_zones(books.zones(), node.policy, node.supply.unmanaged)
        if node.policy.topology:
            self._status.recover("topology policy")
        else:
            unknown = Problem(
                "it is unknown, so the scheduler's NUMA filter is off for this node", OTHER_SOURCES
            )
            matters = len(node.supply.machine.zone_nodes) > 1
            self._status.fail("topology policy", unknown, unready_after=0 if matters else None)
        return books.desired()

    async def _print(self, books: Books) -> None:
        import yaml

        printed = None
        while not (printed and self._settings.oneshot):
            await self._publisher.wake.wait()
            if (desired := self._desired(books)) and desired != printed:
                print(yaml.safe_dump(desired, explicit_start=True, sort_keys=False), end="", flush=True)
                printed, self._status.state = desired, "printing"

    def _metrics(self, books: Books) -> Iterable[Metric]:
        unmanaged = books.ledger.node.supply.unmanaged if books.ledger.node else frozenset()
        return metrics.zone_metrics(books.zones(), unmanaged, inferred_amounts(books.ledger))

    def _on_pod(self, key: str | None) -> None:
        if self._running:
            books, scanner = self._running
            live = books.ledger.live_pods
            books.see_pod(key)
            if live != books.ledger.live_pods:
                self._publisher.pacer.note_pod(time.monotonic())
            scanner.request()

    def _on_node(self, _: str | None) -> None:
        self._had_node |= self._cluster.node is not None
        if self._running:
            self._running[1].request()
            self._publisher.wake()

    def _on_nrt(self, key: str | None) -> None:
        if self._cluster.nrts.forbidden:
            self._publisher.look_again()
        else:
            self._publisher.see(self._cluster.nrt, relisted=key is None)

    def _on_hardware(self) -> None:
        if self._running:
            self._running[0].see_node()

    def _on_policy(self) -> None:
        if self._running:
            self._running[0].see_node()
            self._running[1].request()
