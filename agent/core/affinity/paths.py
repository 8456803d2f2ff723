"""How far apart two devices are, in the words of `nvidia-smi topo -m`, and which NICs are nearest."""

from collections.abc import Sequence

from agent.core.affinity.devices import Device, Gpu, Nic

PIX, PXB, PHB, NODE, SYS = "PIX", "PXB", "PHB", "NODE", "SYS"
# Nearest first. An unknown path (None) is NODE or SYS.
PATH_ORDER = (PIX, PXB, PHB, NODE, None, SYS)


def path_between(a: Device, b: Device) -> str | None:
    """The PCIe path class. None where it hangs on a NUMA node that is unknown."""
    if a.pci[:-1] == b.pci[:-1]:
        return PIX  # functions of one card
    shared = 0
    if a.buses[0] == b.buses[0]:
        shared = sum(ours == theirs for ours, theirs in zip(a.buses, b.buses, strict=False))
    if shared > 1:
        # Below a switch's inner bus lies one more bus, the device's own. Any more is another switch.
        return PIX if max(len(a.buses), len(b.buses)) - shared <= 1 else PXB
    known = a.numa_node is not None and b.numa_node is not None
    if known and a.numa_node != b.numa_node:
        return SYS  # even on one root bus, where a hypervisor puts the devices of both sockets
    if shared:
        return PHB
    return NODE if known else None


def nvlinks_between(a: Device, b: Device) -> int:
    if not (isinstance(a, Gpu) and isinstance(b, Gpu) and a.details and b.details):
        return 0
    return a.details.nvlink_peers.get(b.pci, 0) + min(a.details.switch_links, b.details.switch_links)


def connection(a: Device, b: Device) -> str | None:
    """A cell of the matrix: NVLink where there is one, else the PCIe path class."""
    if a.pci == b.pci:
        return "X"
    links = nvlinks_between(a, b)
    return f"NV{links}" if links else path_between(a, b)


def candidate_nics(nics: Sequence[Nic]) -> Sequence[Nic]:
    """GPUDirect needs RDMA, so other NICs count only on a host that has none."""
    return [nic for nic in nics if nic.rdma] or nics


def nearest_nics(gpu: Device, candidates: Sequence[Nic]) -> tuple[tuple[str, ...], str | None]:
    """Their addresses and their path. Among equally near NICs, live ones win, and then the fastest."""
    paths = [path_between(gpu, nic) for nic in candidates]
    best = min(set(paths), key=PATH_ORDER.index, default=None)
    if best is None:
        return (), None
    tied = [nic for nic, path in zip(candidates, paths, strict=True) if path == best]
    tied = [nic for nic in tied if not nic.is_dead] or tied
    fastest = max(nic.gbps or 0 for nic in tied)
    return tuple(nic.pci for nic in tied if nic.gbps in (None, fastest)), best
