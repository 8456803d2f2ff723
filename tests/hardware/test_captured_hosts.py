"""sysfs trees from real machines, against what hwloc and the kernel's own files say of them."""

import json
import subprocess
from collections import defaultdict

import pytest

from agent.core.cpulist import format_cpulist
from agent.hardware.machine import read_machine

# Each tree, and the NUMA nodes that have a GPU or a NIC.
HOSTS = {
    "arm64-4n-128c": set(),
    "buggy-8n-same-cpus": set(),
    "hybrid-p-e-20c": set(),
    "ia64-17n-cpuless": set(),
    "nvidia-gpu-1n": set(),  # every device says -1
    "offline-cpu0-node0": set(),
    "opteron-8n-sparse-ids": set(),
    "power9-gpu-numa-nodes": set(),
    "qemu-generic-initiators": set(),
    "vm-pci-domain-32bit": set(),
    "xeon-2n-ib-dax": {0, 1},
    "xeon-2n-ib-switches": {0},
    "xeon-2n-sriov": {0, 1},
    "xeon-4n-pci-conflicts": set(),
    "xeon-6n-pmem": set(),
    "xeon-8n-112c": set(),
}


def cpu_groups(machine, field):
    groups = defaultdict(list)
    for cpu in machine.cpus:
        groups[getattr(cpu, field)].append(cpu.id)
    return {format_cpulist(group) for group in groups.values()}


def with_int_keys(mapping):
    return {int(key): value for key, value in (mapping or {}).items()}


@pytest.mark.parametrize("host", HOSTS)
def test_captured_host(host, shared_data, tmp_path):
    subprocess.run(["tar", "-xf", shared_data / f"sysfs/{host}.tar.xz", "-C", tmp_path], check=True)
    expected = json.loads((shared_data / f"sysfs/{host}.expected.json").read_text())

    machine = read_machine(tmp_path / "sys")

    assert [node.id for node in machine.nodes] == expected["numa_node_ids"]
    for node, want in zip(machine.nodes, expected["nodes"], strict=True):
        assert format_cpulist(node.cpus) == want["cpus"]
        assert node.memory_bytes == want["mem_total_bytes"]
        assert node.hugepages == with_int_keys(want["hugepages"])
        assert node.distances == with_int_keys(want["distances"])
    assert format_cpulist(cpu.id for cpu in machine.cpus) == expected["online_cpus"]
    assert cpu_groups(machine, "core") == set(expected["cores"])
    if host != "xeon-4n-pci-conflicts":  # made inconsistent on purpose; hwloc drops one of its packages
        assert cpu_groups(machine, "socket") == set(expected["packages"])
    assert machine.device_nodes == HOSTS[host]
    assert [node.id for node in machine.zone_nodes] == [n["id"] for n in expected["nodes"] if n["cpus"]]


def test_every_captured_host_is_listed(shared_data):
    assert {path.name.removesuffix(".tar.xz") for path in shared_data.glob("sysfs/*.tar.xz")} == set(HOSTS)
