"""One node as the checks see it, whether that was read on the node or from its NRT."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from agent.core import nrt
from agent.core.affinity.audit import is_gpu_resource
from agent.core.affinity.devices import Devices
from agent.core.affinity.published import FABRIC_STATE, GPU_COUNT, GPUS, NICS, read_devices
from agent.core.policy import Policy
from agent.core.quantity import parse_count
from agent.core.types import Json
from agent.core.zones import Counts, Zone

_UUID = re.compile(r'"uuid":"[^"\\]*"')


@dataclass(frozen=True, slots=True)
class NodeView:
    name: str
    zones: tuple[Zone, ...]
    policy: Policy
    unmanaged: frozenset[str]
    devices: Devices | None  # None: another updater's NRT, which names none
    fabric_state: str = ""
    offered_gpus: Mapping[str, int] = field(default_factory=dict)  # by resource, with or without NUMA node

    @property
    def has_gpus(self) -> bool:
        in_zones = any(gpus_in(zone).capacity for zone in self.zones)
        return bool(in_zones or self.offered_gpus or (self.devices and self.devices.gpus))


def gpus_in(zone: Zone) -> Counts:
    """As device plugins offer them, so a MIG device or a shared replica counts as one."""
    counts = [entry for name, entry in zone.resources.items() if is_gpu_resource(name)]
    return Counts(*map(sum, zip((0, 0, 0), *counts, strict=True)))


def total_capacity(view: NodeView, resource: str) -> int:
    return sum(zone.resources[resource].capacity for zone in view.zones if resource in zone.resources)


def offered_gpus(node: Json) -> dict[str, int]:
    amounts = node["status"]["allocatable"].items()
    return {name: count for name, text in amounts if is_gpu_resource(name) and (count := parse_count(text))}


class ViewReader:
    """Nodes that differ only in their GPUs' UUIDs share one `Devices`, which is decoded once."""

    def __init__(self) -> None:
        self._devices: dict[tuple[str, ...], Devices] = {}

    def read(self, published: Json) -> NodeView:
        """Raises ValueError if the NRT is damaged."""
        metadata = published["metadata"]
        return NodeView(
            name=metadata["name"],
            zones=nrt.read_zones(published),
            policy=nrt.read_policy(published),
            unmanaged=nrt.read_unmanaged(published),
            devices=self._devices_in(published) if GPU_COUNT in nrt.read_attributes(published) else None,
            fabric_state=(metadata.get("labels") or {}).get(FABRIC_STATE, ""),
        )

    def _devices_in(self, published: Json) -> Devices:
        key = tuple(
            _UUID.sub("", attributes.get(name, ""))
            for attributes in map(nrt.read_attributes, (published, *(published.get("zones") or ())))
            for name in (nrt.NUMA_ID, GPUS, NICS)
        )
        if key not in self._devices:
            self._devices[key] = read_devices(published)
        return self._devices[key]
