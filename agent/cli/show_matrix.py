"""The matrix of `show`, laid out for those who know `nvidia-smi topo -m`."""

from collections.abc import Sequence
from itertools import groupby

import click

from agent.cli.show_layout import Labels, Styled, table
from agent.core.affinity.devices import Device, Gpu, Nic
from agent.core.affinity.overview import Overview
from agent.core.affinity.paths import connection
from agent.core.cpulist import format_cpulist

_MEANINGS = {
    "NV": ("NV#", "# NVLinks"),
    "PIX": ("PIX", "one PCIe switch or card"),
    "PXB": ("PXB", "several PCIe switches"),
    "PHB": ("PHB", "one host bridge"),
    "NODE": ("NODE", "host bridges of one NUMA node"),
    "SYS": ("SYS", "the link between NUMA nodes"),
    "?": ("?", "NODE or SYS, as a NUMA node is unknown"),
}
_AFFINITY = ["NUMA Affinity", "CPU Affinity"]
_AFFINITY_ROOM = 30


def matrix(overview: Overview, width: int) -> list[str]:
    """Where NICs do not fit as columns they are rows only, and NICs with the same paths share a row."""
    gpus, labels = overview.devices.gpus, Labels(overview.devices)
    everything: list[Gpu | Nic] = [*gpus, *labels.nics]
    columns: Sequence[Device] = everything
    groups: list[Sequence[Gpu | Nic]] = [[device] for device in everything]
    if _size(["", *(labels.of(device.pci) for device in everything)]) + _AFFINITY_ROOM > width:
        alike = groupby(labels.nics, lambda nic: (nic.numa_node, [_cell(nic, gpu) for gpu in gpus]))
        columns, groups = gpus, [*groups[: len(gpus)], *(list(nics) for _, nics in alike)]
    names = [labels.of(*(device.pci for device in group)) for group in groups]
    cells = [[_cell(group[0], column) for column in columns] for group in groups]
    headings = [labels.of(column.pci) for column in columns]
    room = width - _size([max(names, key=len)])
    with_affinity = _size(headings) + _AFFINITY_ROOM <= room
    per_block = len(columns) if _size(headings) <= room else max(room // _size(headings[-1:]), 4)
    lines = []
    for start in range(0, len(columns), per_block):
        block = slice(start, start + per_block)
        rows = [["", *headings[block], *_AFFINITY]]
        for name, row, group in zip(names, cells, groups, strict=True):
            rows.append([name, *row[block], *(_affinity(group[0], overview) if with_affinity else ())])
        lines += [*table(rows, width), ""]
    used = {click.unstyle(cell).rstrip("0123456789") for row in cells for cell in row}
    legend = [meaning for key, meaning in _MEANINGS.items() if key in used]
    return lines + table([("path", "crosses"), *legend], width) if legend else lines[:-1]


def _size(headings: Sequence[str]) -> int:
    return sum(max(len(heading), len("NODE")) + 2 for heading in headings)


def _cell(a: Device, b: Device) -> str:
    text = connection(a, b) or "?"
    nearest = any(isinstance(gpu, Gpu) and nic.pci in gpu.nearest_nics for gpu, nic in ((a, b), (b, a)))
    return Styled(click.style(text, fg="green", bold=True)) if nearest else text


def _affinity(device: Device, overview: Overview) -> list[str]:
    node = next((node for node in overview.nodes if node.id == device.numa_node), None)
    if not node:
        return ["?"]
    return [str(node.id), format_cpulist(node.cpus) if isinstance(device, Gpu) else ""]
