"""Made-up servers, written out as the files that a kernel would show.

The same tree feeds the agent (`--sysfs`) and, bound over /sys, a real kubelet.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agent.core.cpulist import format_cpulist

MIB = 1 << 20
GIB = 1 << 30

GPU_RESOURCE = "nvidia.com/gpu"

Identity = tuple[str, str, str]  # class, vendor and device
H100: Identity = ("0x030200", "0x10de", "0x2330")
CONNECTX_7: Identity = ("0x020700", "0x15b3", "0x1021")


@dataclass(frozen=True)
class Device:
    """A GPU or an RDMA NIC."""

    id: str  # as a device plugin names it to the kubelet
    node: int  # the kernel's NUMA id
    path: tuple[str, ...]  # the PCI root, the bridges, then the function itself

    @property
    def pci(self) -> str:
        return self.path[-1]


@dataclass(frozen=True)
class HostSpec:
    """The default is a 2-socket, 224-CPU, 2 TiB server with 8 GPUs, each sharing a switch with a NIC.

    It is the host on which the kubelet recordings were made, so they can be replayed on it.
    """

    node_ids: tuple[int, ...] = (0, 1)  # one NUMA node per socket; gaps are allowed
    cpuless_nodes: Mapping[int, int] = field(default_factory=dict)  # further ids -> bytes of memory
    cores_per_node: int = 56
    threads_per_core: int = 2
    memory_per_node: int = 1024 * GIB  # includes the huge pages
    hugepages: Mapping[int, int] = field(default_factory=lambda: {2 * MIB: 512, GIB: 4})  # per node
    gpus_per_node: int = 4
    nics_per_node: int = 4

    @property
    def all_node_ids(self) -> tuple[int, ...]:
        return tuple(sorted({*self.node_ids, *self.cpuless_nodes}))

    @property
    def cpus(self) -> tuple[int, ...]:
        return tuple(range(len(self.node_ids) * self.cores_per_node * self.threads_per_core))

    def cores(self, node: int) -> tuple[tuple[int, ...], ...]:
        """Each core's threads. As on x86, all first threads are numbered before any second one."""
        if node not in self.node_ids:
            return ()
        first = self.node_ids.index(node) * self.cores_per_node
        stride = len(self.node_ids) * self.cores_per_node
        return tuple(
            tuple(core + thread * stride for thread in range(self.threads_per_core))
            for core in range(first, first + self.cores_per_node)
        )

    def node_cpus(self, node: int) -> tuple[int, ...]:
        return tuple(sorted(cpu for core in self.cores(node) for cpu in core))

    def node_memory(self, node: int) -> int:
        return self.memory_per_node if node in self.node_ids else self.cpuless_nodes[node]

    def node_hugepages(self, node: int) -> dict[int, int]:
        return {size: count if node in self.node_ids else 0 for size, count in self.hugepages.items()}

    def distance(self, source: int, target: int) -> int:
        if source == target:
            return 10
        return 21 if source in self.node_ids and target in self.node_ids else 80

    @property
    def gpus(self) -> tuple[Device, ...]:
        return self._devices("GPU-", self.gpus_per_node, port=0)

    @property
    def nics(self) -> tuple[Device, ...]:
        return self._devices("mlx5_", self.nics_per_node, port=1)

    def _devices(self, prefix: str, per_node: int, port: int) -> tuple[Device, ...]:
        """A node's n-th GPU and n-th NIC hang off two ports of one switch, under its own root."""
        switches_per_node = max(self.gpus_per_node, self.nics_per_node)
        devices: list[Device] = []
        for socket, node in enumerate(self.node_ids):
            for slot in range(per_node):
                domain, position = divmod(socket * switches_per_node + slot, 15)
                bus = 0x10 * (position + 1)
                path = (
                    f"pci{domain:04x}:{bus:02x}",
                    f"{domain:04x}:{bus:02x}:01.0",  # root port
                    f"{domain:04x}:{bus + 1:02x}:00.0",  # the switch's upstream port
                    f"{domain:04x}:{bus + 2:02x}:{port:02x}.0",  # its downstream port
                    f"{domain:04x}:{bus + 3 + port:02x}:00.0",
                )
                devices.append(Device(f"{prefix}{len(devices)}", node, path))
        return tuple(devices)


