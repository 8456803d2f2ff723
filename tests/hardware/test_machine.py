"""What the captured hosts do not cover, on made-up ones."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from agent.core.errors import InputError
from agent.core.machine import Cpu, NumaNode
from agent.hardware.machine import read_machine
from testbed.hardware import GB200, GIB, MIB, HostSpec, make_sysfs

SMALL = HostSpec(cores_per_node=2, memory_per_node=16 * GIB, gpus_per_node=1, nics_per_node=1)
NODES = "devices/system/node"
CPUS = "devices/system/cpu"


@pytest.fixture
def tree(tmp_path):
    return make_sysfs(tmp_path, SMALL)


def remove(tree, pattern):
    paths = list(tree.glob(pattern))
    assert paths
    for path in paths:
        path.unlink()


def test_two_sockets(tree):
    machine = read_machine(tree)
    assert machine.nodes == (
        NumaNode(0, frozenset({0, 1, 4, 5}), 16 * GIB, {2 * MIB: 512, GIB: 4}, {0: 10, 1: 21}),
        NumaNode(1, frozenset({2, 3, 6, 7}), 16 * GIB, {2 * MIB: 512, GIB: 4}, {0: 21, 1: 10}),
    )
    assert machine.cpus == tuple(Cpu(id_, core=id_ % 4, socket=id_ % 4 // 2) for id_ in range(8))
    assert machine.device_nodes == {0, 1}
    assert machine.core_types == ()


def test_distances_follow_the_order_of_sparse_ids(tmp_path):
    machine = read_machine(make_sysfs(tmp_path, replace(SMALL, node_ids=(2, 16), cpuless_nodes={100: GIB})))
    assert [node.id for node in machine.nodes] == [2, 16, 100]
    assert machine.nodes[1].distances == {2: 21, 16: 10, 100: 80}


def test_gb200_has_34_nodes_and_two_zones(tmp_path):
    machine = read_machine(make_sysfs(tmp_path, GB200))
    assert len(machine.nodes) == 34
    assert [node.id for node in machine.zone_nodes] == [0, 1]
    assert sorted(machine.nodes[0].hugepages) == [2 * MIB, 512 * MIB, 16 * GIB]


@pytest.mark.parametrize(
    ("pci_class", "vendor", "numa_node", "zones"),
    [
        pytest.param("0x030200", "0x10de", 5, [0, 1, 5], id="data-centre GPU"),
        pytest.param("0x030000", "0x10de", 5, [0, 1, 5], id="workstation GPU"),
        pytest.param("0x120000", "0x1002", 5, [0, 1, 5], id="accelerator"),
        pytest.param("0x020000", "0x1d0f", 5, [0, 1, 5], id="EFA"),
        pytest.param("0x0c0600", "0x15b3", 5, [0, 1, 5], id="InfiniBand as a serial bus"),
        pytest.param("0x030000", "0x1a03", 5, [0, 1], id="BMC VGA"),
        pytest.param("0x068000", "0x10de", 5, [0, 1], id="NVSwitch"),
        pytest.param("0x0c0330", "0x8086", 5, [0, 1], id="USB"),
        pytest.param("0x030200", "0x10de", -1, [0, 1], id="unknown locality"),
        pytest.param("0x030200", "0x10de", 9, [0, 1], id="no such node"),
    ],
)
def test_only_a_gpu_or_nic_makes_a_cpuless_node_a_zone(tmp_path, pci_class, vendor, numa_node, zones):
    tree = make_sysfs(tmp_path, replace(SMALL, cpuless_nodes={5: GIB}))
    for name, value in {"class": pci_class, "vendor": vendor, "numa_node": numa_node}.items():
        (tree / "bus/pci/devices" / SMALL.gpus[0].pci / name).write_text(f"{value}\n")
    machine = read_machine(tree)
    assert [node.id for node in machine.zone_nodes] == sorted(machine.device_nodes) == zones


@pytest.mark.parametrize("summary_file", [True, False])
def test_an_offline_cpu_is_in_no_node_and_names_no_core(tree, summary_file):
    (tree / CPUS / "cpu1/online").write_text("0\n")
    (tree / CPUS / "online").write_text("0,2-7\n")
    if not summary_file:
        remove(tree, f"{CPUS}/online")
        remove(tree, f"{CPUS}/cpu0/online")
    machine = read_machine(tree)
    assert machine.nodes[0].cpus == {0, 4, 5}
    assert [(cpu.id, cpu.core) for cpu in machine.cpus if cpu.socket == 0] == [(0, 0), (4, 0), (5, 5)]


@pytest.mark.parametrize("pattern", [f"{NODES}/*/cpulist", f"{CPUS}/*/topology/thread_siblings_list"])
def test_other_files_stand_in_for_missing_lists(tree, pattern):
    whole = read_machine(tree)
    remove(tree, pattern)
    assert read_machine(tree) == whole


def test_a_node_may_lack_everything_but_cpus(tree):
    remove(tree, f"{NODES}/node1/meminfo")
    remove(tree, f"{NODES}/node1/distance")
    shutil.rmtree(tree / NODES / "node1/hugepages")
    assert read_machine(tree).nodes[1] == NumaNode(1, frozenset({2, 3, 6, 7}), 0, {}, {})


def test_a_kernel_without_numa_is_one_node(tree):
    shutil.rmtree(tree / NODES)
    whole_host = NumaNode(0, frozenset(range(8)), 32 * GIB, {2 * MIB: 1024, GIB: 8}, {0: 10})
    assert read_machine(tree).nodes == (whole_host,)

    shutil.rmtree(tree.parent / "proc")
    assert read_machine(tree).nodes[0].memory_bytes == psutil.virtual_memory().total


def test_psutil_is_not_loaded_on_a_numa_kernel(tree):
    script = (
        "import sys, pathlib; from agent.hardware.machine import read_machine;"
        "read_machine(pathlib.Path(sys.argv[1])); sys.exit('psutil' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tree], check=False).returncode == 0


def test_hybrid_cores(tree):
    for kind, cpus in {"cpu_core": "0-3", "cpu_atom": "4-7"}.items():
        (tree / "devices" / kind).mkdir()
        (tree / "devices" / kind / "cpus").write_text(f"{cpus}\n")
    assert read_machine(tree).core_types == (("cpu_atom", "4-7"), ("cpu_core", "0-3"))


def test_a_tree_that_passed_through_windows(tree):
    clean = read_machine(tree)
    for path in [path for path in tree.rglob("*") if path.is_file()]:
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_machine(tree) == clean


def test_this_machine():
    assert len(read_machine(Path("/sys")).cpus) == psutil.cpu_count()


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("nowhere", "does not exist"),
        ("proc", "is not a sysfs"),
        ("proc/meminfo", "is not a sysfs"),
        (".", "holds one; fix: use --sysfs .*/sys"),
    ],
)
def test_a_wrong_root_is_named(tree, path, cause):
    with pytest.raises(InputError, match=cause):
        read_machine(tree.parent / path)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (f"{CPUS}/online", b"0-99999999999"),
        (f"{NODES}/node0/cpulist", b"\xff\xfe"),
        (f"{NODES}/node0/meminfo", b"nothing"),
        (f"{NODES}/node0/distance", b"10 far"),
        pytest.param(f"{NODES}/node0/distance", b"10 " * MIB, id="huge"),
    ],
)
def test_a_damaged_file_is_named(tree, path, content):
    (tree / path).write_bytes(content)
    with pytest.raises(InputError, match=path):
        read_machine(tree)
