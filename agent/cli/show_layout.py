"""Plain columns for `show`. A table library would take longer over a 64-NIC host than discovery does."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import click

from agent.core.affinity.devices import Devices
from agent.core.affinity.paths import candidate_nics
from agent.core.cpulist import format_cpulist
from agent.core.text import one_line

_LEAST_ROOM = 24


class Styled(str):
    """Text of our own making, whose escape codes may reach the terminal."""


def heading(text: str) -> list[str]:
    return ["", click.style(text, bold=True)]


def fold(text: str, room: int) -> list[str]:
    """Breaks after a space or a comma, so that a long CPU list folds too."""
    lines, room = [], max(room, _LEAST_ROOM)
    while len(text) > room:
        cut = max(text.rfind(" ", 0, room + 1), text.rfind(",", 0, room)) + 1 or room
        lines.append(text[:cut].rstrip())
        text = text[cut:]
    return [*lines, text]


def table(rows: Sequence[Sequence[str]], width: int, gap: int = 2) -> list[str]:
    """The first row names the columns. A column with nothing in it goes, and the last one folds."""
    safe = [[cell if isinstance(cell, Styled) else one_line(cell) for cell in row] for row in rows]
    columns = [column for column in zip_longest(*safe, fillvalue="") if any(column[1:])]
    sizes = [max(len(click.unstyle(cell)) for cell in column) + gap for column in columns[:-1]]
    lines = []
    for *cells, last in zip(*columns, strict=True):
        padded = (
            cell + " " * (size - len(click.unstyle(cell))) for cell, size in zip(cells, sizes, strict=True)
        )
        first, *more = [last] if isinstance(last, Styled) else fold(last, width - sum(sizes))
        lines += [("".join(padded) + first).rstrip(), *(" " * sum(sizes) + line for line in more)]
    return lines


class Labels:
    """GPU0 and NIC0, in bus order. As in `nvidia-smi topo -m`, only RDMA NICs count if there are any."""

    def __init__(self, devices: Devices) -> None:
        self.nics = candidate_nics(devices.nics)
        self._numbers = {gpu.pci: ("GPU", number) for number, gpu in enumerate(devices.gpus)}
        self._numbers |= {nic.pci: ("NIC", number) for number, nic in enumerate(self.nics)}

    def of(self, *addresses: str) -> str:
        """Devices of one kind, such as `NIC0-3,8`. Empty for those without a number."""
        known = [self._numbers[address] for address in addresses if address in self._numbers]
        return known[0][0] + format_cpulist(number for _, number in known) if known else ""


def listed(parts: Iterable[str | None]) -> str:
    return ", ".join(filter(None, parts))
