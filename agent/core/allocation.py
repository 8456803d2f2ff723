"""What the kubelet's pod-resources socket says, in a form where the order of its replies is gone."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class PodKey(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Device(NamedTuple):
    """One device on one NUMA node. A device that sits on two nodes is two of these."""

    resource: str
    id: str
    node: int | None  # None: the plugin gave no topology


def count_devices(devices: Iterable[Device]) -> Counter[str]:
    """By resource. One that sits on two nodes counts once."""
    return Counter(resource for resource, _ in {device[:2] for device in devices})


class MemoryBlock(NamedTuple):
    resource: str
    nodes: tuple[int, ...]
    size: int  # bytes, over all the nodes together


class ClaimedDevice(NamedTuple):
    """A device held through DRA. It has no NUMA data and is never counted in a zone."""

    driver: str
    pool: str
    name: str


@dataclass(frozen=True, slots=True)
class Allocation:
    """What a container or a pod holds, or what the node can hand out."""

    cpus: frozenset[int] = frozenset()
    devices: frozenset[Device] = frozenset()
    memory: tuple[MemoryBlock, ...] = ()  # sorted
    claims: frozenset[ClaimedDevice] = frozenset()


NOTHING = Allocation()


def combine(parts: Iterable[Allocation]) -> Allocation:
    """Ids are united, so one that two containers list counts once. Memory adds up."""
    held = [part for part in parts if part is not NOTHING]
    if len(held) < 2:
        return held[0] if held else NOTHING
    return Allocation(
        cpus=NOTHING.cpus.union(*(part.cpus for part in held)),
        devices=NOTHING.devices.union(*(part.devices for part in held)),
        memory=tuple(sorted(block for part in held for block in part.memory)),
        claims=NOTHING.claims.union(*(part.claims for part in held)),
    )


@dataclass(frozen=True, slots=True)
class ListedPod:
    containers: Mapping[str, Allocation]  # ordinary init containers are never among them
    total: Allocation


@dataclass(frozen=True, slots=True)
class Reading:
    """One pair of answers from the kubelet."""

    allocatable: Allocation
    pods: Mapping[PodKey, ListedPod]
