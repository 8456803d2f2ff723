"""NCCL's topology XML, in which cloud vendors state the wiring that their hypervisors hide."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent.core.affinity.devices import pci_address

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_MAX_DEPTH = 16


@dataclass(frozen=True, slots=True)
class Placement:
    numa_node: int | None
    buses: tuple[str, ...]  # invented ones for the switches above the device; empty if there is none


def parse_nccl(content: bytes) -> dict[str, Placement]:
    """By PCI address. Raises ValueError; the caller knows which file to blame."""
    from xml.etree import ElementTree  # most hosts have no such file

    try:
        system = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML: {error}") from None
    placements: dict[str, Placement] = {}
    switches: list[str] = []

    def place(parent: "Element", node: int | None, above: tuple[str, ...]) -> None:
        if len(above) > 2 * _MAX_DEPTH:
            raise ValueError(f"its <pci> elements nest more than {_MAX_DEPTH} deep")
        for element in parent.findall("pci"):
            busid = element.get("busid", "").strip()
            if not (address := pci_address(busid)):
                raise ValueError(f"busid {busid[:40]!r} is not a PCI address")
            if element.find("pci") is not None:
                switches.append(address)
                root, outer, inner = (f"ffff:{3 * len(switches) + step:02x}" for step in range(3))
                place(element, node, (*(above or (root,)), outer, inner))
            elif placements.setdefault(address, Placement(node, above)) != Placement(node, above):
                raise ValueError(f"it puts {address} in two places")

    for cpu in system.findall("cpu"):
        numaid = cpu.get("numaid", "").strip()
        if not numaid.removeprefix("-").isdecimal():
            raise ValueError(f"numaid {numaid[:40]!r} is not a number")
        place(cpu, int(numaid) if int(numaid) >= 0 else None, ())
    if not placements:
        raise ValueError("it has no <pci> device inside <system> and <cpu>")
    return placements
