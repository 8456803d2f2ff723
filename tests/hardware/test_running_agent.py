"""What a running agent publishes of its hardware, on a real API server."""

import json
import shutil

import psutil
import pytest

from agent.core.affinity.published import CLIQUE, FABRIC_STATE, GPU_COUNT, GPU_MODEL, read_devices
from agent.core.errors import InputError
from testbed.hardware import GPU_RESOURCE, HostSpec
from testbed.nrt import amounts, attributes
from testbed.nvml import CLUSTER, bus_id, fabric, gpus_of
from tests.hardware.support import SMALL, cli, matrix_in, put, show_json, unpack
from tests.updater.support import FAST_POLL

READY = {FABRIC_STATE: "ready", CLIQUE: f"{CLUSTER}.7"}


@pytest.fixture
def node(make_node):
    return make_node(SMALL)


def wait_for_labels(agent, node, labels):
    def published():
        nrt = node.nrt()
        return nrt if nrt and nrt["metadata"].get("labels") == labels else None

    return agent.wait_for(published, f"labels {labels}", timeout=90)


def report_gpu_unhealthy(node):
    offer = node.kubelet.allocatable
    node.kubelet.allocatable = offer | {"devices": offer["devices"][1:]}


def test_a_driver_that_arrives_late_and_a_fabric_that_settles(node, start_agent, future_driver):
    agent = start_agent(node, FAST_POLL, nvidia_driver_root=future_driver.root)
    facts = attributes(wait_for_labels(agent, node, {FABRIC_STATE: "unknown"}))
    assert (facts[GPU_MODEL], facts[GPU_COUNT]) == ("NVIDIA H100", "4")
    agent.wait_for_line("NVML", "was not found")

    future_driver.answer([gpu | {"fabric": fabric(state=2)} for gpu in gpus_of(SMALL)])
    future_driver.install()
    wait_for_labels(agent, node, {FABRIC_STATE: "pending"})
    future_driver.answer(gpus_of(SMALL))
    assert attributes(wait_for_labels(agent, node, READY))[GPU_MODEL] == "NVIDIA H100 80GB HBM3"
    assert agent.process.pid not in future_driver.callers()


def test_a_restart_a_flapping_driver_and_an_idle_link_write_nothing(node, start_agent, driver):
    put(node.sysfs, SMALL.gpus[0].pci, numa_node=-1)
    gpus = [gpu | {"cpus": "0-1"} for gpu in gpus_of(SMALL)]
    driver.answer(gpus, mig={1: ["MIG-a"]})
    first = start_agent(node, nvidia_driver_root=driver.root)
    before = wait_for_labels(first, node, READY)
    assert read_devices(before).gpus[0].numa_source == "nvml"
    assert first.stop() == 0

    driver.answer(gpus, init="!9")
    agent = start_agent(node, FAST_POLL, nvidia_driver_root=driver.root)
    agent.wait_for_line("is up to date")
    put(node.sysfs, SMALL.gpus[1].pci, current_link_speed="2.5 GT/s PCIe")
    agent.wait_for_line("NVML", "Driver Not Loaded")
    driver.answer([gpus[0] | {"link5": "!15"}, gpus[1] | {"uuid": "!crash"}])
    agent.wait_for_line("NVML", "GPU is lost", timeout=90)
    driver.answer(gpus, mig={1: ["MIG-a"]})
    agent.wait_for_line("NVML: recovered", timeout=90)

    assert agent.status("/readyz") == 200
    assert agent.stop() == 0
    assert node.nrt() == before


def test_a_hung_driver_holds_up_neither_writes_nor_the_exit(node, start_agent, driver):
    driver.answer([], init="!hang")
    agent = start_agent(node, nvidia_driver_root=driver.root)
    [child] = agent.wait_for(driver.callers, "NVML to be asked")
    node.add_pod("train", numa=1, gpus=2)
    agent.wait_for(lambda: amounts(node.nrt(), GPU_RESOURCE) == [2, 0], "the pod's GPUs")
    assert psutil.pid_exists(child)
    assert agent.stop() == 0
    assert not psutil.pid_exists(child)
    assert "Traceback" not in agent.log


