"""The PCIe tree of `show`: NUMA nodes, root buses, switches, and only the devices that matter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from agent.cli.show_layout import Labels, fold, listed
from agent.core.affinity.devices import SYSFS, Devices, Gpu, Nic
from agent.core.text import one_line

_Branch = tuple[str, Sequence["_Branch"]]


def pcie_tree(devices: Devices, width: int) -> list[str]:
    labels = Labels(devices)
    by_node: defaultdict[int | None, list[Gpu | Nic]] = defaultdict(list)
    for device in devices.all:
        by_node[device.numa_node].append(device)
    lines = []
    for node in sorted(by_node, key=lambda node: (node is None, node)):
        lines.append(f"NUMA node {'unknown' if node is None else node}")
        lines += _draw(_branches(by_node[node], 0, labels), "", width)
    return lines


def _branches(devices: list[Gpu | Nic], depth: int, labels: Labels) -> list[_Branch]:
    """`devices` share their first `depth` buses."""
    here: list[Gpu | Nic] = []
    below: defaultdict[str, list[Gpu | Nic]] = defaultdict(list)
    for device in devices:
        # A device's own bus is only its link, unless that is the root bus.
        (below[device.buses[depth]] if depth < max(len(device.buses) - 1, 1) else here).append(device)
    branches = _leaves(here, labels)
    for bus, members in sorted(below.items()):
        inner = _branches(members, depth + 1, labels)
        kind = "switch" if depth else "root"
        if depth % 2 and len(inner) == 1 and inner[0][1]:
            branches += inner  # the link to a switch, not a fork
        elif members[0].pcie_source == SYSFS:
            branches.append((f"{kind} {bus}", inner))
        else:
            branches.append((f"{kind} (from the NCCL topology)", inner))
    return branches


def _leaves(devices: list[Gpu | Nic], labels: Labels) -> list[_Branch]:
    gpus = [f"{labels.of(device.pci)} {device.pci}" for device in devices if isinstance(device, Gpu)]
    nics = [device for device in devices if isinstance(device, Nic)]
    numbered = [nic for nic in nics if labels.of(nic.pci)]
    texts = [
        *gpus,
        f"{labels.of(*(nic.pci for nic in numbered))} {listed(nic.name for nic in numbered)}".strip(),
        listed(nic.name for nic in nics if not labels.of(nic.pci)),
    ]
    return [(text, ()) for text in texts if text]


def _draw(branches: Sequence[_Branch], indent: str, width: int) -> Iterator[str]:
    for position, (text, inner) in enumerate(branches, start=1):
        joint, stem = ("└─ ", "   ") if position == len(branches) else ("├─ ", "│  ")
        label, children = text, inner
        while len(children) == 1 and len(indent + label + children[0][0]) + 6 <= width:
            label, children = f"{label} ─ {children[0][0]}", children[0][1]
        first, *more = fold(one_line(label), width - len(indent + joint))
        yield indent + joint + first
        yield from (indent + stem + line for line in more)
        yield from _draw(children, indent + stem, width)
