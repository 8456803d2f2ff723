"""`show` and `snapshot` on trees and files."""

import json
import shutil
import subprocess

import pytest

from agent.cli.show_text import render
from agent.core.affinity.overview import as_json, overview_of_nrt
from agent.core.errors import InputError
from testbed.agent_process import SCRIPTS
from testbed.hardware import GIB, MIB, HostSpec, make_sysfs
from testbed.nvml import gpus_of
from tests.hardware.support import SMALL, cli, matrix_in, put, show_json, unpack


def test_the_fixed_json_keys(small):
    shown = show_json("--sysfs", small)
    node = {"id": 1, "cpus": [2, 3, 6, 7], "memory_bytes": 1024 * GIB, "distances": {"0": 21, "1": 10}}
    assert shown["numa_nodes"][1] == node | {"zone": "node-1", "hugepages": {str(2 * MIB): 512, str(GIB): 4}}
    gpu = {"pci": "0000:33:00.0", "numa_node": 1, "nearest_nics": ["0000:34:00.0"], "nic_path": "PIX"}
    assert shown["gpus"][2] | gpu == shown["gpus"][2]
    nic = {"pci": "0000:34:00.0", "numa_node": 1, "rdma": "mlx5_2", "netdevs": ["ib2"]}
    assert shown["nics"][2] | nic == shown["nics"][2]


def test_this_machine():
    assert cli("show").startswith("Zones\n")


@pytest.mark.parametrize("host", ["aws-p5", "dgx2"])
def test_large_hosts_fit_120_columns_in_one_matrix(shared_data, tmp_path, host):
    tree = unpack(shared_data / f"gpu-topologies/{host}.sysfs.tar.xz", tmp_path)
    text = cli("show", "--sysfs", tree)
    assert max(map(len, text.splitlines())) <= 120
    cells, _ = matrix_in(text)
    assert cells[("NIC28-31", "GPU7") if host == "aws-p5" else ("GPU14", "GPU15")] == "PIX"


def test_32_gpus_and_nics_fit_too(tmp_path):
    text = cli(
        "show",
        "--sysfs",
        make_sysfs(tmp_path, HostSpec(cores_per_node=2, gpus_per_node=16, nics_per_node=16)),
    )
    assert max(map(len, text.splitlines())) <= 120
    assert text.count("PIX") == 32 + 32 + 1  # nearest NICs, matrix, legend


def test_narrow_links_are_pointed_out(small):
    put(small, SMALL.gpus[0].pci, current_link_width=8)
    put(small, SMALL.gpus[3].path[1], current_link_width=4)
    text = cli("show", "--sysfs", small)
    assert "GPU0 runs on 8 of its 16 lanes" in text
    assert "NIC3 has 16 lanes, but bridge 0000:40:01.0 above it has 4" in text


def test_an_nrt_without_devices_whose_cpus_are_unmanaged():
    cpu = {"name": "cpu", "capacity": "8", "allocatable": "8", "available": "8"}
    overview = overview_of_nrt(
        {
            "attributes": [{"name": "topology-agent/unmanaged", "value": "cpu"}],
            "zones": [{"name": "node-0", "type": "Node", "resources": [cpu]}],
        }
    )
    text, [node] = " ".join(render(overview, 120).split()), as_json(overview)["numa_nodes"]
    assert "cpu unmanaged" in text
    assert "another updater wrote this NRT" in text
    assert "No GPU was found" not in text
    assert (node["resources"]["cpu"]["available"], node["memory_bytes"]) == (None, None)


def test_a_name_cannot_drive_the_terminal(small):
    put(small, SMALL.nics[0].pci, **{"net__a\x1b]0;x\x07\nb__speed": 1})
    text = cli("show", "--sysfs", small)
    assert r"a\x1b]0;x\x07\nb" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_snapshot_shows_the_same(small, driver, tmp_path, output):
    driver.answer(gpus_of(SMALL), mig={0: ["MIG-a"]})
    put(small, SMALL.gpus[0].pci, numa_node=-1)
    nccl, file = tmp_path / "nccl.xml", tmp_path / "snapshot.json"
    nccl.write_text(f'<system><cpu numaid="1"><pci busid="{SMALL.gpus[0].pci}"/></cpu></system>')
    source = "--sysfs", small, "--nvidia-driver-root", driver.root, "--nccl-topology", nccl
    direct = cli("show", "-o", output, *source)
    cli("snapshot", "-o", file, *source)
    shutil.rmtree(small)
    assert cli("show", "-o", output, "--snapshot", file) == direct
    assert "NV18" in direct
    assert "nccl" in direct


def test_a_snapshot_of_a_kernel_without_numa_keeps_its_memory(small, tmp_path):
    shutil.rmtree(small / "devices/system/node")
    (tmp_path / "saved").write_text(cli("snapshot", "--sysfs", small), encoding="utf-16", newline="\r\n")
    assert show_json("--snapshot", tmp_path / "saved")["numa_nodes"][0]["memory_bytes"] == 2048 * GIB


def test_a_snapshot_has_no_mac_serial_or_environment(small, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "c0ffee")
    private = {"net__enx02c0ffee0001__address": "02:c0:ff:ee:00:01", "serial_number": "c0ffee"}
    put(small, SMALL.nics[0].pci, **private, infiniband__mlx5_0__node_guid="c0ffee")
    cli("snapshot", "--sysfs", small, "-o", tmp_path / "saved")
    assert "c0ffee" not in (tmp_path / "saved").read_text().replace(":", "")
    assert show_json("--snapshot", tmp_path / "saved")["nics"][0]["netdevs"] == ["enx-hidden0", "ib0"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "is not a snapshot"),
        ({"version": 2}, "format version 2"),
        ({"sysfs": {}}, "damaged"),
        ({"sysfs": {"folders": {}, "links": {}, "files": {}, "total_memory": 0}}, "damaged"),
        ({"driver": [{"pci": "0000:13:00.0", "minor": "x"}]}, "damaged"),
        ({"nccl": {"a": 1}}, "damaged"),
        ({"padding": " " * 2**24}, "larger than 16 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_snapshot_is_refused(small, tmp_path, change, cause):
    (tmp_path / "saved").write_text(json.dumps(json.loads(cli("snapshot", "--sysfs", small)) | change))
    with pytest.raises(InputError, match=cause):
        cli("show", "--snapshot", tmp_path / "saved")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("show --sysfs nowhere", "does not exist"),
        ("show --snapshot nowhere", "cannot read"),
        ("show --sysfs=", "is empty"),
        ("show --sysfs a --node b", "each name a machine"),
        ("show --context a", "add --node"),
        ("show -o yaml", "not one of"),
        ("snapshot -o nowhere/file", "cannot write"),
    ],
)
def test_bad_usage_is_one_line(tmp_path, arguments, cause):
    command = [SCRIPTS / "topology-agent", *arguments.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout, cause in line) == (2, "", True)
