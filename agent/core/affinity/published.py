"""GPUs and NICs as NRT attributes and labels, and back. docs/hardware.md describes each key.

Every scheduler's cache holds a copy for every node, so the form is terse and leaves out what is unknown.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from agent.core.affinity.devices import (
    NVML,
    SYSFS,
    Device,
    Devices,
    Gpu,
    GpuDetails,
    Link,
    Nic,
    bus_of,
    bus_order,
    pci_address,
)
from agent.core.affinity.driver import UNKNOWN, fabric_of
from agent.core.affinity.identity import joined, model_of, os_of, service_of
from agent.core.cpulist import format_cpulist
from agent.core.machine import Machine
from agent.core.nrt import NUMA_ID, PREFIX, Facts, read_attributes
from agent.core.types import Json

T = TypeVar("T")

GPUS, NICS, CPUS = PREFIX + "gpus", PREFIX + "nics", PREFIX + "cpus"
GPU_MODEL, GPU_MODEL_SOURCE = PREFIX + "gpu-model", PREFIX + "gpu-model-source"
GPU_COUNT, SERVICE, OS = PREFIX + "gpu-count", PREFIX + "service", PREFIX + "os"
CLIQUE, FABRIC_STATE = PREFIX + "clique", PREFIX + "fabric-state"  # labels

_SWITCH = "switch"
_MAX_NETDEVS = 4
_LINK = re.compile(r"x([0-9]+|\?)/([0-9]+|\?) ([0-9.]+|\?)/([0-9.]+|\?)GT/s")


def build_facts(machine: Machine, devices: Devices, node: Json | None) -> Facts:
    """`devices` have been located. `node` is the Node object, if it may be read."""
    models = [model_of(gpu, node) for gpu in devices.gpus]
    state, clique = fabric_of(devices.gpus)
    attributes = {
        GPU_COUNT: str(len(devices.gpus)),
        GPU_MODEL: joined(model for model, _ in models),
        GPU_MODEL_SOURCE: joined(source for _, source in models),
        SERVICE: service_of(node),
        OS: os_of(node),
    }
    zones = {
        zone.id: _stated({CPUS: format_cpulist(zone.cpus), **_lists(devices, zone.id)})
        for zone in machine.zone_nodes
    }
    return Facts(
        _stated(attributes | _lists(devices, None)), zones, _stated({FABRIC_STATE: state, CLIQUE: clique})
    )


def _stated(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def _lists(devices: Devices, numa_node: int | None) -> dict[str, str]:
    lists = {
        GPUS: [_gpu_entry(gpu) for gpu in devices.gpus if gpu.numa_node == numa_node],
        NICS: [_nic_entry(nic) for nic in devices.nics if nic.numa_node == numa_node],
    }
    return {name: json.dumps(entries, separators=(",", ":")) for name, entries in lists.items() if entries}


def format_link(link: Link) -> str | None:
    """Current over maximum: `x8/16 16/32GT/s`."""
    figures = link.width, link.max_width, link.speed, link.max_speed
    texts = ("?" if figure is None else f"{figure:g}" for figure in figures)
    return "x{}/{} {}/{}GT/s".format(*texts) if any(figures) else None


def _device_entry(device: Device, link: Link) -> Json:
    domain = device.pci.partition(":")[0]
    return {
        "pci": device.pci,
        "via": "/".join(bus.removeprefix(f"{domain}:") for bus in device.buses[:-1]),
        "viaFrom": None if device.pcie_source == SYSFS else device.pcie_source,
        "numaFrom": None if device.numa_source == SYSFS else device.numa_source,
        "link": format_link(link),
        "narrow": link.narrow_bridge and f"{link.narrow_bridge} x{link.bridge_width}",
        "vfs": device.vfs or None,
    }


def _gpu_entry(gpu: Gpu) -> Json:
    entry = _device_entry(gpu, replace(gpu.link, speed=None))
    entry |= {"id": gpu.pci_id, "nics": list(gpu.nearest_nics), "path": gpu.nic_path}
    if details := gpu.details:
        entry |= {
            "from": details.source,
            "uuid": details.uuid,
            "model": details.model,
            "minor": details.minor,
            "mib": details.memory_mib,
            "nvlink": _stated({**details.nvlink_peers, _SWITCH: details.switch_links or None}),
            "mig": details.mig_count,
        }
    return _stated(entry)


def _nic_entry(nic: Nic) -> Json:
    return _stated(
        {
            **_device_entry(nic, nic.link),
            "rdma": nic.rdma,
            "net": list(nic.netdevs[:_MAX_NETDEVS]),
            "state": nic.state,
            "gbps": nic.gbps and (int(nic.gbps) if nic.gbps % 1 == 0 else nic.gbps),
            "ib": nic.infiniband or None,
        }
    )


def read_devices(nrt: Json) -> Devices:
    """Empty for another updater's NRT. Raises ValueError if the attributes are damaged."""
    try:
        labels = (nrt.get("metadata") or {}).get("labels") or {}
        gpus = [_read_gpu(entry, node, labels) for entry, node in _entries(nrt, GPUS)]
        nics = [_read_nic(entry, node) for entry, node in _entries(nrt, NICS)]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{GPUS} or {NICS} is not as the agent writes it ({error})") from error
    return Devices(
        tuple(sorted(gpus, key=lambda gpu: bus_order(gpu.pci))),
        tuple(sorted(nics, key=lambda nic: bus_order(nic.pci))),
    )


