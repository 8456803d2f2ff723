"""The verdict and the worst GPU-NIC path of pods on a host with two zones of 4 GPUs and 4 NICs."""

from dataclasses import replace

import pytest

from agent.core.affinity.audit import audit_pods
from agent.core.affinity.overview import overview_of_nrt
from agent.core.allocation import Allocation, ClaimedDevice, Device, MemoryBlock, PodKey
from testbed.hardware import GIB, GPU_RESOURCE
from tests.doctor.support import HOST, model

OFFERED = Allocation(
    frozenset(HOST.cpus), memory=tuple(MemoryBlock("memory", (n,), 100 * GIB) for n in (0, 1))
)


def holding(gpus=(), nics=(), cpus=(0,), memory=(0,), gib=1, more=()):
    """`cpus` and `memory` name NUMA nodes."""
    devices = {Device(GPU_RESOURCE, f"nvidia{number}", number // 4) for number in gpus}
    devices |= {Device("example.com/ib", f"mlx5_{number}", number // 4) for number in nics}
    return Allocation(
        frozenset(HOST.node_cpus(node)[0] for node in cpus),
        frozenset({*devices, *more}),
        (MemoryBlock("memory", memory, gib * GIB),) if memory else (),
    )


def audit(held, **host):
    seen = overview_of_nrt(model(**host).nrt("a"))
    return audit_pods([(PodKey("ns", "pod"), held)], OFFERED, seen.nodes, seen.devices)


def claiming(name, driver="gpu.nvidia.com"):
    return replace(holding(), claims=frozenset({ClaimedDevice(driver, "a", name)}))


BOTH = {"cpus": (0, 1), "memory": (0, 1)}
FLOATING = {"cpus": (), "memory": ()}
CASES = {
    "one zone": (holding([0], [0]), "aligned", (), "PIX"),
    "the host's NICs": (holding([0, 1]), "aligned", (), "PIX"),
    "a NIC on another switch": (holding([0, 1], [0]), "aligned", (), "NODE"),
    "far CPUs": (holding([0], cpus=(1,)), "misaligned", ("cpu",), "PIX"),
    "far memory": (holding([0], memory=(0, 1)), "misaligned", ("memory",), "PIX"),
    "a far NIC": (holding([0], [4]), "misaligned", ("nic",), "SYS"),
    "GPUs that one zone could hold": (holding([3, 4], **BOTH), "misaligned", ("gpu",), "PIX"),
    "the same without pinning": (holding([3, 4], **FLOATING), "misaligned", ("gpu",), "PIX"),
    "the whole node": (holding(range(8), range(8), **BOTH), "spanning", (), "PIX"),
    "the whole node without pinning": (holding(range(8), **FLOATING), "spanning", (), "PIX"),
    "the whole node with one NIC": (holding(range(8), [0], **BOTH), "spanning", (), "SYS"),
    "more memory than a zone has": (holding([0], memory=(0, 1), gib=150), "spanning", (), "PIX"),
    "shared CPUs": (holding([0], cpus=()), "unpinned", (), "PIX"),
    "an unresolved id": (
        holding(more=[Device(GPU_RESOURCE, "x", 1)]),
        "misaligned",
        ("cpu", "memory"),
        "PIX",
    ),
    "an unresolved id and a NIC": (
        holding([], [0], more=[Device(GPU_RESOURCE, "x", 0)]),
        "aligned",
        (),
        None,
    ),
    "no NUMA node": (holding(more=[Device(GPU_RESOURCE, "x", None)]), "unknown", (), "PIX"),
    "a plugin that is wrong": (holding(more=[Device(GPU_RESOURCE, "nvidia0::1", 1)]), "aligned", (), "PIX"),
    "a shared RDMA device": (holding([0], more=[Device("rdma/shared", "7", None)]), "aligned", (), "PIX"),
    "DRA": (claiming("gpu-1"), "aligned", (), "PIX"),
    "DRA with MIG": (claiming("gpu-5-mig-1g10gb-19-0"), "misaligned", ("cpu", "memory"), "PIX"),
    "DRA with an unknown minor": (claiming("gpu-42"), "unknown", (), "PIX"),
}


@pytest.mark.parametrize("case", CASES)
def test_verdict(case):
    held, *expected = CASES[case]
    (found,) = audit(held)
    assert [found.verdict, found.astray, found.nic_path] == expected


def test_one_zone_aligns_everything():
    assert audit(holding([0], **FLOATING), node_ids=(0,))[0].verdict == "aligned"


def test_pods_without_gpus_are_left_out():
    assert audit(holding(nics=[4])) == []
    assert audit(claiming("channel-0", "compute-domain.nvidia.com")) == []
