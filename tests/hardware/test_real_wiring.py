"""Real hosts, against what hwloc, nvidia-smi and their vendors say of them."""

import json
import re
from xml.etree import ElementTree

import pytest

from agent.core.affinity.paths import path_between
from testbed.hardware import CONNECTX_7, GB200, H100, Device, write_function, write_nic_names
from tests.hardware.support import cli, devices_in, empty_host, matrix_in, show_json, unpack
from tests.hardware.test_captured_hosts import HOSTS

GPU_HOSTS = ["aws-g5", "aws-p4d", "aws-p5", "dgx2", "power9-v100"]
# These captures lack the config file of some bridges, so hwloc misses them. The kernel's paths have them.
LACK_BRIDGE_FILES = {"nvidia-gpu-1n", "xeon-2n-ib-switches", "xeon-2n-sriov"}


@pytest.fixture
def captures(shared_data):
    return shared_data / "gpu-topologies"


def assert_same_functions(devices, functions, hwloc_has_every_bridge=True):
    gpus = [f["address"] for f in functions if f["vendor"] == "10de" and f["class"].startswith("03")]
    nics = [f["address"] for f in functions if f["class"].startswith("02")]
    assert ([gpu.pci for gpu in devices.gpus], [nic.pci for nic in devices.nics]) == (gpus, nics)
    expected = {function["address"]: function for function in functions}
    for device in devices.all:
        upstream = expected[device.pci]["hwloc_upstream"][1:]
        assert list(device.bridges[: None if hwloc_has_every_bridge else len(upstream)]) == upstream
    for nic in devices.nics:
        assert {nic.rdma, *nic.netdevs} - {None} == set(expected[nic.pci]["hwloc_os_devices"])
    return expected


@pytest.mark.parametrize("host", GPU_HOSTS)
def test_devices_of_gpu_hosts(host, captures, tmp_path):
    devices = devices_in(unpack(captures / f"{host}.sysfs.tar.xz", tmp_path))
    functions = json.loads((captures / f"{host}.hwloc.expected.json").read_text())["pci"]
    expected = assert_same_functions(devices, functions)
    assert devices.gpus
    for device in devices.all:
        nodes = expected[device.pci]["hwloc_local_nodes"]
        assert device.numa_node == (nodes[0] if len(nodes) == 1 else None)


@pytest.mark.parametrize("host", HOSTS)
def test_devices_of_other_hosts(host, shared_data, tmp_path):
    tree = unpack(shared_data / f"sysfs/{host}.tar.xz", tmp_path)
    devices = devices_in(tree)
    truth = json.loads((shared_data / f"sysfs/{host}.expected.json").read_text())
    expected = assert_same_functions(devices, truth.get("pci") or [], host not in LACK_BRIDGE_FILES)
    only_node = truth["numa_node_ids"][0] if len(truth["numa_node_ids"]) == 1 else None
    for device in devices.all:
        below_root = (tree / "bus/pci/devices" / device.pci).resolve().relative_to(tree / "devices").parts[1:]
        assert (*device.bridges, device.pci) == below_root
        kernel = expected[device.pci]["numa_node"]
        assert device.numa_node == (kernel if kernel >= 0 else only_node)


def test_every_gpu_host_is_listed(captures):
    assert sorted(path.name.split(".")[0] for path in captures.glob("*.tar.xz")) == GPU_HOSTS


def pairs(devices):
    names = {nic.pci: nic.name for nic in devices.nics}
    return [([names[nic] for nic in gpu.nearest_nics], gpu.nic_path) for gpu in devices.gpus]


def test_p5_has_four_efas_on_each_gpus_switch(captures, tmp_path):
    devices = devices_in(unpack(captures / "aws-p5.sysfs.tar.xz", tmp_path))
    gpu_buses = [int(gpu.pci[5:7], 16) for gpu in devices.gpus]
    assert pairs(devices) == [([f"rdmap{bus - back}s0" for back in (4, 3, 2, 1)], "PIX") for bus in gpu_buses]


@pytest.mark.parametrize(("nccl", "path"), [(None, "PHB"), ("aws-p4d.nccl.xml", "PIX")])
def test_p4d_pairs_as_aws_says(captures, tmp_path, nccl, path):
    devices = devices_in(unpack(captures / "aws-p4d.sysfs.tar.xz", tmp_path), nccl and captures / nccl)
    assert pairs(devices) == [([f"rdmap{bus}s27"], path) for bus in (16, 16, 32, 32, 144, 144, 160, 160)]


def test_g5_is_placed_by_the_vendors_file_alone(captures, tmp_path):
    tree = unpack(captures / "aws-g5.sysfs.tar.xz", tmp_path)
    assert {gpu.numa_node for gpu in devices_in(tree).gpus} == {None}
    gpus = devices_in(tree, captures / "aws-g5.nccl.xml").gpus
    assert [(gpu.numa_node, gpu.nic_path) for gpu in gpus] == [(0, "SYS")] * 4 + [(1, "PHB")] * 4
    assert {gpu.numa_source for gpu in gpus} == {"nccl"}


def test_power9_pairs_by_its_sparse_nodes(captures, tmp_path):
    devices = devices_in(unpack(captures / "power9-v100.sysfs.tar.xz", tmp_path))
    assert pairs(devices) == [(["mlx5_0", "mlx5_1"], "NODE")] * 2 + [(["mlx5_2", "mlx5_3"], "NODE")] * 2


def test_dgx2_has_nested_switches(captures, tmp_path):
    first, *others = devices_in(unpack(captures / "dgx2.sysfs.tar.xz", tmp_path)).gpus
    assert [path_between(first, gpu) for gpu in others] == ["PIX", "PXB", "PXB"] + ["NODE"] * 4 + ["SYS"] * 8


