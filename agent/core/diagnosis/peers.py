"""Finds the node whose hardware differs from most others of its type."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import median_low

from agent.core.diagnosis.finding import FAULT, WARNING, Finding
from agent.core.diagnosis.view import NodeView, total_capacity
from agent.core.quantity import CPU, MEMORY, format_amount

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_NOT_A_TYPE = ("", "k3s", "rke2")  # these distributions put their own name there
_LEAST_PEERS = 3
_MEMORY_TOLERANCE = 0.02  # kernels keep a little more or less; one missing DIMM of 32 is 3%
_MISSING = "look for a device that fell off the bus (lspci, dmesg), then reboot or repair the node"
_OTHER = "compare its parts and BIOS settings (SMT, sub-NUMA clustering) with a peer's"


def compare_peers(
    views: Iterable[NodeView], labels: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, Finding]]:
    """`labels` are the Nodes'. Without an instance type, the peers are the nodes with the same GPU model."""
    groups: defaultdict[tuple[str, bool], list[NodeView]] = defaultdict(list)
    for view in views:
        stated = labels.get(view.name, {}).get(_INSTANCE_TYPE, "")
        if view.devices and stated not in _NOT_A_TYPE:
            groups[f"{stated} nodes", True].append(view)
        elif view.devices and view.devices.gpus:
            groups[f"nodes with GPU {view.devices.gpus[0].pci_id}", False].append(view)
    for (peers, is_type), members in groups.items():
        if len(members) >= _LEAST_PEERS:
            yield from _compare(members, peers, is_type)


def _compare(members: list[NodeView], peers: str, is_type: bool) -> Iterator[tuple[str, Finding]]:
    traits = {view.name: _traits(view) for view in members}
    for trait in traits[members[0].name]:
        values = {name: own[trait] for name, own in traits.items() if own[trait] is not None}
        if trait == MEMORY and values:
            middle = median_low(int(size or 0) for size in values.values())
            near = range(int(middle * (1 - _MEMORY_TOLERANCE)), int(middle * (1 + _MEMORY_TOLERANCE)) + 1)
            values = {
                name: format_amount(MEMORY, (middle if size in near else int(size or 0)) >> 30 << 30)
                for name, size in values.items()
            }
        for usual, count in Counter(values.values()).most_common(1):
            for name, value in values.items():
                if value != usual and count * 2 > len(values):
                    lost = trait in ("GPUs", "RDMA NICs") and int(value or 0) < int(usual or 0)
                    severity = FAULT if lost and is_type else WARNING
                    cause = f"{trait}: {value}, where most {peers} have {usual}"
                    yield name, Finding(severity, "odd-hardware", cause, _MISSING if lost else _OTHER)


def _traits(view: NodeView) -> dict[str, int | str | None]:
    """None is unknown, as for a resource that the agent is told to leave out."""
    assert view.devices
    return {
        "GPUs": len(view.devices.gpus),
        "GPU model": ", ".join(sorted({gpu.pci_id for gpu in view.devices.gpus})) or None,
        "RDMA NICs": sum(bool(nic.rdma) for nic in view.devices.nics),
        "NUMA zones": len(view.zones),
        "CPUs": total_capacity(view, CPU) or None,
        MEMORY: total_capacity(view, MEMORY) or None,
    }
