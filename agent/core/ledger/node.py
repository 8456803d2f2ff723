"""The node as the ledger needs it, and its state for the admission model."""

from dataclasses import dataclass, replace
from functools import cached_property

from agent.core.admission.cpus import MODELLED_OPTIONS, CpuLayout
from agent.core.admission.hints import Nodes
from agent.core.admission.managers import NodeState
from agent.core.allocation import NOTHING, Allocation, combine
from agent.core.ledger.hold import NO_HOLD, Hold, add_holds
from agent.core.ledger.spans import NO_SPANS, Spans
from agent.core.policy import Policy
from agent.core.quantity import CPU, is_memory
from agent.core.zones import Amounts, Counts, Slot, Supply, count_resources


@dataclass(frozen=True)
class Node:
    supply: Supply
    policy: Policy

    @cached_property
    def layout(self) -> CpuLayout:
        return CpuLayout.of(self.supply.machine)

    @cached_property
    def ids(self) -> Nodes:
        """The NUMA nodes that can give a pod anything."""
        with_memory = {node for (_, node), size in self.supply.memory.items() if size}
        machine = self.supply.machine
        return tuple(
            node.id for node in machine.nodes if node.id in with_memory or node in machine.zone_nodes
        )

    @property
    def cpus_are_modelled(self) -> bool:
        """Whether the model knows how each of the CPU manager's options picks ids."""
        return self.policy.cpu_options <= MODELLED_OPTIONS

    def sizes(self, resource: str) -> list[int]:
        return [counts.capacity for (name, _), counts in self._empty.items() if name == resource]

    @cached_property
    def _empty(self) -> dict[Slot, Counts]:
        return count_resources(self.supply, NOTHING, {})

    def follow(self, spans: Spans, listed: Allocation, hidden: Hold) -> Spans:
        sure = hidden.without(hidden.doubt).amounts
        # Only best-effort pins memory on one node of a group.
        most = hidden.amounts if self.policy.topology == "best-effort" else sure
        return spans.follow((*listed.memory, *hidden.memory), sure, most, self.supply.memory)

    def counts(self, listed: Allocation, hidden: Hold, spans: Spans) -> dict[Slot, Counts]:
        held = combine((listed, hidden.allocation))
        return self._count(held, hidden.amounts, self.follow(spans, listed, hidden))

    def _count(self, held: Allocation, charged: Amounts, followed: Spans) -> dict[Slot, Counts]:
        if followed:
            held = replace(held, memory=followed.place(held.memory))
        return count_resources(self.supply, held, charged)

    def state(
        self, listed: Allocation, hidden: Hold, leaked: Hold = NO_HOLD, spans: Spans = NO_SPANS
    ) -> NodeState:
        """`leaked` memory belongs to no container, so it ties its node to no group."""
        held, charged = combine((listed, hidden.allocation)), add_holds((hidden, leaked))
        spans = self.follow(spans, listed, charged)
        counts = self._count(combine((listed, charged.allocation)), charged.amounts, spans)
        free_cpus: set[int] = set()
        for node, cpus in self.layout.on_node.items():
            # CPUs charged without ids come off the top, where they disturb the model's picks least.
            unheld = sorted((cpus & self.supply.allocatable.cpus) - held.cpus)
            free_cpus.update(unheld[: counts[CPU, node].available])
        # Memory that is only bounded may span any set of nodes, which then takes no other.
        may_span = hidden.doubt if self.policy.topology != "single-numa-node" else ()
        groups: dict[int, Nodes] = {
            node: () if name in may_span else (node,) for name, node in hidden.amounts if is_memory(name)
        }
        return NodeState(
            nodes=self.ids,
            layout=self.layout,
            free_cpus=frozenset(free_cpus),
            size={slot: c.allocatable if is_memory(slot[0]) else c.capacity for slot, c in counts.items()},
            free={slot: c.available for slot, c in counts.items()},
            distances={a.id: {b: a.distance_to(b) for b in self.ids} for a in self.supply.machine.nodes},
            memory_groups=groups | spans.groups(held.memory),
        )