def functions_in_lspci(text):
    """The path and name of each line's function in `lspci -tv`. A bus holds to the right of its bracket."""
    buses = []  # column, path of the bridge, bus
    for line in text.split("\n\n")[0].splitlines()[2:]:
        drawing, name = re.split(r"(?<=\.[0-7])  ", line) if re.search(r"\.[0-7]  ", line) else (line, None)
        for token in re.finditer(r"\[0000:(..)\]|(\w\w\.[0-7])(?:-\[(\w\w))?", drawing):
            buses = [bus for bus in buses if bus[0] < token.start()]
            if token[1]:
                buses.append((token.start(), (f"pci0000:{token[1]}",), token[1]))
                continue
            path = (*buses[-1][1], f"0000:{buses[-1][2]}:{token[2]}")
            if token[3]:
                buses.append((token.start(), path, token[3]))
        if name:
            yield path, name


@pytest.mark.parametrize(("name", "node_ids"), [("2gpu-1n", (0,)), ("4gpu-2n", (0, 1))])
def test_rtx6000ada_matrices_cell_by_cell(captures, tmp_path, name, node_ids):
    text = (captures / f"rtx6000ada-{name}.txt").read_text()
    cores = len(re.search(r"node 0 cpus: (.*)", text)[1].split())
    tree, spec = empty_host(tmp_path, node_ids, cores_per_node=cores, threads_per_core=1)
    nodes = dict(re.findall(r"^(\w\w:\w\w)\.0 .*\n +NUMA node: (\d)", text, re.MULTILINE))
    kinds = {
        "RTX 6000": ("0x030000", "0x10de", "0x26b1"),
        "Audio": ("0x040300", "0x10de", "0x22ba"),
        "ConnectX": ("0x020000", "0x15b3", "0x1021"),
        "X710": ("0x020000", "0x8086", "0x15ff"),
        "ASPEED": ("0x030000", "0x1a03", "0x2000"),
    }
    rdma = (f"mlx5_{number}" for number in range(9))
    for path, title in functions_in_lspci(text):
        identity = next((ids for word, ids in kinds.items() if word in title), ("0x060000", "0x1022", "0x1"))
        device = Device(next(rdma) if "ConnectX" in title else "", int(nodes.get(path[-1][5:10], -1)), path)
        write_function(tree, spec, device, identity)
        if device.id:
            write_nic_names(tree, device, f"eth-{device.id}")

    (ours, our_affinity), (theirs, their_affinity) = matrix_in(cli("show", "--sysfs", tree)), matrix_in(text)
    assert len(theirs) == (4 * len(node_ids)) ** 2
    assert ours == theirs
    for row, (cpus, node, _) in ((row, words) for row, words in their_affinity.items() if "GPU" in row):
        assert our_affinity[row] == [node, cpus]


def test_gb200_has_two_zones_and_pairs_by_node(captures, tmp_path):
    tree, spec = empty_host(tmp_path, cpuless_nodes=GB200.cpuless_nodes)
    text = (captures / "oci-gb200.txt").read_text()
    for address, root, node in re.findall(r"\| gpu-\d \| (\S+) \| (\S+) \| (\d)", text):
        write_function(tree, spec, Device("", int(node), (root, f"{address[:4]}:00:00.0", address)), H100)
    for name, address, node, root in re.findall(r"\| (rdma\d) \| (\S+) \| (\d) \| (\S+)", text):
        nic = Device(name, int(node), (root, f"{address[:4]}:00:00.0", address))
        write_function(tree, spec, nic, CONNECTX_7)
        write_nic_names(tree, nic, name)

    shown = show_json("--sysfs", tree)
    assert [node["zone"] for node in shown["numa_nodes"]] == ["node-0", "node-1"] + [None] * 32
    near = [([f"rdma{n}" for n in range(first, first + 4)], "NODE") for first in (0, 0, 4, 4)]
    assert pairs(devices_in(tree)) == near


@pytest.mark.parametrize(
    ("size", "nodes", "paths"),
    [
        ("ndv4", [1, 1, 0, 0, 3, 3, 2, 2], ["PIX"] * 8),
        ("ndv2", [0] * 4 + [1] * 4, ["NODE"] * 4 + ["SYS"] * 4),
        ("ncv4", [0, 1, 2, 3], [None] * 4),
    ],
)
def test_azure_hides_everything_until_given_its_file(captures, tmp_path, size, nodes, paths):
    file = captures / f"azure-{size}.nccl.xml"
    tree, spec = empty_host(tmp_path, tuple(sorted(set(nodes))))
    for number, pci in enumerate(ElementTree.parse(file).iter("pci")):
        address, identity = pci.get("busid"), {"0x030200": H100, "0x020700": CONNECTX_7}.get(pci.get("class"))
        root = f"LNXSYSTM:00/LNXSYBUS:00/ACPI0004:00/VMBUS:00/0000{number:04}-0000/pci{address[:7]}"
        if identity:
            write_function(tree, spec, Device("", -1, (root, address)), identity)

    assert {(gpu.numa_node, gpu.nearest_nics, gpu.nic_path) for gpu in devices_in(tree).gpus} == {
        (None, (), None)
    }
    gpus = devices_in(tree, file).gpus
    assert ([gpu.numa_node for gpu in gpus], [gpu.nic_path for gpu in gpus]) == (nodes, paths)
    if size == "ndv4":
        assert gpus[0].nearest_nics == ("0101:00:00.0", "0102:00:00.0")
