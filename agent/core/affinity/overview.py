"""What `show` tells of one host, whether that was read here or from its NRT."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from agent.core import nrt
from agent.core.affinity.devices import Device, Devices, Gpu, Nic
from agent.core.affinity.driver import Answer, fabric_of
from agent.core.affinity.identity import model_of
from agent.core.affinity.nccl import Placement
from agent.core.affinity.paths import connection, path_between
from agent.core.affinity.published import CPUS, GPU_COUNT, read_devices
from agent.core.cpulist import parse_cpulist
from agent.core.machine import Machine, NumaNode
from agent.core.quantity import HUGEPAGES, MEMORY, parse_count
from agent.core.types import Json
from agent.core.zones import Zone, build_zones


@dataclass(frozen=True, slots=True)
class Overview:
    nodes: tuple[NumaNode, ...]
    zone_names: Mapping[int, str]  # by NUMA id
    devices: Devices
    notes: tuple[str, ...] = ()
    driver: str | None = None
    # Only an NRT has these.
    zones: tuple[Zone, ...] = ()
    unmanaged: frozenset[str] = frozenset()
    unsized: frozenset[int] = frozenset()  # NUMA nodes whose memory it does not give


def overview_of_host(
    machine: Machine, devices: Devices, answer: Answer, nccl: Mapping[str, Placement]
) -> Overview:
    notes = [f"NVML: {error}" for error in answer.errors]
    if answer.no_library:
        notes = ["NVML was not found, so NVLinks are not shown; --nvidia-driver-root DIR says where it is"]
    notes += gaps(devices, nccl)
    names = {zone.numa_id: zone.name for zone in build_zones(machine, {})}
    return Overview(machine.nodes, names, devices, tuple(notes), answer.driver)


def gaps(devices: Devices, nccl: Mapping[str, Placement]) -> list[str]:
    """What a person should know is missing."""
    notes = []
    if nccl and not any(device.pci in nccl for device in devices.all):
        notes.append("the NCCL topology names none of this host's devices, so it is for another machine type")
    if unknown := sum(gpu.numa_node is None for gpu in devices.gpus):
        notes.append(
            f"the NUMA node of {unknown} of {len(devices.gpus)} GPUs is unknown, so paths may be longer than "
            "they look; on a VM, give the vendor's file with --nccl-topology"
        )
    return notes


def overview_of_nrt(published: Json) -> Overview:
    """Raises ValueError if the NRT is damaged."""
    zones, attributes = nrt.read_zones(published), nrt.read_attributes(published)
    ids = {zone.name: zone.numa_id for zone in zones}
    cpus = {zone["name"]: nrt.read_attributes(zone).get(CPUS, "") for zone in published.get("zones") or ()}
    nodes = [
        NumaNode(id_, frozenset(), 0, {}, {}) for id_ in parse_cpulist(attributes.get(nrt.OTHER_NODES, ""))
    ]
    unsized = {node.id for node in nodes} | {zone.numa_id for zone in zones if MEMORY not in zone.resources}
    for zone in zones:
        sizes = {name: counts.capacity for name, counts in zone.resources.items()}
        pools = {
            parse_count(name[len(HUGEPAGES) :]): sizes[name] for name in sizes if name.startswith(HUGEPAGES)
        }
        hugepages = {page: size // page for page, size in sorted(pools.items()) if page}
        distances = {ids[name]: cost for name, cost in zone.costs.items() if name in ids}
        nodes.append(
            NumaNode(zone.numa_id, parse_cpulist(cpus[zone.name]), sizes.get(MEMORY, 0), hugepages, distances)
        )
    devices = read_devices(published)
    foreign = [] if GPU_COUNT in attributes else ["another updater wrote this NRT, so it names no GPU or NIC"]
    return Overview(
        nodes=tuple(sorted(nodes, key=lambda node: node.id)),
        zone_names={zone.numa_id: zone.name for zone in zones},
        devices=devices,
        notes=(*foreign, *gaps(devices, {})),
        zones=zones,
        unmanaged=nrt.read_unmanaged(published),
        unsized=frozenset(unsized),
    )


def as_json(overview: Overview) -> Json:
    """`show -o json`. Users' scripts read it: add keys, but never rename one."""
    devices = overview.devices
    state, clique = fabric_of(devices.gpus)
    return {
        "numa_nodes": [_node_json(node, overview) for node in overview.nodes],
        "gpus": [_gpu_json(gpu, devices) for gpu in devices.gpus],
        "nics": [_nic_json(nic) for nic in devices.nics],
        "fabric": {"state": state, "clique": clique},
        "driver": overview.driver,
        "notes": list(overview.notes),
    }


def _node_json(node: NumaNode, overview: Overview) -> Json:
    entry: Json = {
        "id": node.id,
        "zone": overview.zone_names.get(node.id),
        "cpus": sorted(node.cpus),
        "memory_bytes": None if node.id in overview.unsized else node.memory_bytes,
        "hugepages": dict(node.hugepages),
        "distances": dict(node.distances),
    }
    for zone in overview.zones:
        if zone.numa_id == node.id:
            entry["resources"] = {
                name: counts._asdict()
                | ({"available": None} if name in overview.unmanaged else {})
                | {"unmanaged": name in overview.unmanaged}
                for name, counts in zone.resources.items()
            }
    return entry


def _device_json(device: Device, **sources: str | None) -> Json:
    return {
        "pci": device.pci,
        "numa_node": device.numa_node,
        "pci_id": device.pci_id or None,
        "buses": list(device.buses),
        "bridges": list(device.bridges),
        "link": asdict(device.link),
        "vfs": device.vfs,
        "sources": {"numa_node": device.numa_source, "buses": device.pcie_source, **sources},
    }


def _others(gpu: Gpu, devices: Iterable[Device]) -> Iterable[Device]:
    return (device for device in devices if device is not gpu)


def _gpu_json(gpu: Gpu, devices: Devices) -> Json:
    details, (model, model_source) = gpu.details, model_of(gpu)
    entry = _device_json(gpu, model=model_source, driver=details.source if details else None)
    entry |= {"model": model, "nearest_nics": list(gpu.nearest_nics), "nic_path": gpu.nic_path}
    for key in ("uuid", "minor", "memory_mib", "nvlink_peers", "switch_links", "switches", "mig_count"):
        entry[key] = getattr(details, key, None)
    return entry | {
        "mig": details and [asdict(mig) for mig in details.mig],
        "paths": {other.pci: path_between(gpu, other) for other in _others(gpu, devices.all)},
        "gpu_connections": {other.pci: connection(gpu, other) for other in _others(gpu, devices.gpus)},
    }


def _nic_json(nic: Nic) -> Json:
    ports = {"state": nic.state, "gbps": nic.gbps, "infiniband": nic.infiniband}
    return _device_json(nic) | {"rdma": nic.rdma, "netdevs": list(nic.netdevs)} | ports
