"""`show` for a person. The matrix comes last, so that it is what stays on the screen."""

from agent.cli.show_layout import Labels, fold, heading, listed, table
from agent.cli.show_matrix import matrix
from agent.cli.show_tree import pcie_tree
from agent.core.affinity.devices import SYSFS, Device, Devices, Gpu
from agent.core.affinity.driver import UNKNOWN, UNSUPPORTED, fabric_of
from agent.core.affinity.identity import model_of
from agent.core.affinity.overview import Overview
from agent.core.affinity.published import format_link
from agent.core.cpulist import format_cpulist
from agent.core.machine import NumaNode
from agent.core.quantity import MEMORY, format_amount, format_bytes
from agent.core.text import one_line
from agent.core.zones import Counts


def render(overview: Overview, width: int) -> str:
    devices, labels = overview.devices, Labels(overview.devices)
    lines = heading("Zones") + _zones(overview, width)
    if overview.zones:
        lines += heading("Free of allocatable") + _free(overview, width)
    if devices.gpus:
        lines += heading("GPUs") + _gpus(overview, labels, width)
    if devices.nics:
        lines += heading("NICs") + _nics(devices, labels, width)
    if devices.all:
        lines += heading("PCIe") + pcie_tree(devices, width)
    if devices.gpus:
        lines += heading("Paths") + matrix(overview, width)
    elif not overview.zones:
        lines += ["", "No GPU was found."]
    narrowed = [_narrowing(device, labels) for device in devices.all if device.link.is_narrowed]
    if notes := [*narrowed, *overview.notes]:
        lines += ["", *(line for note in notes for line in fold(f"Note: {one_line(note)}", width))]
    return "\n".join(lines[1:])


def _zones(overview: Overview, width: int) -> list[str]:
    names = overview.zone_names
    zones = [node for node in overview.nodes if node.id in names]
    rows = [["zone", "NUMA", "memory", "huge pages", "distances", "CPUs"]]
    for node in zones:
        pages = listed(f"{count} × {format_bytes(size)}" for size, count in node.hugepages.items() if count)
        distances = " ".join(str(node.distances[other.id]) for other in zones if other.id in node.distances)
        memory = "?" if node.id in overview.unsized else _memory(node)
        rows.append([names[node.id], str(node.id), memory, pages, distances, format_cpulist(node.cpus)])
    lines = table(rows, width)
    if others := [node for node in overview.nodes if node.id not in names]:
        sized = listed(f"{node.id} has {_memory(node)}" for node in others if node.memory_bytes)
        ids = format_cpulist(node.id for node in others)
        lines += fold(f"NUMA nodes with no CPU, GPU or NIC: {ids}{sized and f' ({sized})'}", width)
    return lines


def _memory(node: NumaNode) -> str:
    return format_amount(MEMORY, node.memory_bytes)


def _free(overview: Overview, width: int) -> list[str]:
    def cell(name: str, counts: Counts | None) -> str:
        if name in overview.unmanaged or not counts:
            return "unmanaged" if counts else ""
        return f"{format_amount(name, counts.available)} of {format_amount(name, counts.allocatable)}"

    zones = overview.zones
    names = sorted({name for zone in zones for name, counts in zone.resources.items() if counts.capacity})
    rows = [[name, *(cell(name, zone.resources.get(name)) for zone in zones)] for name in names]
    return table([["resource", *(zone.name for zone in zones)], *rows], width)


def _numa(device: Device) -> str:
    if device.numa_node is None:
        return "?"
    return f"{device.numa_node}{'' if device.numa_source == SYSFS else f' ({device.numa_source})'}"


def _gpus(overview: Overview, labels: Labels, width: int) -> list[str]:
    gpus = overview.devices.gpus
    rows = [["", "PCI", "NUMA", "model", "memory", "MIG", "link", "nearest NICs"]]
    for gpu in gpus:
        details = gpu.details
        memory = format_amount(MEMORY, details.memory_mib << 20) if details and details.memory_mib else ""
        mig = "" if not details or details.mig_count is None else str(details.mig_count)
        nearest = f"{labels.of(*gpu.nearest_nics)} ({gpu.nic_path})" if gpu.nearest_nics else "?"
        place = [labels.of(gpu.pci), gpu.pci, _numa(gpu)]
        link = format_link(gpu.link) or ""
        rows.append([*place, _model(gpu), memory, mig, link, nearest if labels.nics else ""])
    state, clique = fabric_of(gpus)
    footer = listed(
        (
            overview.driver and f"NVIDIA driver {overview.driver}",
            None if state in (UNKNOWN, UNSUPPORTED) else f"NVLink fabric {state}",
            clique and f"clique {clique}",
        )
    )
    return table(rows, width) + ([one_line(footer)] if footer else [])


def _model(gpu: Gpu) -> str:
    return model_of(gpu)[0] or gpu.pci_id


def _nics(devices: Devices, labels: Labels, width: int) -> list[str]:
    rows = [["", "PCI", "NUMA", "RDMA", "state", "Gb/s", "link", "VFs", "interfaces"]]
    for nic in sorted(devices.nics, key=lambda nic: not labels.of(nic.pci)):
        port = [nic.rdma or "", nic.state or "", f"{nic.gbps:g}" if nic.gbps else ""]
        rest = [format_link(nic.link) or "", str(nic.vfs or ""), listed(nic.netdevs)]
        rows.append([labels.of(nic.pci), nic.pci, _numa(nic), *port, *rest])
    return table(rows, width)


def _narrowing(device: Device, labels: Labels) -> str:
    link, name = device.link, labels.of(device.pci) or device.pci
    if link.narrow_bridge:
        return (
            f"{name} has {link.width} lanes, but bridge {link.narrow_bridge} above it has {link.bridge_width}"
        )
    return f"{name} runs on {link.width} of its {link.max_width} lanes"
