"""Capacity, allocatable and available per NUMA node, from sets of ids."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from agent.core.allocation import Allocation, Device, MemoryBlock, count_devices
from agent.core.machine import Machine, NumaNode
from agent.core.quantity import CPU, MEMORY, hugepages_name, is_memory

Slot = tuple[str, int]  # a resource on a NUMA node
Amounts = Mapping[Slot, int]


class Counts(NamedTuple):
    capacity: int
    allocatable: int
    available: int


@dataclass(frozen=True, slots=True)
class Zone:
    name: str
    numa_id: int
    costs: Mapping[str, int]  # by zone name
    resources: Mapping[str, Counts]


@dataclass(frozen=True)
class Supply:
    """What a node has to give, before any pod takes from it."""

    machine: Machine
    allocatable: Allocation
    vanished: frozenset[str] = frozenset()  # device resources seen before; they stay listed at zero
    unhealthy: frozenset[Device] = frozenset()  # they count towards capacity only
    unseen: Mapping[str, int] = field(default_factory=dict)  # further devices that the Node's capacity counts

    @cached_property
    def device_resources(self) -> frozenset[str]:
        """The kubelet aligns no resource whose devices have no NUMA node, so those are left out."""
        zone_ids = {node.id for node in self.machine.zone_nodes}
        offered = {device.resource for device in self.allocatable.devices}
        placed = {device.resource for device in self.allocatable.devices if device.node in zone_ids}
        return frozenset(placed | (self.vanished - offered))

    @cached_property
    def healthy(self) -> defaultdict[Slot, set[Device]]:
        return _by_slot(self.allocatable.devices)

    @cached_property
    def memory(self) -> Counter[Slot]:
        sizes: Counter[Slot] = Counter()
        for block in self.allocatable.memory:
            if block.nodes:
                sizes[block.resource, block.nodes[0]] += block.size
        return sizes

    @cached_property
    def memory_resources(self) -> frozenset[str]:
        in_sysfs = {name for node in self.machine.nodes for name in _memory_totals(node)}
        return frozenset(in_sysfs | {name for name, _ in self.memory})

    @cached_property
    def unmanaged(self) -> frozenset[str]:
        """Resources whose manager is off. The kubelet pins none of them, so no use of them is known."""
        cpu = set() if self.allocatable.cpus else {CPU}
        return frozenset(cpu if self.allocatable.memory else cpu | self.memory_resources)

    @cached_property
    def aligned(self) -> frozenset[str]:
        return (self.device_resources | self.memory_resources | {CPU}) - self.unmanaged


def find_unhealthy(before: Supply, now: Allocation, capacity: Mapping[str, int]) -> frozenset[Device]:
    """Devices that have left allocatable. If the Node's capacity has no room for them, they are gone."""
    missing = (before.allocatable.devices | before.unhealthy) - now.devices
    if not missing:
        return missing
    totals = count_devices(missing | now.devices)
    return frozenset(
        device for device in missing if totals[device.resource] <= capacity.get(device.resource, 0)
    )


def find_unseen(seen: frozenset[Device], capacity: Mapping[str, int]) -> Counter[str]:
    """Devices that failed before this process started. The socket gives neither their ids nor their nodes."""
    return Counter(capacity) - count_devices(seen)


def count_resources(supply: Supply, held: Allocation, charged: Amounts) -> dict[Slot, Counts]:
    """Every resource on every NUMA node. `charged` is use whose ids are not known."""
    counts: dict[Slot, Counts] = {}
    others = _by_slot(held.devices | supply.unhealthy)
    taken = {(device.resource, device.id) for device in held.devices}
    free_memory = _drain(supply.memory, held.memory)

    def put(slot: Slot, capacity: int, allocatable: int, free: int) -> None:
        available = max(0, free - charged.get(slot, 0))
        counts[slot] = Counts(max(capacity, allocatable), allocatable, available)

    for node in supply.machine.nodes:
        totals = {CPU: len(node.cpus), **dict.fromkeys(supply.memory_resources, 0), **_memory_totals(node)}
        for name, total in totals.items():
            slot = (name, node.id)
            if name in supply.unmanaged:
                counts[slot] = Counts(total, total, total)
            elif is_memory(name):
                put(slot, total, supply.memory[slot], free_memory[slot])
            else:
                cpus = node.cpus & supply.allocatable.cpus
                put(slot, total, len(cpus), len(cpus - held.cpus))
        for name in supply.device_resources:
            slot = (name, node.id)
            healthy = supply.healthy[slot]
            put(slot, len(healthy | others[slot]), len(healthy), sum(d[:2] not in taken for d in healthy))
    return counts


def build_zones(
    machine: Machine, counts: Mapping[Slot, Counts], omit: Iterable[str] = ()
) -> tuple[Zone, ...]:
    """Zones are numbered by position, because a gap in their names crashes the scheduler."""
    names = {node.id: f"node-{position}" for position, node in enumerate(machine.zone_nodes)}
    resources = sorted({name for name, _ in counts}.difference(omit))
    return tuple(
        Zone(
            name=names[node.id],
            numa_id=node.id,
            costs={name: node.distance_to(other) for other, name in names.items()},
            resources={name: counts[name, node.id] for name in resources},
        )
        for node in machine.zone_nodes
    )


def _memory_totals(node: NumaNode) -> dict[str, int]:
    pages = {hugepages_name(size): size * count for size, count in node.hugepages.items()}
    return {MEMORY: node.memory_bytes, **pages}


def _by_slot(devices: Iterable[Device]) -> defaultdict[Slot, set[Device]]:
    placed: defaultdict[Slot, set[Device]] = defaultdict(set)
    for device in devices:
        if device.node is not None:
            placed[device.resource, device.node].add(device)
    return placed


def _drain(sizes: Counter[Slot], blocks: Iterable[MemoryBlock]) -> Counter[Slot]:
    """Narrow blocks go first, since they have no choice of node."""
    free = sizes.copy()
    for block in sorted(blocks, key=lambda block: (len(block.nodes), block)):
        take_ascending(free, block.resource, block.nodes, block.size)
    return free


def take_ascending(free: Counter[Slot], resource: str, nodes: Iterable[int], amount: int) -> Counter[Slot]:
    """Take from each node in turn, as the kubelet does with memory. Returns what came from where."""
    taken: Counter[Slot] = Counter()
    for node in nodes:
        if share := min(amount, free[resource, node]):
            free[resource, node] -= share
            taken[resource, node] = share
            amount -= share
    return taken
