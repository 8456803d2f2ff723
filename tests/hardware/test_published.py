"""The published form: what survives the trip, and what a node is called."""

import json
from dataclasses import replace

import pytest

from agent.core.affinity.devices import Gpu, GpuDetails
from agent.core.affinity.identity import model_of, os_of, service_of
from agent.core.affinity.published import GPUS, build_facts, read_devices
from agent.core.nrt import build_nrt
from agent.core.policy import Policy
from agent.core.zones import build_zones
from agent.hardware.machine import read_machine
from testbed.hardware import write_vfs
from tests.hardware.support import SMALL, devices_in, put


def test_devices_survive_the_trip(small):
    put(small, SMALL.gpus[0].path[1], current_link_width=4)
    put(small, SMALL.gpus[3].pci, numa_node=-1, current_link_width=8)
    put(small, SMALL.nics[1].pci, infiniband__mlx5_1__ports__1__rate="2.5 Gb/sec")
    write_vfs(small, SMALL.nics[0], 2)
    told = {
        "pci": SMALL.gpus[0].pci,
        "uuid": "GPU-a",
        "model": 'A "GPU"',
        "minor": 0,
        "memory_mib": 1,
        "mig": [],
    }
    told |= {"nvlink_gpus": [SMALL.gpus[1].pci], "nvlink_switches": [""], "fabric": "ready", "clique": "u.1"}
    machine, devices = read_machine(small), devices_in(small, driver=[told])

    nrt = build_nrt("n", build_zones(machine, {}), Policy(), {}, build_facts(machine, devices, None))
    back = read_devices(json.loads(json.dumps(nrt)))

    assert back.gpus == tuple(replace(g, bridges=(), link=replace(g.link, speed=None)) for g in devices.gpus)
    assert back.nics == tuple(replace(nic, bridges=(), children=(), pci_id="") for nic in devices.nics)
    [unplaced] = json.loads(next(pair["value"] for pair in nrt["attributes"] if pair["name"] == GPUS))
    assert unplaced["pci"] == SMALL.gpus[3].pci


@pytest.mark.parametrize(
    "value", ["", "7", "[7]", "[{}]", '[{"pci":"x"}]', '[{"pci":"0000:01:00.0","via":1}]']
)
def test_damaged_attributes_are_a_value_error(value):
    with pytest.raises(ValueError, match="not as the agent writes it"):
        read_devices({"attributes": [{"name": GPUS, "value": value}]})


def test_the_model_comes_from_the_best_source():
    gpu = Gpu(pci="0000:01:00.0", pci_id="10de:2330", buses=("0000:01",))
    node = {"metadata": {"labels": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb-SHARED"}}}
    assert model_of(replace(gpu, details=GpuDetails(model="M")), node) == ("M", "nvml")
    assert model_of(gpu, node) == ("NVIDIA-H100-80GB-HBM3", "label")
    assert model_of(gpu) == ("NVIDIA H100", "pci-id")
    assert model_of(replace(gpu, pci_id="8086:0bd5"), node) == (None, None)


@pytest.mark.parametrize(
    ("provider", "image", "expected"),
    [
        ("aws:///us-east-1a/i-0", "Amazon Linux 2023.6.20250203", ("eks", "amazonlinux")),
        ("gce://p/z/n", "Container-Optimized OS from Google", ("gke", "cos")),
        ("azure:///subscriptions/0", "Ubuntu 22.04.5 LTS", ("aks", "ubuntu")),
        ("ocid1.instance.oc1", "Oracle Linux Server 8.10", ("oke", "ol")),
        ("linode://1", "Debian GNU/Linux 12 (bookworm)", ("lke", "debian")),
        ("kind://docker/kind/n", "Red Hat Enterprise Linux CoreOS 418", ("kind", "rhcos")),
        (None, "", (None, None)),
    ],
)
def test_service_and_os(provider, image, expected):
    node = {"spec": {"providerID": provider}, "status": {"nodeInfo": {"osImage": image}}}
    assert (service_of(node), os_of(node)) == expected
