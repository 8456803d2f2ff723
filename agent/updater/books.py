"""Feeds what the daemon hears into the ledger, and turns the ledger into the NRT that should exist."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from agent.core import nrt
from agent.core.allocation import Allocation, PodKey, Reading
from agent.core.fingerprint import counted_by_scheduler, fingerprint
from agent.core.ledger.annotation import HOLDS, read_holds, write_holds
from agent.core.ledger.hold import totals_of
from agent.core.ledger.ledger import Ledger
from agent.core.ledger.node import Node
from agent.core.quantity import CPU, MEMORY, is_device, parse_count
from agent.core.types import Json
from agent.core.zones import Supply, Zone, build_zones, find_unhealthy, find_unseen
from agent.updater.cluster import Cluster
from agent.updater.host import Host
from agent.updater.policy_source import PolicySource
from agent.updater.settings import Settings

log = logging.getLogger(__name__)


class Books:
    def __init__(
        self,
        settings: Settings,
        excluded: frozenset[str],
        sources: tuple[Cluster, Host, PolicySource],
        existing: Json | None,
        on_change: Callable[[], None],
    ) -> None:
        """`existing` is the NRT from before this process, which knows what a starting kubelet does not."""
        self._settings = settings
        self._excluded = excluded
        self._cluster, self._host, self._policy_source = sources
        self._on_change = on_change
        self._has_predecessor = existing is not None
        self._published_policy = nrt.read_policy(existing or {})
        self._devices, self._managed = _resources_in(existing or {})
        self._allocatable: Allocation | None = None
        try:
            saved = read_holds((existing or {}).get("metadata", {}).get("annotations") or {})
        except ValueError as error:
            log.warning(
                "ignoring annotation %s, since %s; running pods get upper bounds; fix: none", HOLDS, error
            )
            saved = None
        self.ledger = Ledger(saved)

    def see_pod(self, key: str | None) -> None:
        pods, now = self._cluster.pods, time.monotonic()
        if pods.forbidden:
            self.ledger.lose_pods(now)
        elif key is None:
            self.ledger.see_pods({pod.key: pod for pod in pods.items.values()}, now)
        else:
            self.ledger.see_pod(PodKey(*key.split("/")), pods.items.get(key), now)
        self._on_change()

    def see_kubelet(self, reading: Reading, admitted: set[str], *, young: bool) -> None:
        if young and self._cluster.pods.forbidden and self._has_predecessor and not self._allocatable:
            return  # nothing would show which pods List still lacks, so the old NRT is the better guess
        if self._allocatable and reading.allocatable.devices != self._allocatable.devices:
            self._host.refresh()
        self._allocatable = reading.allocatable
        self.see_node()
        self.ledger.see_list(reading.pods, admitted, time.monotonic(), young=young)
        self._on_change()

    def see_kubelet_start(self, started: float) -> None:
        self.ledger.see_kubelet_start(started)
        self._on_change()

    def see_node(self) -> None:
        """The hardware, the policy or what is allocatable may have changed."""
        if not (allocatable := self._allocatable):
            return
        # What the kubelet hands out is better evidence of its managers than a file that flags may override.
        policy = replace(
            self._policy_source.policy(self._published_policy),
            cpu_manager="static" if allocatable.cpus else "none",
            memory_manager="Static" if allocatable.memory else "None",
        )
        before, capacity = self.ledger.node, self._reported("capacity")
        unhealthy = find_unhealthy(before.supply, allocatable, capacity) if before else frozenset()
        unseen = find_unseen(allocatable.devices | unhealthy, capacity)
        supply = Supply(self._host.machine, allocatable, self._devices, unhealthy, unseen)
        self.ledger.see_node(Node(supply, policy))
        assert self.ledger.node
        self._devices, self._managed = (
            self.ledger.node.supply.device_resources,
            self.ledger.node.supply.aligned,
        )
        self._on_change()

    def missing_manager(self, allocatable: Allocation, *, young: bool) -> str | None:
        """A resource that should be allocatable and is not, as when the kubelet is half started."""
        policy = self._policy_source.policy(self._published_policy)
        for name, offered, stated in (
            (CPU, allocatable.cpus, policy.cpu_manager),
            (MEMORY, allocatable.memory, policy.memory_manager),
        ):
            was_on = name in self._managed and (young or stated is None)
            if not offered and (stated in ("static", "Static") or was_on):
                return name
        return None

    @property
    def pod_watch_is_down(self) -> bool:
        return not (self._cluster.pods.watching or self._cluster.pods.forbidden)

    def needs_polling(self) -> bool:
        """Whether a change in the kubelet could come and go with no watch event."""
        cluster = self._cluster
        if cluster.pods.forbidden or cluster.nodes.forbidden or not self._allocatable:
            return True
        # The Node lags the kubelet by seconds. While they differ, a return to the Node's figure is silent.
        healthy = totals_of(self._allocatable)
        return any(count != healthy[name] for name, count in self._reported("allocatable").items())

    def _reported(self, side: str) -> dict[str, int]:
        """Device counts in the Node's status."""
        counts = self._cluster.node["status"][side] if self._cluster.node else {}
        return {name: parse_count(counts[name]) for name in self._devices & counts.keys()}

    def zones(self) -> tuple[Zone, ...]:
        if not (node := self.ledger.node):
            return ()
        omit = self._excluded | node.supply.unmanaged if self._settings.omit_unmanaged else self._excluded
        return build_zones(node.supply.machine, self.ledger.counts(), omit)

    def desired(self) -> Json | None:
        """None until the kubelet has answered."""
        if not (node := self.ledger.node):
            return None
        attributes = nrt.machine_attributes(node.supply.machine)
        if node.supply.unmanaged:
            attributes[nrt.UNMANAGED] = ",".join(sorted(node.supply.unmanaged))
        if self._settings.pods_fingerprint:
            attributes |= nrt.fingerprint_attributes(fingerprint(self._fingerprinted()))
        facts = self._host.facts(self._cluster.node)
        desired = nrt.build_nrt(self._settings.node_name, self.zones(), node.policy, attributes, facts)
        desired["metadata"]["annotations"] = write_holds(self.ledger.holds_to_save())
        if owner := self._cluster.node:
            name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
            desired["metadata"]["ownerReferences"] = [
                {"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid}
            ]
        return desired

    def _fingerprinted(self) -> list[PodKey]:
        if self._cluster.pods.forbidden:
            return [key for key, _ in self.ledger.accounts()]
        return counted_by_scheduler(self._cluster.pods.items.values(), self._settings.scheduler_informer)


def _resources_in(existing: Json) -> tuple[frozenset[str], frozenset[str]]:
    """The device resources in an NRT, and the resources that the kubelet was managing."""
    try:
        counts = [entry for zone in nrt.read_zones(existing) for entry in zone.resources.items()]
    except ValueError:
        counts = []
    offered = frozenset(name for name, count in counts if count.allocatable)
    return frozenset(name for name, _ in counts if is_device(name)), offered - nrt.read_unmanaged(existing)
