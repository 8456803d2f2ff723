"""Redo a pod's admission with the model, and believe it as far as List bears it out."""

from collections import Counter
from collections.abc import Sequence, Set
from itertools import dropwhile, pairwise

from agent.core.admission.hints import TooManyNodes
from agent.core.admission.model import Admission, Placement
from agent.core.allocation import NOTHING, Allocation, ListedPod
from agent.core.ledger.bounds import (
    bound_hidden,
    init_resources,
    last_init,
    leftover,
    most_cpus_on_one_node,
    nodes_tied_to,
    shown_on,
)
from agent.core.ledger.hold import NO_HOLD, Hold, add_holds, amounts_of, at_most, one_of
from agent.core.ledger.node import Node
from agent.core.ledger.runs import Range, run_ranges
from agent.core.ledger.undecided import chance_steers, undecided
from agent.core.pods import Container
from agent.core.quantity import CPU, is_device, is_memory
from agent.core.zones import Slot


class Replay:
    """One pod's admission from each state that the node may have been in."""

    def __init__(
        self,
        containers: Sequence[Container],
        node: Node,
        ranges: Sequence[Range],
        blurred: Set[int],
        *,
        case_by_case: bool,
    ) -> None:
        """`blurred` has the nodes on which other pods hide CPUs whose ids are not known."""
        self._containers = containers
        self._node = node
        self._blurred = blurred
        try:
            self._cases = run_ranges(containers, ranges, node, case_by_case=case_by_case)
        except TooManyNodes:
            self._cases = []
        self._runs = [run for case in self._cases for run in case.runs]
        self._undecided = {
            name for _, runs in self._cases for name in undecided(containers, runs, node.policy)
        }
        self._home = _home_of_cpus(self._runs, node)
        clear = not blurred or (self._home is not None and self._home not in blurred)
        self._cpus_known = clear and node.cpus_are_modelled

    def prediction(self) -> Hold | None:
        """All that the pod is about to hold, if every state gives the same."""
        holds = [_everything(run) for run in self._runs]
        sure = self._cpus_known and all(not (run.refusal or run.arbitrary) for run in self._runs)
        return holds[0] if sure and holds and all(other == holds[0] for other in holds) else None

    def confirm(self, listed: ListedPod) -> bool:
        """Drop the states that would have given something other than List shows. True if any is left."""
        held = any(self._agrees(run, listed) for run in self._runs)
        # Where ids are in doubt, a state between a range's ends can spread CPUs as neither does.
        aside = set() if self._cpus_known else {CPU}
        self._runs = [run for run in self._runs if held and self._agrees(run, listed, aside)]
        return held

    def hidden(self, listed: ListedPod, *, beyond_doubt: bool) -> Hold:
        """What init containers left. Unless `beyond_doubt`, only resources that List shows are believed."""
        bound = bound_hidden(self._containers, listed, self._node)
        found = {}
        for resource in init_resources(self._containers) if self._runs else ():
            if self._believed(resource, listed, beyond_doubt=beyond_doubt):
                hold = self._spare(resource, listed)
                if hold is not None:
                    found[resource] = hold
        return add_holds([bound.without(set(found)), *found.values()])

    def cpu_choices(self, listed: ListedPod, *, beyond_doubt: bool) -> Set[frozenset[int]]:
        """The sets of CPUs that `hidden` has in doubt."""
        choices = {run.spare_cpus for run in self._runs}
        known = (
            len(choices) > 1 and self._cpus_known and self._believed(CPU, listed, beyond_doubt=beyond_doubt)
        )
        return choices if known else frozenset()

    def allows_held(self, cpus: Set[int], listed: ListedPod) -> bool:
        """Whether another pod can have held these CPUs, given where this one went."""
        by_chance = chance_steers(self._node.policy) and any(case.runs[0].arbitrary for case in self._cases)
        if by_chance or self._undecided or self._blurred or not self._cpus_known:
            return True
        return any(
            cpus.isdisjoint(ends[-1].free_cpus) and any(self._agrees(run, listed) for run in runs)
            for ends, runs in self._cases
        )

    def _believed(self, resource: str, listed: ListedPod, *, beyond_doubt: bool) -> bool:
        containers, node = self._containers, self._node
        if resource in self._undecided and not shown_on(containers, resource, listed, node):
            return False
        tied = nodes_tied_to(containers, last_init(containers, resource), listed, node)
        # Every container of a pinned pod has memory, so List always shows some.
        return beyond_doubt or is_memory(resource) or bool(tied)

    def _agrees(self, run: Admission, listed: ListedPod, aside: Set[str] = frozenset()) -> bool:
        return not run.refusal and all(
            self._same(placement, listed.containers.get(placement.container.name, NOTHING), run, aside)
            for placement in run.placements
            if placement.container.role != "init"
        )

    def _same(self, placement: Placement, shown: Allocation, run: Admission, aside: Set[str]) -> bool:
        node_of = self._node.layout.node_of
        wanted = {name for name in placement.container.wants if not is_memory(name)} - run.arbitrary.keys()
        if placement.compromise or len(placement.nodes or ()) != 1:
            wanted -= aside
        expected = amounts_of(Allocation(cpus=placement.cpus), node_of) + Counter(placement.devices)
        return (
            (placement.cpus == shown.cpus or not self._cpus_known)
            and placement.memory == tuple(block for block in shown.memory if block.size)
            and _only(expected, wanted) == _only(amounts_of(shown, node_of), wanted)
        )

    def _spare(self, resource: str, listed: ListedPod) -> Hold | None:
        if is_device(resource):
            return self._spare_devices(resource, listed)
        if resource == CPU:
            if self._cpus_known:
                return one_of({run.spare_cpus for run in self._runs}, self._node.layout.node_of)
            if self._home is None or not self._node.cpus_are_modelled:
                return None
            return at_most(CPU, most_cpus_on_one_node(self._containers, self._node), [self._home])
        blocks = {tuple(b for b in run.spare_memory if b.resource == resource) for run in self._runs}
        return Hold(memory=blocks.pop()) if len(blocks) == 1 else None

    def _spare_devices(self, resource: str, listed: ListedPod) -> Hold:
        """Their ids are picked at random, so only counts can be known."""
        count = leftover(self._containers, resource)
        shown = amounts_of(listed.total, {})
        most: Counter[Slot] = Counter()
        for run in self._runs:
            if resource in run.arbitrary:
                for slot in ((resource, node) for node in run.arbitrary[resource]):
                    free = max(state.free[slot] for ends, _ in self._cases for state in ends)
                    most |= Counter({slot: min(count, free - shown[slot])})
            else:
                most |= Counter(_only(Counter(run.spare_devices), {resource}))
        doubt = frozenset({resource} if most.total() > count else ())
        return Hold(amounts=most, doubt=doubt) if most else NO_HOLD


def _home_of_cpus(runs: Sequence[Admission], node: Node) -> int | None:
    """The one node that gives all of the pod's CPUs, whichever ids were free.

    The states include the fullest and the emptiest possible, so what they agree on holds between them too.
    """
    homes: set[int] = set()
    for run in runs:
        pinned = [placement for placement in run.placements if placement.cpus]
        from_first_init = dropwhile("sidecar".__eq__, (placement.container.role for placement in pinned))
        # Whether a sidecar uses up the CPUs that tie the next init container to its node turns on ids.
        if run.refusal or ("sidecar", "init") in pairwise(from_first_init):
            return None
        for placement in pinned:
            homes.update(placement.nodes or node.ids, (node.layout.node_of[cpu] for cpu in placement.cpus))
    return homes.pop() if len(homes) == 1 else None


def _only(amounts: Counter[Slot], resources: set[str]) -> dict[Slot, int]:
    return {slot: amount for slot, amount in amounts.items() if slot[0] in resources}


def _everything(run: Admission) -> Hold:
    listed = (Hold(p.cpus, p.memory, p.devices) for p in run.placements if p.container.role != "init")
    return add_holds([*listed, Hold(run.spare_cpus, run.spare_memory, run.spare_devices)])
