"""An NRT, whoever wrote it, as the state that the admission model starts from."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from agent.core.admission.cpus import CpuLayout, Place
from agent.core.admission.hints import Nodes
from agent.core.admission.managers import NodeState
from agent.core.affinity.published import GPU_COUNT
from agent.core.nrt import (
    OTHER_NODES,
    THREADS_PER_CORE,
    read_attributes,
    read_policy,
    read_unmanaged,
    read_zones,
)
from agent.core.policy import Policy
from agent.core.quantity import CPU, MEMORY, is_memory
from agent.core.types import Json
from agent.core.zones import Counts

_ABSENT = Counts(0, 0, 0)
_MOST_ZONES, _MOST_CPUS = 64, 8192
_USUAL_DISTANCE = 20

Row = tuple[Counts, ...]  # a resource in each zone


class Shape(NamedTuple):
    """Zones go by position, which keeps the order of the kernel's ids."""

    policy: Policy
    zones: tuple[str, ...]
    threads: int
    distances: tuple[tuple[int, ...], ...]  # empty unless the policy looks at them
    memory_groups: tuple[Nodes, ...]


class Site(NamedTuple):
    """A node, cut down to what decides one pod's fate. Nodes with equal sites get equal answers."""

    shape: Shape
    rows: tuple[tuple[str, Row], ...]  # what the pod wants and the kubelet aligns

    def coarse(self, steps: Mapping[str, Sequence[int]]) -> "Site":
        """One that admits the same, and that many nodes share: free counts go down to the pod's next step.

        That holds only where no count is added to another zone's.
        """
        if self.shape.policy.topology != "single-numa-node":
            return self

        def floored(name: str, zone: int, counts: Counts) -> Counts:
            # Memory in zones with none pinned is summed, to choose the reason for a refusal.
            if name not in steps or (is_memory(name) and (zone,) not in self.shape.memory_groups):
                return counts
            step = steps[name][bisect_right(steps[name], counts.available) - 1]
            odd = (counts.available - step) % self.shape.threads if name == CPU else 0
            return Counts(counts.capacity, counts.allocatable, step + odd)

        rows = ((name, tuple(floored(name, *each) for each in enumerate(row))) for name, row in self.rows)
        return Site(self.shape, tuple(rows))

    def state(self) -> NodeState:
        rows = dict(self.rows)
        cpus = rows.pop(CPU, ())
        layout = _layout(tuple(counts.capacity for counts in cpus), self.shape.threads)
        slots = {(name, zone): counts for name, row in rows.items() for zone, counts in enumerate(row)}
        return NodeState(
            nodes=tuple(range(len(self.shape.zones))),
            layout=layout,
            free_cpus=layout.free(cpus),
            size={slot: c.allocatable if is_memory(slot[0]) else c.capacity for slot, c in slots.items()},
            free={slot: counts.available for slot, counts in slots.items()},
            distances={zone: dict(enumerate(row)) for zone, row in enumerate(self.shape.distances)},
            memory_groups={zone: group for group in self.shape.memory_groups for zone in group},
        )


