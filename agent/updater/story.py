"""What the log says was found at start."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping

from agent.core.affinity.devices import Devices
from agent.core.affinity.nccl import Placement
from agent.core.affinity.overview import gaps
from agent.core.cpulist import format_cpulist
from agent.core.machine import Machine
from agent.core.policy import Policy
from agent.core.quantity import MEMORY, format_amount
from agent.core.zones import Counts, Zone

log = logging.getLogger(__name__)


def tell_machine(machine: Machine) -> None:
    zones = machine.zone_nodes
    log.info("sysfs: %d CPUs, %d NUMA nodes, %d zones", len(machine.cpus), len(machine.nodes), len(zones))
    for position, node in enumerate(zones):
        cpus, memory = format_cpulist(node.cpus) or "none", format_amount(MEMORY, node.memory_bytes)
        log.info("node-%d is NUMA node %d: CPUs %s, memory %s", position, node.id, cpus, memory)


def tell_devices(devices: Devices, nccl: Mapping[str, Placement]) -> None:
    rdma = sum(bool(nic.rdma) for nic in devices.nics)
    paths = Counter(gpu.nic_path or "unknown" for gpu in devices.gpus if devices.nics)
    nearest = ", ".join(f"{path} for {count}" for path, count in paths.most_common())
    log.info(
        "sysfs: %d GPUs, %d NICs (%d RDMA)%s",
        *(len(devices.gpus), len(devices.nics), rdma, nearest and f"; path to the nearest NIC: {nearest}"),
    )
    for gap in gaps(devices, nccl):
        log.info("%s", gap)


def tell_zones(zones: Iterable[Zone], policy: Policy, unmanaged: frozenset[str]) -> None:
    log.info(
        "kubelet: topology policy %s, scope %s, CPU manager %s, memory manager %s",
        *(policy.topology or "unknown", policy.scope, policy.cpu_manager, policy.memory_manager),
    )
    for zone in zones:
        parts = (
            f"{name} {'unmanaged' if name in unmanaged else _free(name, counts)}"
            for name, counts in zone.resources.items()
            if counts.capacity
        )
        log.info("%s: %s", zone.name, ", ".join(parts))


def _free(resource: str, counts: Counts) -> str:
    return (
        f"{format_amount(resource, counts.available)} of {format_amount(resource, counts.allocatable)} free"
    )
