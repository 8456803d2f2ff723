"""A host's GPUs and NICs. The same types come from sysfs and from a published NRT."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

NVIDIA = "10de"

# Where a fact came from.
SYSFS, NVML, PROC, NCCL = "sysfs", "nvml", "proc", "nccl"
ONLY_NODE = "only-node"  # sysfs says -1, but the host has no other NUMA node

_ADDRESS = re.compile(r"([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})\.([0-7])", re.IGNORECASE)


def pci_address(text: str) -> str | None:
    """Any spelling of a PCI address as sysfs spells it; None if the text is none."""
    match = _ADDRESS.fullmatch(text)
    return f"{int(match[1], 16):04x}:{match[2]}:{match[3]}.{match[4]}".lower() if match else None


def bus_of(address: str) -> str:
    return address[:-5]


def bus_order(address: str) -> tuple[int, str]:
    """A sort key, since a domain may have five digits."""
    return len(address), address


@dataclass(frozen=True, slots=True)
class Link:
    """A PCIe link, in lanes and GT/s. What a hypervisor hides is None."""

    width: int | None = None
    max_width: int | None = None
    speed: float | None = None  # a GPU slows its link when idle, so a GPU's is never published
    max_speed: float | None = None
    narrow_bridge: str | None = None  # the narrowest bridge above, if it has fewer lanes than `width`
    bridge_width: int | None = None

    @property
    def is_narrowed(self) -> bool:
        return bool(self.narrow_bridge or (self.width and self.max_width and self.width < self.max_width))


@dataclass(frozen=True, slots=True)
class Mig:
    uuid: str
    instance: int | None = None  # the GPU instance id


@dataclass(frozen=True, slots=True)
class GpuDetails:
    """What NVIDIA's driver says of one GPU."""

    source: str = NVML
    uuid: str | None = None
    model: str | None = None
    minor: int | None = None
    memory_mib: int | None = None
    nvlink_peers: Mapping[str, int] = field(default_factory=dict)  # a GPU's address -> active links to it
    switch_links: int = 0  # active links to NVSwitches
    mig_count: int | None = None  # None while MIG is off
    fabric_state: str = "unknown"
    clique: str | None = None  # <cluster UUID>.<clique id>
    # The rest is not published.
    cpus: frozenset[int] = frozenset()
    memory_nodes: frozenset[int] = frozenset()
    switches: tuple[str, ...] = ()
    mig: tuple[Mig, ...] = ()
    error: str | None = None  # why the answer is incomplete


@dataclass(frozen=True, slots=True, kw_only=True)
class Device:
    pci: str
    pci_id: str = ""  # vendor:device; published for GPUs only
    # From the root bus down to the device's own. Each bridge leads to one bus, so this is the whole tree.
    buses: tuple[str, ...]
    pcie_source: str = SYSFS
    numa_node: int | None = None
    numa_source: str | None = None
    link: Link = Link()
    vfs: int = 0
    # The rest is not published.
    bridges: tuple[str, ...] = ()
    children: tuple[str, ...] = ()  # its VFs' addresses and its sub-functions' names


@dataclass(frozen=True, slots=True, kw_only=True)
class Gpu(Device):
    details: GpuDetails | None = None
    nearest_nics: tuple[str, ...] = ()  # PCI addresses, ties included
    nic_path: str | None = None

    @property
    def is_nvidia(self) -> bool:
        return self.pci_id.startswith(NVIDIA)


@dataclass(frozen=True, slots=True, kw_only=True)
class Nic(Device):
    rdma: str | None = None
    netdevs: tuple[str, ...] = ()
    state: str | None = None  # up, down, or init: an InfiniBand port that awaits its subnet manager
    gbps: float | None = None
    infiniband: bool = False
    lent: bool = False  # its interfaces are in another network namespace; not published

    @property
    def name(self) -> str:
        return self.rdma or next(iter(self.netdevs), self.pci)

    @property
    def is_dead(self) -> bool:
        return self.state not in (None, "up")


@dataclass(frozen=True, slots=True)
class Devices:
    """Each kind in bus order, which is how `show` numbers them."""

    gpus: tuple[Gpu, ...] = ()
    nics: tuple[Nic, ...] = ()

    @property
    def all(self) -> tuple[Gpu | Nic, ...]:
        return (*self.gpus, *self.nics)