# Two Grace CPUs and four GPUs. Each GPU brings a node for its memory and seven empty ones.
GB200 = HostSpec(
    cpuless_nodes={node: 184 * GIB if node % 8 == 2 else 0 for node in range(2, 34)},
    cores_per_node=72,
    threads_per_core=1,
    memory_per_node=478 * GIB,
    hugepages={2 * MIB: 0, 512 * MIB: 0, 16 * GIB: 0},
    gpus_per_node=2,
    nics_per_node=2,
)


def make_sysfs(dest: Path, spec: HostSpec | None = None) -> Path:
    """Writes `dest/sys` and `dest/proc/meminfo`, and returns `dest/sys`."""
    spec = spec or HostSpec()
    sys = dest / "sys"
    _write_cpus(sys / "devices/system/cpu", spec)
    _write_nodes(sys / "devices/system/node", spec)
    for node in spec.all_node_ids:
        _link(sys / f"bus/node/devices/node{node}", f"../../../devices/system/node/node{node}")
    _write_totals(dest, spec)
    for gpu in spec.gpus:
        write_function(sys, spec, gpu, H100)
    for index, nic in enumerate(spec.nics):
        write_function(sys, spec, nic, CONNECTX_7)
        write_nic_names(sys, nic, netdev=f"ib{index}")
    return sys


