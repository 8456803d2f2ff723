"""Runs the model over ranges of states. Where cases are few it takes each, so that List can refute some."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

from agent.core.admission.chance import outcomes
from agent.core.admission.managers import NodeState
from agent.core.admission.model import Admission, admit
from agent.core.ledger.node import Node
from agent.core.ledger.undecided import chance_steers
from agent.core.pods import Container
from agent.core.quantity import CPU, is_device, is_memory

Range = Sequence[NodeState]  # one state, or the fullest and the emptiest


class Case(NamedTuple):
    ends: Range
    runs: Sequence[Admission]  # one from each end


_MOST_CASES = 128  # up to 4 nodes. Each further one doubles the sets that a run tries, and halves this


def run_ranges(
    containers: Sequence[Container], ranges: Sequence[Range], node: Node, *, case_by_case: bool
) -> list[Case]:
    most = _MOST_CASES >> max(0, len(node.ids) - 4) if case_by_case else 0
    wanted = {name for container in containers for name in container.wants}
    splits = [_by_free_devices(ends, wanted, most // len(ranges)) for ends in ranges]
    most //= max(1, sum(map(len, splits)))
    return [
        Case(ends, runs)
        for whole, split in zip(ranges, splits, strict=True)
        for ends in split or [whole]
        for runs in _by_chance(containers, ends, node, most if split else 0)
    ]


def _by_free_devices(ends: Range, wanted: Set[str], most: int) -> list[Range]:
    """One range for each number of devices that may have been free, or none if those are too many."""
    fullest, emptiest = ends[0], ends[-1]
    choices = {
        slot: range(min(free, emptiest.free[slot]), max(free, emptiest.free[slot]) + 1)
        for slot, free in fullest.free.items()
        if slot[0] in wanted and is_device(slot[0])
    }
    if prod(map(len, choices.values())) > most:
        return []
    if _cpus_and_memory(fullest, wanted) == _cpus_and_memory(emptiest, wanted):
        ends = [fullest]
    return [
        [replace(end, free={**end.free, **dict(zip(choices, counts, strict=True))}) for end in ends]
        for counts in product(*choices.values())
    ]


def _cpus_and_memory(state: NodeState, wanted: Set[str]) -> object:
    memory = {slot: free for slot, free in state.free.items() if slot[0] in wanted and is_memory(slot[0])}
    return CPU in wanted and state.free_cpus, memory and (memory, state.memory_groups)


def _by_chance(
    containers: Sequence[Container], ends: Range, node: Node, most: int
) -> Iterable[Sequence[Admission]]:
    """The ends have the same devices free, so their outcomes pair up."""
    runs = [admit(containers, state, node.policy) for state in ends]
    if chance_steers(node.policy) and any(run.arbitrary for run in runs):
        ways = [outcomes(containers, state, node.policy, most) for state in ends]
        if len(ways[0]) == len(ways[-1]) > 0:
            return zip(*ways, strict=True)
    return [runs]
