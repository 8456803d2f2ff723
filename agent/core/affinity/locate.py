"""Joins what sysfs, the driver and a vendor's file say. sysfs wins; the others only fill its gaps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from agent.core.affinity.devices import NCCL, NVML, ONLY_NODE, Device, Devices, GpuDetails, Nic, bus_of
from agent.core.affinity.nccl import Placement
from agent.core.affinity.paths import candidate_nics, nearest_nics
from agent.core.machine import Machine

D = TypeVar("D", bound=Device)


def locate(
    machine: Machine, found: Devices, details: Mapping[str, GpuDetails], nccl: Mapping[str, Placement]
) -> Devices:
    """`found` is from sysfs alone. The result has every NUMA node that can be known, and nearest NICs."""
    nics = tuple(_place(nic, machine, None, nccl.get(nic.pci)) for nic in found.nics)
    candidates = candidate_nics(nics)
    gpus = []
    for bare in found.gpus:
        told = details.get(bare.pci) if bare.is_nvidia else None
        gpu = _place(bare, machine, told, nccl.get(bare.pci))
        nearest, path = nearest_nics(gpu, candidates)
        gpus.append(replace(gpu, details=told, nearest_nics=nearest, nic_path=path))
    return Devices(tuple(gpus), nics)


def _place(device: D, machine: Machine, details: GpuDetails | None, stated: Placement | None) -> D:
    # A switch needs a root port above it and two bridges of its own.
    if stated and stated.buses and len(device.buses) < 4:
        device = replace(device, buses=(*stated.buses, bus_of(device.pci)), pcie_source=NCCL)
    zones = {node.id for node in machine.zone_nodes}
    if device.numa_node in zones:
        return device
    claims = [(ONLY_NODE, zones)]
    if details:
        claims.append((NVML, {node.id for node in machine.zone_nodes if node.cpus & details.cpus}))
        claims.append((NVML, zones & details.memory_nodes))  # on Grace it also lists GPUs' own memory
    if stated:
        claims.append((NCCL, zones & {stated.numa_node}))
    for source, nodes in claims:
        if len(nodes) == 1:
            return replace(device, numa_node=min(nodes), numa_source=source)
    return replace(device, numa_node=None, numa_source=None)


def keep_lent_nics(before: Devices, found: Devices) -> Devices:
    """A NIC that moves into a pod loses its names in the host's sysfs, yet the hardware is as it was."""
    earlier = {nic.pci: nic for nic in before.nics}

    def keep(nic: Nic) -> Nic:
        if not (nic.lent and (old := earlier.get(nic.pci))):
            return nic
        nic = replace(nic, netdevs=max(nic.netdevs, old.netdevs, key=len))
        if nic.rdma:
            return nic
        return replace(nic, rdma=old.rdma, state=old.state, gbps=old.gbps, infiniband=old.infiniband)

    return replace(found, nics=tuple(map(keep, found.nics)))