def test_changes_of_links_and_of_the_kubelets_devices_are_published(node, start_agent, driver):
    agent = start_agent(node, FAST_POLL, nvidia_driver_root=driver.root)
    wait_for_labels(agent, node, READY)
    put(node.sysfs, SMALL.nics[0].pci, infiniband__mlx5_0__ports__1__state="1: DOWN")
    agent.wait_for(lambda: read_devices(node.nrt()).nics[0].state == "down", "the dead port")
    assert len(driver.callers()) == 1

    driver.answer(gpus_of(SMALL), mig={0: ["MIG-a", "MIG-b"]})
    report_gpu_unhealthy(node)
    agent.wait_for(lambda: read_devices(node.nrt()).gpus[0].details.mig_count == 2, "the MIG instances")


def test_no_child_on_a_node_without_nvidia_gpus(node, start_agent, driver):
    for gpu in SMALL.gpus:
        put(node.sysfs, gpu.pci, vendor="0x1002")
    agent = start_agent(node, FAST_POLL, nvidia_driver_root=driver.root)
    wait_for_labels(agent, node, {FABRIC_STATE: "unsupported"})
    report_gpu_unhealthy(node)
    agent.wait_for(lambda: amounts(node.nrt(), GPU_RESOURCE) == [1, 2], "the unhealthy GPU")
    with pytest.raises(TimeoutError):
        agent.wait_for(driver.callers, "a child", timeout=2)


def test_show_reads_from_the_cluster_what_it_reads_on_the_node(api, node, start_agent, driver):
    agent = start_agent(node, nvidia_driver_root=driver.root)
    wait_for_labels(agent, node, READY)
    node.add_pod("train", numa=1, gpus=1)
    agent.wait_for(lambda: amounts(node.nrt(), GPU_RESOURCE) == [2, 1], "the pod's GPU")
    there = "--node", node.name, "--kubeconfig", api.kubeconfig
    here = "--sysfs", node.sysfs, "--nvidia-driver-root", driver.root

    assert matrix_in(cli("show", *there)) == matrix_in(cli("show", *here))
    assert "nvidia.com/gpu 2 of 2 1 of 2" in " ".join(cli("show", *there).split())
    remote, local = show_json(*there), show_json(*here)
    for entry in remote["numa_nodes"]:
        assert entry.pop("resources")[GPU_RESOURCE]["available"] == 2 - entry["id"]
    assert (remote["numa_nodes"], remote["fabric"]) == (local["numa_nodes"], local["fabric"])
    with pytest.raises(InputError, match="no NodeResourceTopology named other"):
        cli("show", "--node", "other", "--kubeconfig", api.kubeconfig)


@pytest.mark.parametrize(("host", "limit"), [("8 GPUs and 8 NICs", 8192), ("aws-p5", 16384)])
def test_the_whole_object_stays_small(request, make_node, start_agent, driver, tmp_path, host, limit):
    node = make_node(HostSpec())
    if host == "aws-p5":
        shutil.rmtree(node.sysfs)
        unpack(request.getfixturevalue("shared_data") / "gpu-topologies/aws-p5.sysfs.tar.xz", node.folder)
        give_links_and_ports(node.sysfs)
    addresses = [gpu["pci"] for gpu in show_json("--sysfs", node.sysfs)["gpus"]]
    uuids = (f"GPU-{CLUSTER[:-1]}{number}" for number in range(8))
    gpus = zip(gpus_of(node.host), addresses, uuids, strict=True)
    driver.answer([gpu | {"pci": bus_id(pci), "uuid": uuid} for gpu, pci, uuid in gpus])

    nrt = wait_for_labels(start_agent(node, nvidia_driver_root=driver.root), node, READY)

    size = len(json.dumps(nrt, separators=(",", ":")))
    print(f"{host}: {size} bytes")
    assert size <= limit


def give_links_and_ports(tree):
    """The capture has neither, and a real host's would add to the object."""
    link = {f"{side}_link_width": 16 for side in ("current", "max")}
    link |= {f"{side}_link_speed": "32.0 GT/s PCIe" for side in ("current", "max")}
    for function in (tree / "bus/pci/devices").iterdir():
        put(tree, function.name, **link)
        for rdma in function.glob("infiniband/*"):
            port = f"infiniband__{rdma.name}__ports__1__"
            put(tree, function.name, **{port + "state": "4: ACTIVE", port + "rate": "100 Gb/sec (4X EDR)"})
        for netdev in function.glob("net/*"):
            put(tree, function.name, **{f"net__{netdev.name}__operstate": "up"})
