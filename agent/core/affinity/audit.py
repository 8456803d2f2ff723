"""The alignment audit: where a running pod's GPUs, NICs, CPUs and memory are, whoever scheduled it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from agent.core.affinity.devices import Device, Devices, Gpu, Nic
from agent.core.affinity.ids import DeviceIndex
from agent.core.affinity.paths import PATH_ORDER, SYS, path_between
from agent.core.allocation import Allocation, PodKey
from agent.core.machine import NumaNode

ALIGNED, SPANNING, UNPINNED, MISALIGNED, UNKNOWN = "aligned", "spanning", "unpinned", "misaligned", "unknown"
VERDICTS = (ALIGNED, SPANNING, UNPINNED, MISALIGNED, UNKNOWN)
PARTS = ("gpu", "nic", "cpu", "memory")

_GPU_RESOURCE = re.compile(r"(nvidia|amd)\.com/(gpu|mig-).*|gpu\.intel\.com/(i915|xe)")
_NIC_RESOURCE = re.compile(r"rdma|sriov|roce|mlnx|hostdev|/efa$")
_NVIDIA_DRA = "gpu.nvidia.com"
_DRA_GPU = re.compile(r"gpu-([0-9]+)(-mig-.*)?")  # the number is the GPU's minor


def is_gpu_resource(name: str) -> bool:
    return bool(_GPU_RESOURCE.fullmatch(name))


@dataclass(frozen=True, slots=True)
class PodAudit:
    pod: str
    verdict: str
    gpus: tuple[str, ...]  # PCI addresses, or the kubelet's ids where those cannot be resolved
    nics: tuple[str, ...]
    numa_nodes: Mapping[str, Sequence[int]]  # by part; empty where it is unpinned, unknown or not held
    astray: tuple[str, ...]  # the parts that make it misaligned
    nic_path: str | None  # the worst, over its GPUs, of the way to the nearest NIC that the pod can use


@dataclass(frozen=True, slots=True)
class _Held:
    name: str
    node: int | None
    device: Device | None


def audit_pods(
    pods: Iterable[tuple[PodKey, Allocation]],
    allocatable: Allocation,
    nodes: Sequence[NumaNode],
    host: Devices,
) -> list[PodAudit]:
    """Of each pod that holds a GPU."""
    auditor = _Auditor(allocatable, nodes, host)
    audits = (auditor.audit(key, held) for key, held in pods if held.devices or held.claims)
    return sorted(filter(None, audits), key=lambda audit: audit.pod)


class _Auditor:
    def __init__(self, allocatable: Allocation, nodes: Sequence[NumaNode], host: Devices) -> None:
        self._host, self._index = host, DeviceIndex(host)
        self._cpus = {node.id: node.cpus for node in nodes if node.cpus}
        gpus, nics = self._devices(allocatable)
        # How much one NUMA node can give.
        self._sizes = {
            "gpu": _per_node(gpus) | _per_node(_Held(gpu.pci, gpu.numa_node, gpu) for gpu in host.gpus),
            "nic": _per_node(nics) or _per_node(_Held(nic.pci, nic.numa_node, nic) for nic in host.nics),
            "cpu": Counter({node: len(cpus & allocatable.cpus) for node, cpus in self._cpus.items()}),
        }
        self._memory: defaultdict[str, list[int]] = defaultdict(list)
        for block in allocatable.memory:
            self._memory[block.resource].append(block.size)

    def audit(self, key: PodKey, held: Allocation) -> PodAudit | None:
        gpus, nics = self._devices(held)
        if not gpus:
            return None
        on = {
            "gpu": set(_per_node(gpus)),
            "nic": set(_per_node(nics)),
            "cpu": {node for node, cpus in self._cpus.items() if cpus & held.cpus},
            "memory": {node for block in held.memory for node in block.nodes},
        }
        used = set().union(*on.values())
        astray: tuple[str, ...] = ()
        if len(self._cpus.keys() | used) == 1:
            verdict = ALIGNED
        elif any(gpu.node is None for gpu in gpus):
            verdict = UNKNOWN
        elif len(used) > (needed := self._zones_needed(held, len(gpus), len(nics))):
            verdict = MISALIGNED
            astray = ("gpu",) * (len(on["gpu"]) > needed)
            astray += tuple(part for part in PARTS if on[part] - on["gpu"])
        elif not (held.cpus and held.memory) and not used >= self._cpus.keys():
            verdict = UNPINNED
        elif any(nic.node is None for nic in nics):
            verdict = UNKNOWN
        else:
            verdict = ALIGNED if len(used) == 1 else SPANNING
        paths = [self._nic_path(gpu, nics) for gpu in gpus]
        return PodAudit(
            pod=str(key),
            verdict=verdict,
            gpus=tuple(gpu.name for gpu in gpus),
            nics=tuple(nic.name for nic in nics),
            numa_nodes={part: sorted(on[part]) for part in PARTS},
            astray=astray,
            nic_path=max(paths, key=PATH_ORDER.index),
        )

    def _devices(self, held: Allocation) -> tuple[list[_Held], list[_Held]]:
        """Whole GPUs and physical NICs. Where sysfs knows the NUMA node, it wins over the device plugin."""
        gpus: dict[str, _Held] = {}
        nics: dict[str, _Held] = {}

        def add(into: dict[str, _Held], name: str, node: int | None, device: Device | None) -> None:
            if device:
                name, node = device.pci, node if device.numa_node is None else device.numa_node
            into.setdefault(name, _Held(name, node, device))

        for resource, id_, node in sorted(held.devices, key=str):
            device = self._index.resolve(id_)
            if isinstance(device, Gpu) or is_gpu_resource(resource):
                add(gpus, id_, node, device)
            elif isinstance(device, Nic) or (node is not None and _NIC_RESOURCE.search(resource)):
                add(nics, id_, node, device)
        for driver, _, name in held.claims:
            minor = _DRA_GPU.fullmatch(name) if driver == _NVIDIA_DRA else None
            device = self._index.resolve(f"nvidia{minor[1]}" if minor else name)
            if minor or device:
                add(nics if isinstance(device, Nic) else gpus, name, None, device)
        return [gpus[name] for name in sorted(gpus)], [nics[name] for name in sorted(nics)]

    def _zones_needed(self, held: Allocation, gpus: int, nics: int) -> int:
        """On an empty node."""
        memory: Counter[str] = Counter()
        for block in held.memory:
            memory[block.resource] += block.size
        counts = {"gpu": gpus, "nic": nics, "cpu": len(held.cpus)}
        return max(
            *(_fewest(self._sizes[part].values(), count) for part, count in counts.items()),
            *(_fewest(self._memory[resource], size) for resource, size in memory.items()),
        )

    def _nic_path(self, gpu: _Held, nics: list[_Held]) -> str | None:
        """An unresolved id is one of its NUMA node's GPUs, which may all have the same answer."""
        if nics and gpu.node is not None and all(nic.node not in (None, gpu.node) for nic in nics):
            return SYS
        suspects = [each for each in self._host.gpus if each is gpu.device] or [
            each for each in self._host.gpus if gpu.node in (None, each.numa_node)
        ]
        if not nics:
            paths = {each.nic_path for each in suspects}
        elif known := [nic.device for nic in nics if nic.device]:
            paths = {
                min((path_between(each, nic) for nic in known), key=PATH_ORDER.index) for each in suspects
            }
        else:
            return None
        return paths.pop() if len(paths) == 1 else None


def _per_node(devices: Iterable[_Held]) -> Counter[int]:
    return Counter(device.node for device in devices if device.node is not None)


def _fewest(sizes: Iterable[int], amount: int) -> int:
    """How many of the sizes it takes to hold the amount."""
    totals = list(accumulate(sorted(sizes, reverse=True)))
    return next((count for count, total in enumerate(totals, 1) if total >= amount), len(totals) or 1)
