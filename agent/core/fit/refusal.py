"""Why the admission model refused a pod, and how much less would have passed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from agent.core.admission.hints import Nodes, narrowest_width, sets_of
from agent.core.admission.managers import NodeState
from agent.core.admission.model import Admission, Placement, Refusal, admit
from agent.core.fit.site import Shape
from agent.core.fit.verdict import Shortage, Verdict, Wants
from agent.core.pods import Container, peak_wants
from agent.core.quantity import CPU, is_memory
from agent.core.zones import Slot, take_ascending

_MOST_SETS_SHOWN = 8
_MOST_TRIES = 32


def taken_by(placement: Placement, state: NodeState) -> Counter[Slot]:
    """The CPUs and devices of a container."""
    return Counter({**_cpus_by_zone(placement.cpus, state), **placement.devices})


def _cpus_by_zone(cpus: frozenset[int], state: NodeState) -> dict[Slot, int]:
    return {(CPU, zone): n for zone, ids in state.layout.on_node.items() if (n := len(ids & cpus))}


class Inquest:
    def __init__(
        self, containers: Sequence[Container], state: NodeState, shape: Shape, admission: Admission
    ) -> None:
        assert admission.refusal
        self._refusal: Refusal = admission.refusal
        self._state, self._shape = state, shape
        # In pod scope the containers stand or fall together.
        self._whole = self._refusal.container is None or (shape.policy.scope == "pod" and not self._is_smt)
        self._before = () if self._whole else admission.placements
        peak = Container("", "app", peak_wants(containers))
        self._refused = peak if self._whole else containers[len(self._before)]
        self._wants = dict(sorted(self._refused.wants.items()))
        self._free = self._left()
        self._cuts: dict[Nodes, dict[str, int]] = {}
        self._widths = {name: self._width(name) for name in self._wants}

    @property
    def _is_smt(self) -> bool:
        return self._refusal.reason == "SMTAlignmentError"

    def verdict(self) -> Verdict:
        shortages = {zones: list(self._shortages(zones)) for zones in self._candidates()}
        with_room = [zones for zones, short in shortages.items() if not short]
        shown = sorted(sorted(shortages, key=self._share, reverse=True)[:_MOST_SETS_SHOWN])
        policy = self._shape.policy
        return Verdict(
            fits=False,
            policy=policy.topology,
            scope=policy.scope if policy.topology else None,
            reason=self._refusal.reason,
            container=None if self._whole else self._refused.name,
            shortages=tuple(each for zones in shown for each in shortages[zones]),
            largest=self._largest(),
            remarks=tuple(self._remarks(with_room)),
        )

    def _left(self) -> Counter[Slot]:
        """What the refused container could use. It may reuse what ordinary init containers took."""
        free = Counter({**self._state.free, **_cpus_by_zone(self._state.free_cpus, self._state)})
        for placement in self._before:
            if placement.container.role != "init":
                free.subtract(taken_by(placement, self._state))
                for block in placement.memory:
                    take_ascending(free, block.resource, block.nodes, block.size)
        return free

    def _width(self, name: str) -> int:
        if name == CPU:
            sizes = {zone: len(cpus) for zone, cpus in self._state.layout.on_node.items()}
            return narrowest_width(self._state.nodes, [(sizes, self._wants[CPU])])
        together = list(filter(is_memory, self._wants)) if is_memory(name) else [name]
        return narrowest_width(self._state.nodes, [(self._state.sizes(n), self._wants[n]) for n in together])

    def _candidates(self) -> Iterable[Nodes]:
        """The sets of zones that the policy could have accepted."""
        if self._shape.policy.topology == "single-numa-node":
            return sets_of(self._state.nodes, 1)
        if self._shape.policy.topology == "restricted":
            return sets_of(self._state.nodes, min(self._widths.values()))
        return [self._state.nodes]

    def _free_on(self, name: str, zones: Nodes) -> int:
        return sum(self._free[name, zone] for zone in zones)

    def _shortages(self, zones: Nodes) -> Iterator[Shortage]:
        for name, wanted in self._wants.items():
            if (free := self._free_on(name, zones)) < wanted:
                yield Shortage(tuple(self._shape.zones[zone] for zone in zones), name, wanted, free)

    def _cut_to(self, zones: Nodes) -> dict[str, int]:
        if cut := self._cuts.get(zones):
            return cut
        cut = self._cuts[zones] = {
            name: min(n, self._free_on(name, zones)) for name, n in self._wants.items()
        }
        if CPU in cut and "full-pcpus-only" in self._shape.policy.cpu_options:
            cut[CPU] -= cut[CPU] % self._shape.threads
        return cut

    def _share(self, zones: Nodes) -> tuple[float, float]:
        shares = [amount / self._wants[name] for name, amount in self._cut_to(zones).items()]
        return min(shares), sum(shares)

    def _largest(self) -> Wants:
        """The cut that keeps most of the scarcest resource, among those that the model admits."""
        nodes, policy = self._state.nodes, self._shape.policy
        widest = 1 if policy.topology == "single-numa-node" else max(self._widths.values())
        options = {*takewhile(lambda zones: len(zones) <= widest, sets_of(nodes)), *self._candidates()}
        earlier = [placement.container for placement in self._before]
        for zones in sorted(sorted(options), key=self._share, reverse=True)[:_MOST_TRIES]:
            cut = self._cut_to(zones)
            if not all(cut.values()):
                break
            if cut != self._wants and (self._counts_decide(zones) or self._admits(earlier, cut)):
                return tuple(cut.items())
        return ()

    def _counts_decide(self, zones: Nodes) -> bool:
        """Then what is free there fits, and a second admission can be spared."""
        untied = all(p.nodes in (zones, None) for p in self._before if p.container.role == "init")
        return untied and self._shape.policy.topology == "single-numa-node"

    def _admits(self, earlier: list[Container], wants: Mapping[str, int]) -> bool:
        containers = [*earlier, replace(self._refused, wants=wants)]
        return not admit(containers, self._state, self._shape.policy).refusal

    def _remarks(self, with_room: list[Nodes]) -> Iterator[str]:
        topology = self._shape.policy.topology
        if self._is_smt:
            yield f"full-pcpus-only takes CPUs in multiples of {self._shape.threads}"
            return
        if topology == "single-numa-node" and (wide := [n for n, w in self._widths.items() if w > 1]):
            yield f"no single zone has that much {' or '.join(wide)}, even when empty"
        if topology == "restricted" and len(set(self._widths.values())) > 1:
            needs = ", ".join(f"{name} needs {width}" for name, width in self._widths.items())
            yield f"restricted admits only resources that need equally many zones: {needs}"
        if earlier := [p for p in self._before if p.container.role != "init" and p.container.wants]:
            yield "counts are after " + ", ".join(placement.container.name for placement in earlier)
        for zones in with_room[:_MOST_SETS_SHOWN]:
            yield f"{self._named(zones)} has room, but {self._obstacle(zones)}"

    def _obstacle(self, zones: Nodes) -> str:
        groups = dict(self._state.memory_groups)
        groups |= {zone: b.nodes for p in self._before for b in p.memory for zone in b.nodes}
        clashes = [groups[zone] for zone in zones if groups.get(zone, zones) != zones]
        if clashes and any(map(is_memory, self._wants)):
            return (
                f"memory is pinned to {self._named(clashes[0])}, "
                "and all memory pinned on a zone must span the same zones"
            )
        for placement in reversed(self._before):
            held = sorted(taken_by(placement, self._state)) if placement.container.role == "init" else ()
            for name, zone in held:
                if name in self._wants and zone not in zones:
                    holder = placement.container.name
                    return f"init container {holder} ties the pod's {name} to {self._named((zone,))}"
        return "the kubelet's managers cannot agree on it"

    def _named(self, zones: Nodes) -> str:
        return "+".join(self._shape.zones[zone] for zone in zones)
