"""Use of a node that List does not show."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from agent.core.allocation import NOTHING, Allocation, MemoryBlock, count_devices
from agent.core.quantity import CPU, is_memory
from agent.core.zones import Amounts, Slot


@dataclass(frozen=True, slots=True)
class Hold:
    cpus: frozenset[int] = frozenset()
    memory: tuple[MemoryBlock, ...] = ()
    amounts: Amounts = field(default_factory=dict)  # use whose ids are not known
    doubt: frozenset[str] = frozenset()  # resources whose amounts are only upper bounds

    def __bool__(self) -> bool:
        return bool(self.cpus or self.memory or self.amounts)

    @property
    def allocation(self) -> Allocation:
        return Allocation(cpus=self.cpus, memory=self.memory) if self.cpus or self.memory else NOTHING

    def without_memory(self) -> "Hold":
        """An init container's memory, unlike its CPUs and devices, is returned when the next one starts."""
        return self.without({name for name in self.resources if is_memory(name)})

    @property
    def resources(self) -> set[str]:
        named = {name for name, _ in self.amounts} | {block.resource for block in self.memory}
        return named | {CPU} if self.cpus else named

    def without(self, resources: set[str] | frozenset[str]) -> "Hold":
        return Hold(
            cpus=frozenset() if CPU in resources else self.cpus,
            memory=tuple(block for block in self.memory if block.resource not in resources),
            amounts={slot: n for slot, n in self.amounts.items() if slot[0] not in resources},
            doubt=self.doubt - resources,
        )


NO_HOLD = Hold()


def add_holds(holds: Iterable[Hold]) -> Hold:
    parts = [hold for hold in holds if hold]
    amounts: Counter[Slot] = Counter()
    for hold in parts:
        amounts.update(hold.amounts)
    return Hold(
        cpus=NO_HOLD.cpus.union(*(hold.cpus for hold in parts)),
        memory=tuple(sorted(block for hold in parts for block in hold.memory)),
        amounts=amounts,
        doubt=NO_HOLD.doubt.union(*(hold.doubt for hold in parts)),
    )


def at_most(resource: str, amount: int, nodes: Iterable[int]) -> Hold:
    """`amount` on each of the nodes, since it may be on any."""
    amounts = {(resource, node): amount for node in nodes} if amount > 0 else {}
    return Hold(amounts=amounts, doubt=frozenset({resource})) if amounts else NO_HOLD


def one_of(choices: Collection[frozenset[int]], node_of_cpu: Mapping[int, int]) -> Hold:
    """One of these sets of CPUs is held."""
    if len(choices) == 1:
        return Hold(cpus=next(iter(choices)))
    most: Counter[Slot] = Counter()
    for cpus in choices:
        most |= amounts_of(Allocation(cpus=cpus), node_of_cpu)
    return Hold(amounts=most, doubt=frozenset({CPU}))


def amounts_of(allocation: Allocation, node_of_cpu: Mapping[int, int]) -> Counter[Slot]:
    """An allocation by node. A block of memory counts in full on each node that it spans."""
    amounts = Counter((CPU, node_of_cpu[cpu]) for cpu in allocation.cpus if cpu in node_of_cpu)
    amounts.update((device.resource, device.node) for device in allocation.devices if device.node is not None)
    for block in allocation.memory:
        amounts.update({(block.resource, node): block.size for node in block.nodes})
    return amounts


def totals_of(allocation: Allocation) -> Counter[str]:
    totals = count_devices(allocation.devices)
    totals[CPU] = len(allocation.cpus)
    for block in allocation.memory:
        totals[block.resource] += block.size
    return totals