def _write(folder: Path, **files: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(f"{content}\n")


def _link(link: Path, target: str) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        link.symlink_to(target)


def _cpumap(cpus: Iterable[int], spec: HostSpec) -> str:
    mask = sum(1 << cpu for cpu in cpus)
    shifts = reversed(range(0, len(spec.cpus), 32))
    return ",".join(f"{mask >> shift & 0xFFFFFFFF:08x}" for shift in shifts)


def _write_cpus(folder: Path, spec: HostSpec) -> None:
    everything = format_cpulist(spec.cpus)
    _write(folder, online=everything, possible=everything, present=everything, offline="", isolated="")
    for socket, node in enumerate(spec.node_ids):
        package = format_cpulist(spec.node_cpus(node))
        for core_id, threads in enumerate(spec.cores(node)):
            for cpu in threads:
                _write(folder / f"cpu{cpu}", online=1)
                _link(folder / f"cpu{cpu}/node{node}", f"../../node/node{node}")
                _write(
                    folder / f"cpu{cpu}/topology",
                    core_id=core_id,
                    physical_package_id=socket,
                    thread_siblings_list=format_cpulist(threads),
                    core_siblings_list=package,
                )


def _write_nodes(folder: Path, spec: HostSpec) -> None:
    nodes = spec.all_node_ids
    _write(
        folder,
        online=format_cpulist(nodes),
        possible=format_cpulist(nodes),
        has_cpu=format_cpulist(spec.node_ids),
        has_memory=format_cpulist(node for node in nodes if spec.node_memory(node)),
    )
    for node in nodes:
        cpus, kib = spec.node_cpus(node), spec.node_memory(node) // 1024
        _write(
            folder / f"node{node}",
            cpulist=format_cpulist(cpus),
            cpumap=_cpumap(cpus, spec),
            distance=" ".join(str(spec.distance(node, other)) for other in nodes),
            meminfo=f"Node {node} MemTotal:       {kib} kB\nNode {node} MemFree:        {kib} kB",
        )
        _write_hugepages(folder / f"node{node}/hugepages", spec.node_hugepages(node))
        for cpu in cpus:
            _link(folder / f"node{node}/cpu{cpu}", f"../../cpu/cpu{cpu}")


def _write_hugepages(folder: Path, counts: Mapping[int, int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)  # a mount needs it even when it is empty
    for size, count in counts.items():
        pool = folder / f"hugepages-{size // 1024}kB"
        _write(pool, nr_hugepages=count, free_hugepages=count, surplus_hugepages=0)


def _write_totals(dest: Path, spec: HostSpec) -> None:
    pools = {size: count * len(spec.node_ids) for size, count in spec.hugepages.items()}
    _write_hugepages(dest / "sys/kernel/mm/hugepages", pools)
    total = sum(spec.node_memory(node) for node in spec.all_node_ids) // 1024
    free = total - sum(size * count for size, count in pools.items()) // 1024
    unused = ("Buffers", "Cached", "Active", "Inactive", "Shmem", "Slab", "SwapTotal", "SwapFree")
    rows = {"MemTotal": total, "MemFree": free, "MemAvailable": free} | dict.fromkeys(unused, 0)
    rows |= {"Hugepagesize": 2048, "Hugetlb": total - free}
    _write(dest / "proc", meminfo="\n".join(f"{name + ':':<16}{kib:>12} kB" for name, kib in rows.items()))


def write_function(sys: Path, spec: HostSpec, device: Device, identity: Identity) -> None:
    """Writes a PCI function and the bridges above it, each on a full PCIe 5 link."""
    root_port, switch_port = ("0x060400", "0x8086", "0x352a"), ("0x060400", "0x1000", "0xc030")
    cpus = spec.node_cpus(device.node) or spec.cpus
    for depth in range(2, len(device.path) + 1):
        ids = identity if depth == len(device.path) else root_port if depth == 2 else switch_port
        path = "/".join(device.path[:depth])
        _write(
            sys / "devices" / path,
            **dict(zip(("class", "vendor", "device"), ids, strict=True)),
            **dict.fromkeys(("current_link_width", "max_link_width"), 16),
            **dict.fromkeys(("current_link_speed", "max_link_speed"), "32.0 GT/s PCIe"),
            numa_node=device.node,
            local_cpulist=format_cpulist(cpus),
            local_cpus=_cpumap(cpus, spec),
        )
        _link(sys / "bus/pci/devices" / device.path[depth - 1], f"../../../devices/{path}")


def write_nic_names(sys: Path, nic: Device, netdev: str) -> None:
    function = Path("devices", *nic.path)
    _write(
        sys / function / f"infiniband/{nic.id}/ports/1",
        state="4: ACTIVE",
        rate="400 Gb/sec (4X NDR)",
        link_layer="InfiniBand",
    )
    _write(sys / function / f"net/{netdev}", operstate="up", speed=400_000)
    for kind, name in (("infiniband", nic.id), ("net", netdev)):
        _link(sys / function / kind / name / "device", f"../../../{nic.pci}")
        _link(sys / "class" / kind / name, f"../../{function}/{kind}/{name}")


def write_vfs(sys: Path, nic: Device, count: int) -> list[str]:
    """Gives a NIC SR-IOV functions, in a domain of their own so that any number fit."""
    domain = 0x1000 + int(nic.pci[:4], 16) * 0x100 + int(nic.pci[5:7], 16)
    addresses = [f"{domain:04x}:{vf >> 8:02x}:{vf >> 3 & 31:02x}.{vf & 7}" for vf in range(count)]
    for number, address in enumerate(addresses):
        path = "/".join((*nic.path[:-1], address))
        _write(
            sys / "devices" / path,
            **{"class": "0x020000"},
            vendor="0x15b3",
            device="0x101e",
            numa_node=nic.node,
        )
        _link(sys / "devices" / path / "physfn", f"../{nic.pci}")
        _link(sys / Path("devices", *nic.path) / f"virtfn{number}", f"../{address}")
        _link(sys / "bus/pci/devices" / address, f"../../../devices/{path}")
    return addresses
