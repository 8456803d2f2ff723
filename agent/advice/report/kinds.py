"""Sorts nodes into kinds by how they are wired, so that each kind is drawn once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from agent.core.affinity.devices import Devices, Gpu, Nic
from agent.core.affinity.identity import model_of
from agent.core.diagnosis.view import NodeView
from agent.core.quantity import CPU, MEMORY, format_amount
from agent.core.zones import Zone


class Chip(NamedTuple):
    kind: str  # gpu, rdma or net
    label: str
    repeats: int


class Group(NamedTuple):
    """The devices on one PCIe switch, or directly below a root."""

    is_switch: bool
    chips: tuple[Chip, ...]


Root = tuple[Group, ...]
Wiring = dict[int | None, tuple[Root, ...]]  # by NUMA id


@dataclass(frozen=True, slots=True)
class Socket:
    title: str
    cpus: int
    roots: tuple[Root, ...]
    memory: str = ""


@dataclass(frozen=True, slots=True)
class Kind:
    title: str
    sockets: tuple[Socket, ...]
    nodes: tuple[str, ...] = ()


def sort_into_kinds(views: Iterable[NodeView]) -> list[Kind]:
    """The commonest first. Addresses, names and link states do not make another kind."""
    wirings: dict[int, tuple[str, Wiring]] = {}  # by identity, since like nodes share their Devices
    members = defaultdict(list)
    for view in views:
        if id(view.devices) not in wirings:
            wirings[id(view.devices)] = _title(view.devices), _wiring(view.devices or Devices())
        title, wiring = wirings[id(view.devices)]
        sockets = [
            Socket(f"NUMA node {zone.numa_id}", _capacity(zone, CPU), wiring.get(zone.numa_id, ()))
            for zone in view.zones
        ]
        if None in wiring:
            sockets.append(Socket("NUMA node unknown", 0, wiring[None]))
        members[Kind(title, tuple(sockets))].append(view)
    kinds = (_with_members(kind, own) for kind, own in members.items())
    return sorted(kinds, key=lambda kind: (-len(kind.nodes), kind.nodes))


def _title(devices: Devices | None) -> str:
    if devices is None:
        return "Devices unknown: another updater's NRT"
    models = Counter(model_of(gpu)[0] or gpu.pci_id for gpu in devices.gpus)
    return ", ".join(f"{count} × {model}" for model, count in sorted(models.items())) or "No GPU"


def _with_members(kind: Kind, views: list[NodeView]) -> Kind:
    """Like servers report slightly different memory, so that is shown as a range and makes no other kind."""
    sockets = list(kind.sockets)
    for position, zones in enumerate(zip(*(view.zones for view in views), strict=True)):
        sizes = [_capacity(zone, MEMORY) >> 30 << 30 for zone in zones]
        ends = (format_amount(MEMORY, size) for size in sorted({min(sizes), max(sizes)}) if size)
        sockets[position] = replace(sockets[position], memory="–".join(ends))
    return Kind(kind.title, tuple(sockets), tuple(view.name for view in views))


def _capacity(zone: Zone, resource: str) -> int:
    return zone.resources[resource].capacity if resource in zone.resources else 0


def _wiring(devices: Devices) -> Wiring:
    tree: dict[int | None, dict[str, dict[str, Counter[tuple[str, str]]]]] = {}
    for device in devices.all:
        # A switch takes a root port and two bridges, so a shorter path has none.
        switch = device.buses[-2] if len(device.buses) >= 4 else ""
        groups = tree.setdefault(device.numa_node, {}).setdefault(device.buses[0], {})
        groups.setdefault(switch, Counter())[_describe(device)] += 1
    return {node: _in_order(_root(groups) for groups in roots.values()) for node, roots in tree.items()}


def _root(groups: dict[str, Counter[tuple[str, str]]]) -> Root:
    return tuple(
        sorted(
            Group(bool(switch), tuple(sorted(Chip(*what, count) for what, count in chips.items())))
            for switch, chips in groups.items()
        )
    )


def _in_order(roots: Iterable[Root]) -> tuple[Root, ...]:
    return tuple(sorted(roots, key=lambda root: [group.chips for group in root]))


def _describe(device: Gpu | Nic) -> tuple[str, str]:
    if isinstance(device, Gpu):
        return "gpu", "GPU"
    return ("rdma", "RDMA NIC") if device.rdma else ("net", "NIC")
