"""A host's NUMA nodes and CPUs, as the kernel describes them."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class NumaNode:
    id: int
    cpus: frozenset[int]  # online ones; faulty firmware can name one CPU in several nodes
    memory_bytes: int  # MemTotal, which includes huge pages
    hugepages: Mapping[int, int]  # page size in bytes -> count
    distances: Mapping[int, int]  # node id -> distance; empty if the kernel's row is unusable

    def distance_to(self, node_id: int) -> int:
        """The kernel's figure, or the one it assumes when firmware gives none."""
        return self.distances.get(node_id, 10 if node_id == self.id else 20)


@dataclass(frozen=True, slots=True)
class Cpu:
    id: int
    core: int  # the lowest CPU id among the core's threads, which is how the kubelet names cores
    socket: int


@dataclass(frozen=True, slots=True)
class Machine:
    nodes: tuple[NumaNode, ...]  # every online node, by ascending id
    cpus: tuple[Cpu, ...]  # every online CPU, by ascending id
    device_nodes: frozenset[int] = frozenset()  # ids of the nodes that have a GPU or a NIC
    core_types: tuple[tuple[str, str], ...] = ()  # hybrid CPUs: ("cpu_atom", "12-19"), sorted

    @property
    def zone_nodes(self) -> tuple[NumaNode, ...]:
        """The nodes that become zones. Position `k` is published as `node-k`."""
        return tuple(node for node in self.nodes if node.cpus or node.id in self.device_nodes)

    @property
    def threads_per_core(self) -> int:
        """Rounded down on hybrid CPUs, as the kubelet does."""
        return len(self.cpus) // len({(cpu.socket, cpu.core) for cpu in self.cpus}) if self.cpus else 1