class _Layout(CpuLayout):
    """An NRT has counts but no CPU ids, so ids are made up: a socket to a zone, siblings side by side.

    All nodes of a size share one, and so the same few picks come up again and again.
    """

    def __init__(self, sizes: tuple[int, ...], threads: int) -> None:
        places = (
            Place(zone, zone, zone * _MOST_CPUS + cpu // threads)
            for zone, size in enumerate(sizes)
            for cpu in range(size)
        )
        super().__init__(dict(enumerate(places)))
        self._picks = lru_cache(maxsize=4096)(super().pick)
        self._downwards = {zone: sorted(cpus, reverse=True) for zone, cpus in self.on_node.items()}

    def pick(self, offered: Set[int], count: int) -> set[int]:
        return set(self._picks(frozenset(offered), count))

    def free(self, row: Row) -> frozenset[int]:
        """The kubelet packs whole cores, so at most one in a zone is taken to be half used."""
        return frozenset().union(*(ids[: row[zone].available] for zone, ids in self._downwards.items()))


_layout = lru_cache(maxsize=256)(_Layout)


@dataclass(frozen=True, slots=True)
class Listing:
    """What one NRT says."""

    shape: Shape
    rows: Mapping[str, Row]
    unmanaged: frozenset[str]
    has_gpus: bool | None
    has_other_memory: bool  # on NUMA nodes that are not zones

    def size(self, resource: str) -> int:
        return sum(counts.capacity for counts in self.rows.get(resource, ()))

    def site(self, ceilings: Mapping[str, int]) -> Site:
        rows = tuple(
            (name, tuple(self._capped(name, counts, most) for counts in self.rows[name]))
            for name, most in ceilings.items()
            if name in self.rows and name not in self.unmanaged
        )
        return Site(self.shape, rows)

    def _capped(self, name: str, counts: Counts, most: int) -> Counts:
        capacity, allocatable, free = counts
        if name != CPU:
            return Counts(min(capacity, most), min(allocatable, most), max(0, min(free, most)))
        if free > most:  # a half-used core stays so, since it changes which CPUs are picked
            free = most + (free - most) % self.shape.threads
        return Counts(capacity, allocatable, max(0, free))


def read_listing(nrt: Json) -> Listing:
    """Raises ValueError if it cannot be used."""
    try:
        zones, attributes, policy = read_zones(nrt), read_attributes(nrt), read_policy(nrt)
        unmanaged = set(read_unmanaged(nrt))
        threads = max(1, int(attributes.get(THREADS_PER_CORE, 1)))
        distances = tuple(
            tuple(int(zone.costs.get(other.name, _USUAL_DISTANCE)) for other in zones)
            for zone in (zones if policy.prefer_closest else ())
        )
        names = {name for zone in zones for name in zone.resources}
        rows = {name: tuple(zone.resources.get(name, _ABSENT) for zone in zones) for name in names}
        memory = [name for name in rows if is_memory(name)]
    except (KeyError, TypeError, AttributeError) as error:
        field = f"lacks {error}" if isinstance(error, KeyError) else "has a field of the wrong type"
        raise ValueError(f"a zone, resource or attribute {field}") from None
    if not zones:
        raise ValueError("it has no zone of type Node named node-N")
    if len(zones) > _MOST_ZONES or sum(abs(counts.capacity) for counts in rows.get(CPU, ())) > _MOST_CPUS:
        raise ValueError(f"it has more than {_MOST_ZONES} zones or {_MOST_CPUS} CPUs")
    # Other updaters show a manager that is off as nothing allocatable.
    if CPU in rows and (policy.cpu_manager == "none" or not any(c.allocatable for c in rows[CPU])):
        unmanaged.add(CPU)
    if policy.memory_manager == "None" or not any(c.allocatable for name in memory for c in rows[name]):
        unmanaged.update(memory)
    groups = _memory_groups({name: rows[name] for name in memory if name not in unmanaged}, policy)
    return Listing(
        shape=Shape(policy, tuple(zone.name for zone in zones), threads, distances, groups),
        rows=rows,
        unmanaged=frozenset(unmanaged),
        has_gpus=str(attributes[GPU_COUNT]) != "0" if GPU_COUNT in attributes else None,
        has_other_memory=OTHER_NODES in attributes,
    )


def _memory_groups(rows: Mapping[str, Row], policy: Policy) -> tuple[Nodes, ...]:
    """The sets of zones that pinned memory spans. An NRT does not state them.

    A block that spans zones drains all but the last to the byte, which little else does. So a drained zone
    is taken to be grouped with the next that has pinned memory.
    """
    pinned = {zone for row in rows.values() for zone, c in enumerate(row) if c.available < c.allocatable}
    may_span = MEMORY in rows and policy.topology != "single-numa-node"
    groups: list[Nodes] = []
    for zone in sorted(pinned):
        if groups and may_span and rows[MEMORY][groups[-1][-1]].available == 0:
            groups[-1] += (zone,)
        else:
            groups.append((zone,))
    return tuple(groups)
