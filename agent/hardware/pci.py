"""Finds the PCI functions that are GPUs or physical NICs, with their place in the tree and their links."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from agent.core.affinity.devices import (
    NVIDIA,
    SYSFS,
    Devices,
    Gpu,
    Link,
    Nic,
    bus_of,
    bus_order,
    pci_address,
)
from agent.core.types import Json
from agent.hardware.ports import Ports, leading_number
from agent.hardware.sysfs import Sysfs

_DEVICES = "bus/pci/devices"

_NETWORK = 0x02  # a base class
_INFINIBAND = 0x0C06  # some RDMA cards call themselves a serial bus
_VGA, _3D, _OTHER_DISPLAY, _ACCELERATOR = 0x0300, 0x0302, 0x0380, 0x1200
# A BMC or an integrated GPU is VGA, and so is an NVIDIA workstation card: the vendor decides.
_GPU_CLASSES = {
    NVIDIA: {_VGA, _3D, _OTHER_DISPLAY, _ACCELERATOR},
    "1002": {_3D, _OTHER_DISPLAY, _ACCELERATOR},  # AMD
    "8086": {_3D, _OTHER_DISPLAY},  # Intel
}
_INTEL_INTEGRATED = ("8086", "0000:00:02.0")  # not VGA when a card drives the screen
_MAX_LANES = 32  # a link that is down reads 0, and an unreachable device all ones


@dataclass(frozen=True, slots=True)
class _Function:
    """What holds for as long as the function is on the bus."""

    address: str
    is_gpu: bool
    pci_id: str
    bridges: tuple[str, ...]
    max_width: int | None
    max_speed: float | None
    vfs: tuple[str, ...]
    subfunctions: tuple[str, ...]
    ports: Ports


class PciBus:
    """A repeated scan costs the same however many VFs and other functions there are."""

    def __init__(self, files: Sysfs) -> None:
        self._files = files
        self._addresses: list[str] = []
        self._functions: list[_Function] = []

    def scan(self) -> Devices:
        addresses = self._files.names(_DEVICES)
        if addresses != self._addresses:
            self._functions = self._survey(sorted(filter(pci_address, addresses), key=bus_order))
            self._addresses = addresses
        width_of = cache(self._width)  # devices share bridges
        gpus, nics = [], []
        for function in self._functions:
            common = self._read(function, width_of)
            if function.is_gpu:
                gpus.append(Gpu(**common))
            else:
                nics.append(Nic(**common, **function.ports.read()))
        return Devices(tuple(gpus), tuple(nics))

    def _survey(self, addresses: list[str]) -> list[_Function]:
        files = self._files
        physical: list[tuple[str, bool, str]] = []
        vfs: defaultdict[str, list[str]] = defaultdict(list)
        for address in addresses:
            folder = f"{_DEVICES}/{address}"
            class_code = (files.read(f"{folder}/class", _hex) or 0) >> 8
            is_nic = class_code >> 8 == _NETWORK or class_code == _INFINIBAND
            if not (is_nic or class_code in _GPU_CLASSES[NVIDIA]):
                continue
            # A VF passed to a VM has no such link there, and is that machine's NIC.
            if parent := files.link(f"{folder}/physfn"):
                vfs[parent.rpartition("/")[2]].append(address)
                continue
            vendor = f"{files.read(f'{folder}/vendor', _hex) or 0:04x}"
            is_gpu = class_code in _GPU_CLASSES.get(vendor, ()) and (vendor, address) != _INTEL_INTEGRATED
            if is_gpu or is_nic:
                physical.append((address, is_gpu, vendor))
        return [self._identify(*found, tuple(vfs[found[0]])) for found in physical]

    def _identify(self, address: str, is_gpu: bool, vendor: str, vfs: tuple[str, ...]) -> _Function:
        files, folder = self._files, f"{_DEVICES}/{address}"
        # Only the addresses in the path count: on Azure it leads through ACPI and VMBus folders first.
        path = [part for part in (files.link(folder) or "").split("/") if pci_address(part)]
        entries = [] if is_gpu else files.names(folder)
        return _Function(
            address=address,
            is_gpu=is_gpu,
            pci_id=f"{vendor}:{files.read(f'{folder}/device', _hex) or 0:04x}",
            bridges=tuple(path[:-1]),
            max_width=files.ask(f"{folder}/max_link_width", _lanes),
            max_speed=files.ask(f"{folder}/max_link_speed", leading_number),
            vfs=vfs,
            subfunctions=tuple(name for name in entries if ".sf." in name),
            ports=Ports(files, folder, entries),
        )

    def _width(self, address: str) -> int | None:
        return self._files.ask(f"{_DEVICES}/{address}/current_link_width", _lanes)

    def _read(self, function: _Function, width_of: Callable[[str], int | None]) -> Json:
        files, folder = self._files, f"{_DEVICES}/{function.address}"
        node = files.read(f"{folder}/numa_node", int)
        known = node is not None and node >= 0
        width = width_of(function.address)
        # The nearest bridge is the other end of the device's own link.
        above = ((width_of(bridge), bridge) for bridge in function.bridges[:-1] if width)
        narrower = [(lanes, bridge) for lanes, bridge in above if lanes and width and lanes < width]
        lanes, bridge = min(narrower) if narrower else (None, None)
        speed = files.ask(f"{folder}/current_link_speed", leading_number)
        return {
            "pci": function.address,
            "pci_id": function.pci_id,
            "buses": tuple(map(bus_of, (*function.bridges, function.address))),
            "bridges": function.bridges,
            "numa_node": node if known else None,
            "numa_source": SYSFS if known else None,
            "link": Link(width, function.max_width, speed, function.max_speed, bridge, lanes),
            "vfs": len(function.vfs),
            "children": function.vfs + function.subfunctions,
        }


def _hex(text: str) -> int:
    return int(text, 16)


def _lanes(text: str) -> int | None:
    return int(text) if 0 < int(text) <= _MAX_LANES else None
