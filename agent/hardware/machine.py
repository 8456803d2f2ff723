"""Reads a host's NUMA nodes and CPUs from sysfs, together with its GPUs and NICs."""

import re
from pathlib import Path

from agent.core.affinity.devices import Devices
from agent.core.cpulist import format_cpulist, parse_cpulist, parse_cpumap
from agent.core.errors import InputError
from agent.core.machine import Cpu, Machine, NumaNode
from agent.hardware.pci import PciBus
from agent.hardware.sysfs import Sysfs

_CPUS = "devices/system/cpu"
_NODES = "devices/system/node"
_LOCAL_DISTANCE = 10  # fixed by ACPI
_MEM_TOTAL = re.compile(r"MemTotal:\s*([0-9]+) kB")
_HUGEPAGE_POOL = re.compile(r"hugepages-([0-9]+)kB")


def read_machine(sysfs: Path) -> Machine:
    """`sysfs` is the host's /sys, wherever it is mounted. Raises InputError if it is something else."""
    return SysfsScanner(Sysfs(sysfs)).scan()[0]


class SysfsScanner:
    """Scans again and again, and each time after the first skips what cannot have changed."""

    def __init__(self, files: Sysfs) -> None:
        self._files = files
        self._bus = PciBus(files)
        self._cpus: tuple[Cpu, ...] = ()

    def scan(self) -> tuple[Machine, Devices]:
        """The devices are as sysfs alone has them; `locate` completes them."""
        files = self._files
        online = _online_cpus(files)
        if not online:
            raise InputError(
                f"{files.root}/{_CPUS} shows no online CPU", "point --sysfs at the host's whole /sys"
            )
        if online != {cpu.id for cpu in self._cpus}:
            self._cpus = _read_cpus(files, online)
        node_ids = files.numbered(_NODES, "node")  # only online nodes have a folder
        nodes = tuple(_read_node(files, id_, node_ids, online) for id_ in node_ids)
        nodes = nodes or (_whole_host_as_node(files, online),)
        devices = self._bus.scan()
        device_nodes = frozenset(node.id for node in nodes) & {device.numa_node for device in devices.all}
        return Machine(nodes, self._cpus, device_nodes, _read_core_types(files)), devices


def _online_cpus(files: Sysfs) -> frozenset[int]:
    listed = files.read(f"{_CPUS}/online", parse_cpulist)
    if listed is not None:
        return listed
    # A CPU that cannot be switched off has no `online` file.
    present = files.numbered(_CPUS, "cpu")
    return frozenset(cpu for cpu in present if files.read(f"{_CPUS}/cpu{cpu}/online", str) != "0")


def _read_cpu_set(files: Sysfs, folder: str, *names: str) -> frozenset[int] | None:
    """From the first of the files that exists. Those not named `...list` hold masks."""
    for name in names:
        cpus = files.read(f"{folder}/{name}", parse_cpulist if name.endswith("list") else parse_cpumap)
        if cpus is not None:
            return cpus
    return None


def _read_node(files: Sysfs, id_: int, node_ids: list[int], online: frozenset[int]) -> NumaNode:
    folder = f"{_NODES}/node{id_}"
    # The row has no ids: it follows the order of the online nodes.
    row = files.read(f"{folder}/distance", lambda text: [int(word) for word in text.split()]) or []
    return NumaNode(
        id=id_,
        cpus=online.intersection(_read_cpu_set(files, folder, "cpulist", "cpumap") or ()),
        memory_bytes=files.read(f"{folder}/meminfo", _parse_mem_total) or 0,
        hugepages=_read_hugepages(files, f"{folder}/hugepages"),
        distances=dict(zip(node_ids, row, strict=True)) if len(row) == len(node_ids) else {},
    )


def _parse_mem_total(meminfo: str) -> int:
    match = _MEM_TOTAL.search(meminfo)
    if not match:
        raise ValueError("it has no MemTotal line")
    return int(match[1]) * 1024


def _read_hugepages(files: Sysfs, folder: str) -> dict[int, int]:
    pools = filter(None, map(_HUGEPAGE_POOL.fullmatch, files.names(folder)))
    counts = {int(pool[1]) * 1024: files.read(f"{folder}/{pool[0]}/nr_hugepages", int) or 0 for pool in pools}
    return dict(sorted(counts.items()))


def _whole_host_as_node(files: Sysfs, online: frozenset[int]) -> NumaNode:
    """A kernel built without NUMA has no node folders. The kubelet then calls the whole host node 0."""
    hugepages = _read_hugepages(files, "kernel/mm/hugepages")
    return NumaNode(0, online, files.total_memory(), hugepages, {0: _LOCAL_DISTANCE})


def _read_cpus(files: Sysfs, online: frozenset[int]) -> tuple[Cpu, ...]:
    cpus: dict[int, Cpu] = {}
    first_threads: dict[tuple[int, int], int] = {}
    for cpu in sorted(online):
        if cpu in cpus:
            continue  # its core's first thread has answered for it
        folder = f"{_CPUS}/cpu{cpu}/topology"
        socket = max(files.read(f"{folder}/physical_package_id", int) or 0, 0)  # -1 where firmware is silent
        threads = _read_cpu_set(files, folder, "thread_siblings_list", "thread_siblings", "core_cpus")
        core = cpu
        # Core ids come second, because they repeat within a package of several dies.
        if threads is None and (core_id := files.read(f"{folder}/core_id", int)) is not None:
            core = first_threads.setdefault((socket, core_id), cpu)
        for thread in online.intersection(threads or ()) | {cpu}:
            cpus.setdefault(thread, Cpu(thread, core, socket))
    return tuple(cpus[cpu] for cpu in sorted(cpus))


def _read_core_types(files: Sysfs) -> tuple[tuple[str, str], ...]:
    """A hybrid CPU has one performance-counter device per kind of core: `cpu_core`, `cpu_atom`."""
    kinds = (name for name in files.names("devices") if name.startswith("cpu_"))
    members = ((kind, files.read(f"devices/{kind}/cpus", parse_cpulist)) for kind in kinds)
    return tuple((kind, format_cpulist(cpus)) for kind, cpus in members if cpus is not None)
