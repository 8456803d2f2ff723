"""One pod's admission, container by container."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agent.core.admission.hints import Hint, Nodes, Options, merge, sets_of
from agent.core.admission.managers import (
    CpuManager,
    DeviceManager,
    Draw,
    MemoryManager,
    NodeState,
    Unplaceable,
)
from agent.core.allocation import MemoryBlock
from agent.core.pods import Container, peak_wants
from agent.core.policy import Policy
from agent.core.quantity import CPU, is_device, is_memory
from agent.core.zones import Amounts, Slot


@dataclass(frozen=True, slots=True)
class Placement:
    container: Container
    nodes: Nodes | None  # what the topology manager chose; None: it had no preference
    cpus: frozenset[int]
    devices: Amounts
    memory: tuple[MemoryBlock, ...]
    compromise: Options  # under best-effort, if no narrowest set of nodes had room for it


class Refusal(NamedTuple):
    reason: str  # as in the pod's status
    container: str | None  # None: the pod as a whole
    wants: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Admission:
    placements: tuple[Placement, ...] = ()  # after a refusal, those made before it
    refusal: Refusal | None = None
    spare_cpus: frozenset[int] = frozenset()
    spare_devices: Amounts = field(default_factory=dict)
    spare_memory: tuple[MemoryBlock, ...] = ()
    # Resources whose devices the kubelet picks at random among these nodes. The figures show one outcome.
    arbitrary: Mapping[str, frozenset[int]] = field(default_factory=dict)


class _Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def admit(
    containers: Sequence[Container], state: NodeState, policy: Policy, draw: Draw | None = None
) -> Admission:
    """What the kubelet does with containers that want only resources which it aligns.

    Without `draw`, devices that it picks at random come from the lowest nodes and are named in `arbitrary`.
    Raises TooManyNodes where a wide request on a machine with very many nodes would take too long.
    """
    run = _Run(state, policy, draw)
    placements: list[Placement] = []
    try:
        shared = run.hint(None, _pod_wants(containers)) if policy.scope == "pod" else None
        for container in containers:
            placements.append(run.place(container, shared or run.hint(container.name, container.wants)))
    except _Refused as refused:
        return Admission(tuple(placements), refused.refusal)
    return Admission(
        placements=tuple(placements),
        spare_cpus=frozenset(run.cpus.spare),
        spare_devices=+run.devices.spare,
        spare_memory=run.memory.spare,
        arbitrary={name: frozenset(run.devices.drawn_from[name]) for name in run.devices.arbitrary},
    )


def _pod_wants(containers: Sequence[Container]) -> dict[str, int]:
    # The memory manager overlooks page sizes that no app container wants.
    in_apps = {name for container in containers if container.role == "app" for name in container.wants}
    return {name: n for name, n in peak_wants(containers).items() if name in in_apps or not is_memory(name)}


def _memory_wants(wants: Mapping[str, int]) -> dict[str, int]:
    return {name: size for name, size in wants.items() if is_memory(name)}


class _Run:
    def __init__(self, state: NodeState, policy: Policy, draw: Draw | None) -> None:
        self._state = state
        self._policy = policy
        self.cpus = CpuManager(state.layout, state.free_cpus)
        self.devices = DeviceManager(state, draw)
        self.memory = MemoryManager(state)

    def hint(self, container: str | None, wants: Mapping[str, int]) -> Hint:
        demands = [self.devices.demand(name, count) for name, count in wants.items() if is_device(name)]
        if CPU in wants:
            demands.append(self.cpus.demand(wants[CPU]))
        if memory := _memory_wants(wants):
            # Memory that fits nowhere states no preference, and fails only when it is allocated.
            demand = self.memory.demand(memory)
            if any(map(demand.fits, sets_of(self._state.nodes))):
                demands.append(demand)
        hint = merge(demands, self._state.nodes, self._policy, self._state.distances)
        if hint is None:
            raise _Refused(Refusal("TopologyAffinityError", container, wants))
        return hint

    def place(self, container: Container, hint: Hint) -> Placement:
        wants, spare = container.wants, container.role == "init"
        count, memory = wants.get(CPU, 0), _memory_wants(wants)
        if "full-pcpus-only" in self._policy.cpu_options and count % self._state.layout.threads_per_core:
            raise _Refused(Refusal("SMTAlignmentError", container.name, {CPU: count}))
        try:
            devices: Counter[Slot] = Counter()
            for name in filter(is_device, wants):
                devices += self.devices.allocate(name, wants[name], hint, keep_spare=spare)
            cpus = self.cpus.allocate(count, hint, keep_spare=spare) if count else frozenset()
            nodes = self.memory.allocate(memory, hint, keep_spare=spare) if memory else ()
        except Unplaceable as short:
            lacking = {name: wants[name] for name in short.args}
            raise _Refused(Refusal("UnexpectedAdmissionError", container.name, lacking)) from None
        blocks = tuple(sorted(MemoryBlock(name, nodes, size) for name, size in memory.items()))
        return Placement(container, hint.nodes, cpus, devices, blocks, hint.compromise)
