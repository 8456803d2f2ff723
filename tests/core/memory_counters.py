"""The figures that the kubelet's memory manager keeps. They share no code with the ledger's."""

import random
from collections import Counter


class MemoryCounters:
    def __init__(self, sizes):
        self._sizes, self._rng = dict(sizes), random.Random(0)
        self._reserved = Counter()
        self._blocks = []
        self._ended = []  # freed at the next admission, in any order
        self.groups = {}

    def admit(self, run):
        for placement in run.placements:
            for block in placement.memory:
                self.groups |= dict.fromkeys(block.nodes, block.nodes)
        listed = [block for each in run.placements if each.container.role != "init" for block in each.memory]
        for block in sorted([*listed, *run.spare_memory], key=lambda block: -len(block.nodes)):
            left = block.size
            for slot in ((block.resource, node) for node in block.nodes):
                share = min(left, self._sizes[slot] - self._reserved[slot])
                self._reserved[slot] += share
                left -= share
            self._blocks.append(block)

    def end(self, blocks):
        for block in blocks:
            self._ended.insert(self._rng.randint(0, len(self._ended)), block)

    def drop_ended(self):
        self.release(self._ended)
        self._ended = []

    def release(self, blocks):
        self._reserved = self._less(blocks)
        for block in blocks:
            self._blocks.remove(block)
        used = {node for block in self._blocks for node in block.nodes}
        self.groups = {node: group for node, group in self.groups.items() if node in used}

    def free(self):
        reserved = self._less(self._ended)
        return {slot: size - reserved[slot] for slot, size in self._sizes.items()}

    def _less(self, blocks):
        reserved = self._reserved.copy()
        for block in blocks:
            left = block.size
            for slot in ((block.resource, node) for node in block.nodes):
                share = min(left, reserved[slot])
                reserved[slot] -= share
                left -= share
        return reserved