def _entries(nrt: Json, name: str) -> Iterator[tuple[Json, int | None]]:
    for holder in (nrt, *(nrt.get("zones") or ())):
        attributes = read_attributes(holder)
        for entry in json.loads(attributes.get(name, "[]")):
            yield entry, None if holder is nrt else int(attributes[NUMA_ID])


def _optional(entry: Json, key: str, kind: Callable[[Any], T]) -> T | None:
    return None if entry.get(key) in (None, "?") else kind(entry[key])


def _address(text: str) -> str:
    if not (address := pci_address(text)):
        raise ValueError(f"{text[:40]!r} is not a PCI address")
    return address


def _read_device(entry: Json, numa_node: int | None) -> Json:
    address = _address(entry["pci"])
    domain = address.partition(":")[0]
    above = [bus if ":" in bus else f"{domain}:{bus}" for bus in entry.get("via", "").split("/") if bus]
    match = _LINK.fullmatch(entry.get("link", ""))
    link = (
        dict(zip(("width", "max_width", "speed", "max_speed"), match.groups(), strict=True)) if match else {}
    )
    bridge, _, lanes = entry.get("narrow", "").partition(" x")
    return {
        "pci": address,
        "buses": (*above, bus_of(address)),
        "pcie_source": str(entry.get("viaFrom", SYSFS)),
        "numa_node": numa_node,
        "numa_source": None if numa_node is None else str(entry.get("numaFrom", SYSFS)),
        "link": Link(
            _optional(link, "width", int),
            _optional(link, "max_width", int),
            _optional(link, "speed", float),
            _optional(link, "max_speed", float),
            bridge or None,
            int(lanes) if bridge else None,
        ),
        "vfs": int(entry.get("vfs", 0)),
    }


def _read_gpu(entry: Json, numa_node: int | None, labels: Mapping[str, str]) -> Gpu:
    details = None
    if source := _optional(entry, "from", str):
        links = {peer: int(count) for peer, count in entry.get("nvlink", {}).items()}
        placed_by_nvml = numa_node is not None and entry.get("numaFrom") == NVML
        details = GpuDetails(
            source=source,
            uuid=_optional(entry, "uuid", str),
            model=_optional(entry, "model", str),
            minor=_optional(entry, "minor", int),
            memory_mib=_optional(entry, "mib", int),
            switch_links=links.pop(_SWITCH, 0),
            nvlink_peers=links,
            mig_count=_optional(entry, "mig", int),
            # Only the node's are published.
            fabric_state=labels.get(FABRIC_STATE, UNKNOWN) if source == NVML else UNKNOWN,
            clique=labels.get(CLIQUE) if source == NVML else None,
            memory_nodes=frozenset({numa_node or 0} if placed_by_nvml else ()),
        )
    return Gpu(
        **_read_device(entry, numa_node),
        pci_id=str(entry.get("id", "")),
        details=details,
        nearest_nics=tuple(map(_address, entry.get("nics", ()))),
        nic_path=_optional(entry, "path", str),
    )


def _read_nic(entry: Json, numa_node: int | None) -> Nic:
    return Nic(
        **_read_device(entry, numa_node),
        rdma=_optional(entry, "rdma", str),
        netdevs=tuple(map(str, entry.get("net", ()))),
        state=_optional(entry, "state", str),
        gbps=_optional(entry, "gbps", float),
        infiniband=bool(entry.get("ib")),
    )
