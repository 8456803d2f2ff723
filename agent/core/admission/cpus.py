"""Which CPU ids the static CPU manager picks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from typing import NamedTuple

from agent.core.machine import Machine

# Policy options that leave the order of picking alone.
MODELLED_OPTIONS = frozenset({"full-pcpus-only", "strict-cpu-reservation"})


class Place(NamedTuple):
    node: int
    socket: int
    core: int


class CpuLayout:
    def __init__(self, places: dict[int, Place]) -> None:
        self.node_of = {cpu: place.node for cpu, place in places.items()}
        self.on_node = _groups((place.node, cpu) for cpu, place in places.items())
        sockets = {place.socket for place in places.values()}
        nodes_first = len(sockets) >= len(self.on_node)
        # Each CPU's groups from the largest to the smallest: node and socket in some order, then core.
        self._path = {
            cpu: (place if nodes_first else (place.socket, place.node, place.core))
            for cpu, place in places.items()
        }
        self._members = [
            _groups((path[level], cpu) for cpu, path in self._path.items()) for level in range(3)
        ]
        self.threads_per_core = len(places) // len(self._members[2]) if places else 1
        # Then picks on one node follow one order whatever their size, which bounds what they can hide.
        self.regular = len({place[:2] for place in places.values()}) == len(self.on_node) and all(
            len(cpus) == self.threads_per_core for cpus in self._members[2].values()
        )

    @classmethod
    def of(cls, machine: Machine) -> "CpuLayout":
        node_of = {cpu: node.id for node in machine.nodes for cpu in node.cpus}
        return cls(
            {
                cpu.id: Place(node_of[cpu.id], cpu.socket, cpu.core)
                for cpu in machine.cpus
                if cpu.id in node_of
            }
        )

    def within(self, cpus: Set[int], nodes: Iterable[int]) -> set[int]:
        return {cpu for node in nodes for cpu in self.on_node.get(node, frozenset()) & cpus}

    def pick(self, offered: Set[int], count: int) -> set[int]:
        """Whole nodes and sockets, then whole cores, then single threads; always from the fullest first."""
        free, picked = set(offered), set[int]()
        for level, members in enumerate(self._members):
            whole = {
                group for group, cpus in members.items() if len(cpus) <= count - len(picked) and cpus <= free
            }
            for group in dict.fromkeys(
                self._path[cpu][level] for cpu in (self._ordered(free) if whole else ())
            ):
                cpus = members[group]
                usable = group in whole and (level < 2 or len(cpus) == self.threads_per_core)
                if usable and len(cpus) <= count - len(picked):
                    picked |= cpus
                    free -= cpus
        if len(picked) < count:
            picked.update(self._ordered(free)[: count - len(picked)])
        return picked

    def _ordered(self, free: Set[int]) -> list[int]:
        paths = [(self._path[cpu], cpu) for cpu in free]
        top, middle, core = (Counter(path[level] for path, _ in paths) for level in range(3))
        ranked = sorted((top[a], a, middle[b], b, core[c], c, cpu) for (a, b, c), cpu in paths)
        return [entry[-1] for entry in ranked]


def _groups(pairs: Iterable[tuple[int, int]]) -> dict[int, frozenset[int]]:
    members = defaultdict(set)
    for group, cpu in pairs:
        members[group].add(cpu)
    return {group: frozenset(cpus) for group, cpus in members.items()}
