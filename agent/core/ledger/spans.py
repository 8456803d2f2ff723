"""Memory that spans NUMA nodes, followed as the kubelet's memory manager counts it.

The kubelet keeps one figure per node and no record of how a block is split. It takes from the lowest node
with room and gives back to the lowest with anything reserved, whoever reserved it. So the split turns on
history, and a release that robs a single-node block leaves as much reserved on a higher node, for no pod.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from agent.core.admission.hints import Nodes
from agent.core.allocation import MemoryBlock
from agent.core.zones import Amounts, Slot, take_ascending


@dataclass(frozen=True, slots=True)
class Spans:
    blocks: tuple[MemoryBlock, ...] = ()  # sorted
    reserved: Amounts = field(default_factory=dict)  # for those, and what earlier ones left behind
    # Single-node memory under them. An ended pod's stays until the next admission, which frees in any order.
    beside: Amounts = field(default_factory=dict)
    split_off: frozenset[int] = frozenset()  # nodes under them that have been given a single-node block

    def __bool__(self) -> bool:
        return bool(self.blocks or self.reserved)

    def follow(self, held: Iterable[MemoryBlock], sure: Amounts, most: Amounts, sizes: Amounts) -> "Spans":
        """Release the blocks that are no longer `held`, then take the new ones.

        `sure` and `most` bound the single-node memory that is held besides.
        """
        wide: Counter[MemoryBlock] = Counter()
        narrow: Counter[Slot] = Counter()
        for block in held:
            if len(block.nodes) > 1:
                wide[block] += 1
            elif block.nodes:
                narrow[block.resource, block.nodes[0]] += block.size
        if not (wide or self):
            return self
        kept = wide & Counter(self.blocks)
        reserved = self._release((Counter(self.blocks) - kept).elements())
        blocks = list(kept.elements())
        split_off = self.split_off.intersection(node for block in blocks for node in block.nodes)
        reserved = _make_way(reserved, blocks, Counter(sizes) - narrow)
        free = Counter(sizes) - narrow - Counter(sure) - reserved
        for block in sorted((wide - kept).elements()):
            # It waits for room, which a pod that has in fact ended may still take up here.
            if sum(free[slot] for slot in _slots(block)) >= block.size:
                reserved += take_ascending(free, block.resource, block.nodes, block.size)
                blocks.append(block)
        under = _slots(*blocks)
        beside = (narrow + Counter(most)) & (Counter(sizes) - reserved) | Counter(self.beside)
        return Spans(
            blocks=tuple(sorted(blocks)),
            reserved=reserved,
            beside={slot: size for slot, size in beside.items() if slot in under},
            split_off=split_off.union(node for _, node in under & narrow.keys()),
        )

    def _release(self, blocks: Iterable[MemoryBlock]) -> Counter[Slot]:
        reserved, beside = Counter(self.reserved), Counter(self.beside)
        for block in blocks:
            left = block.size
            for node in block.nodes:
                for stock in (reserved, beside):
                    left -= take_ascending(stock, block.resource, [node], left).total()
        return +reserved

    def without_ended(self) -> "Spans":
        """An admission has freed what ended pods held."""
        return replace(self, beside={})

    def place(self, held: Iterable[MemoryBlock]) -> tuple[MemoryBlock, ...]:
        """The blocks, with those that are followed cut into each node's share."""
        shares = (MemoryBlock(name, (node,), size) for (name, node), size in self.reserved.items())
        return tuple(sorted([*(Counter(held) - Counter(self.blocks)).elements(), *shares]))

    @property
    def stranded(self) -> Amounts:
        """What is reserved for no pod, once no block spans its node."""
        under = _slots(*self.blocks)
        return {slot: size for slot, size in self.reserved.items() if slot not in under}

    @property
    def robbed(self) -> Counter[str]:
        """By resource, what is reserved beyond the blocks. As much may have been freed under other pods."""
        excess: Counter[str] = Counter()
        for (name, _), size in self.reserved.items():
            excess[name] += size
        for block in self.blocks:
            excess[block.resource] -= block.size
        return +excess

    def without_leaks(self) -> "Spans":
        """If there are any, forget how the blocks are split."""
        return replace(self, blocks=(), reserved={}) if self.robbed else self

    def groups(self, held: Iterable[MemoryBlock]) -> dict[int, Nodes]:
        """The set that each node's memory spans, which is that of the last block pinned on it."""
        groups = {node: block.nodes for block in held for node in block.nodes}
        return groups | {node: (node,) for node in self.split_off}


NO_SPANS = Spans()


def _make_way(reserved: Counter[Slot], blocks: Iterable[MemoryBlock], room: Counter[Slot]) -> Counter[Slot]:
    """A single-node block that the kubelet found room for shows that the split was another."""
    excess, free = reserved - room, room - reserved
    for name, nodes, _ in blocks:
        moved = take_ascending(free, name, nodes, sum(excess[name, node] for node in nodes))
        reserved = reserved + moved - take_ascending(excess, name, nodes, moved.total())
    return reserved


def _slots(*blocks: MemoryBlock) -> set[Slot]:
    return {(block.resource, node) for block in blocks for node in block.nodes}
