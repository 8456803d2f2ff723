"""The kubelet's CPU, device and memory managers, each for the length of one pod's admission.

What an ordinary init container takes stays with the pod as `spare`. Later containers may reuse it, and
what they do not reuse is held without ever being listed.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from agent.core.admission.cpus import CpuLayout
from agent.core.admission.hints import Demand, Distances, Hint, Nodes, narrowest_width, sets_of
from agent.core.allocation import MemoryBlock
from agent.core.quantity import CPU
from agent.core.zones import Amounts, Slot, take_ascending

# Which of the devices in stock a random pick of so many gives.
Draw = Callable[[Amounts, int], Counter[Slot]]


@dataclass(frozen=True, slots=True)
class NodeState:
    """A node just before a pod is admitted."""

    nodes: Nodes
    layout: CpuLayout
    free_cpus: frozenset[int]
    size: Amounts  # on an empty node: all devices, healthy or not, and allocatable memory
    free: Amounts  # devices and memory
    distances: Distances
    memory_groups: Mapping[int, Nodes] = field(
        default_factory=dict
    )  # the set that a node's pinned memory spans

    def sizes(self, resource: str) -> dict[int, int]:
        return {node: self.size.get((resource, node), 0) for node in self.nodes}


class Unplaceable(Exception):
    """A manager cannot give what the topology manager let through."""


class CpuManager:
    def __init__(self, layout: CpuLayout, free: frozenset[int]) -> None:
        self._layout = layout
        self._free = set(free)
        self.spare: set[int] = set()

    def demand(self, count: int) -> Demand:
        on_node = self._layout.on_node
        usable = {node: len(cpus & (self._free | self.spare)) for node, cpus in on_node.items()}
        tied = {self._layout.node_of[cpu] for cpu in self.spare}

        def fits(nodes: Nodes) -> bool:
            return tied <= set(nodes) <= usable.keys() and sum(usable[node] for node in nodes) >= count

        sizes = {node: len(cpus) for node, cpus in on_node.items()}
        return Demand((CPU,), fits, narrowest_width(tuple(sorted(sizes)), [(sizes, count)]))

    def allocate(self, count: int, hint: Hint, *, keep_spare: bool) -> frozenset[int]:
        # Spare CPUs get no preference, so an app container may leave them for fresh ones.
        usable = self._free | self.spare
        if len(usable) < count:
            raise Unplaceable(CPU)
        near = self._layout.within(usable, hint.nodes or ())
        cpus = self._layout.pick(near, min(count, len(near)))
        if len(cpus) < count:
            cpus |= self._layout.pick(usable - cpus, count - len(cpus))
        self._free -= cpus
        self.spare = self.spare | cpus if keep_spare else self.spare - cpus
        return frozenset(cpus)


class DeviceManager:
    def __init__(self, state: NodeState, draw: Draw | None) -> None:
        self._state = state
        self._draw = draw
        self._free = Counter(state.free)
        self.spare: Counter[Slot] = Counter()
        self.drawn_from: dict[str, set[int]] = {}  # where a resource's devices may have come from
        self.arbitrary: set[str] = set()  # the kubelet picks among equal devices at random

    def demand(self, resource: str, count: int) -> Demand:
        nodes = self._state.nodes
        usable = {node: self._free[resource, node] + self.spare[resource, node] for node in nodes}
        tied = {node for node in nodes if self.spare[resource, node]}

        def fits(subset: Nodes) -> bool:
            return tied.issubset(subset) and sum(usable[node] for node in subset) >= count

        return Demand((resource,), fits, narrowest_width(nodes, [(self._state.sizes(resource), count)]))

    def allocate(self, resource: str, count: int, hint: Hint, *, keep_spare: bool) -> Counter[Slot]:
        everywhere = self._state.nodes
        taken: Counter[Slot] = Counter()
        for stock, nodes in (
            (self.spare, everywhere),
            (self._free, hint.nodes or ()),
            (self._free, everywhere),
        ):
            wanted = count - taken.total()
            stocked = [node for node in nodes if stock[resource, node]] if wanted else []
            self.drawn_from.setdefault(resource, set()).update(stocked)
            offered = {(resource, node): stock[resource, node] for node in stocked}
            if len(offered) > 1 and sum(offered.values()) > wanted:
                if self._draw:
                    stock.subtract(drawn := self._draw(offered, wanted))
                    taken += drawn
                    continue
                self.arbitrary.add(resource)
            taken += take_ascending(stock, resource, stocked, wanted)
        if taken.total() < count:
            raise Unplaceable(resource)
        if keep_spare:
            self.spare += taken
        return taken


class MemoryManager:
    def __init__(self, state: NodeState) -> None:
        self._state = state
        self._free = Counter(state.free)
        self._groups = dict(state.memory_groups)
        self._spare: Counter[tuple[str, Nodes]] = Counter()

    @property
    def spare(self) -> tuple[MemoryBlock, ...]:
        return tuple(sorted(MemoryBlock(*where, size) for where, size in self._spare.items() if size))

    def demand(self, wants: Mapping[str, int]) -> Demand:
        def fits(nodes: Nodes) -> bool:
            return self._may_group(nodes) and all(
                self._free_on(name, nodes) + self._spare[name, nodes] >= size for name, size in wants.items()
            )

        sizes = [(self._state.sizes(name), size) for name, size in wants.items()]
        return Demand(tuple(wants), fits, narrowest_width(self._state.nodes, sizes))

    def allocate(self, wants: Mapping[str, int], hint: Hint, *, keep_spare: bool) -> Nodes:
        nodes = hint.nodes
        if nodes is None or any(self._free_on(name, nodes) < size for name, size in wants.items()):
            demand = self.demand(wants)
            around = set(nodes or ())
            nodes = next(
                (s for s in sets_of(self._state.nodes) if around.issubset(s) and demand.fits(s)), None
            )
            if nodes and hint.preferred and len(nodes) != demand.width:
                nodes = None
        # A single node is never offered inside a group, but is accepted if best-effort's compromise names it.
        if nodes is None or (len(nodes) > 1 and not self._may_group(nodes)):
            raise Unplaceable(*wants)
        for name, size in wants.items():
            spare = self._spare[name, nodes]
            take_ascending(self._free, name, nodes, max(0, size - spare))
            self._spare[name, nodes] = max(spare, size) if keep_spare else max(0, spare - size)
        self._groups |= dict.fromkeys(nodes, nodes)
        return nodes

    def _free_on(self, resource: str, nodes: Nodes) -> int:
        return sum(self._free[resource, node] for node in nodes)

    def _may_group(self, nodes: Nodes) -> bool:
        """All the memory pinned on a node must span the same set of nodes."""
        return all(self._groups.get(node, nodes) == nodes for node in nodes)
