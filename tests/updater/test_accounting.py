"""Hosts and kubelet answers on which nfd-topology-updater or resource-topology-exporter go wrong."""

import json
from dataclasses import replace

import pytest

from agent.core.cpulist import parse_cpulist
from testbed.fake_kubelet import device, listed_pod, memory_block
from testbed.hardware import GB200, GIB, MIB
from testbed.nrt import amounts, attributes
from tests.updater.support import GPU, HOST, expect, expect_free, summary

NIC = "example.com/nic"


def offer_devices(node, entries):
    node.kubelet.allocatable = node.kubelet.allocatable | {"devices": entries}
    node.report_status()


def numa_ids(nrt):
    return {zone["name"]: attributes(zone)["topology-agent/numa-id"] for zone in nrt["zones"]}


def test_sparse_ids_become_zones_without_gaps(make_node, scan_once):
    node = make_node(replace(HOST, node_ids=(0, 16)))
    node.add_pod("a", numa=16, gpus=3)
    nrt = scan_once(node)
    assert numa_ids(nrt) == {"node-0": "0", "node-1": "16"}
    assert summary(nrt, GPU) == [(4, 4, 4), (4, 4, 1)]
    assert nrt["zones"][0]["costs"] == [{"name": "node-0", "value": 10}, {"name": "node-1", "value": 21}]


def test_34_numa_nodes_give_two_zones(make_node, scan_once):
    nrt = scan_once(make_node(GB200))
    assert numa_ids(nrt) == {"node-0": "0", "node-1": "1"}
    assert amounts(nrt, "memory", "capacity") == [478 * GIB] * 2
    assert [len(zone["costs"]) for zone in nrt["zones"]] == [2, 2]
    assert parse_cpulist(attributes(nrt)["topology-agent/other-numa-nodes"]) == set(range(2, 34))
    assert len(json.dumps(nrt)) < 8192


def test_every_hugepage_size_and_hybrid_cores(make_node, scan_once):
    node = make_node(replace(HOST, hugepages={64 * 1024: 16, 32 * MIB: 2, 16 * GIB: 1}))
    (node.sysfs / "devices/cpu_atom").mkdir()
    (node.sysfs / "devices/cpu_atom/cpus").write_text("12-19\n")
    nrt = scan_once(node)
    for resource, size in {
        "hugepages-64Ki": MIB,
        "hugepages-32Mi": 64 * MIB,
        "hugepages-16Gi": 16 * GIB,
    }.items():
        assert summary(nrt, resource) == [(size, size, size)] * 2
    assert attributes(nrt)["cpu_atom"] == "12-19"


def test_a_device_plugin_that_registers_late_and_then_goes(node, start_agent):
    gpus = node.kubelet.allocatable["devices"]
    offer_devices(node, [])
    agent = start_agent(node)
    expect_free(agent, node, [14, 16], "cpu")

    offer_devices(node, gpus)
    expect_free(agent, node, [4, 4])

    offer_devices(node, [])
    expect_free(agent, node, [0, 0])  # a resource that no zone lists would pass the scheduler's filter


def test_gpus_that_turn_unhealthy(node, start_agent):
    node.add_pod("holds-gpu-0")
    agent = start_agent(node)
    expect_free(agent, node, [3, 4])

    def allocatable_and_free():
        return [zone[1:] for zone in summary(node.nrt(), GPU)]

    offer_devices(node, [device(gpu.id, gpu.node) for gpu in HOST.gpus[:-1]])  # a free one
    expect(agent, allocatable_and_free, [(4, 3), (3, 3)])

    offer_devices(node, [device(gpu.id, gpu.node) for gpu in HOST.gpus[1:-1]])  # the one in use
    expect(agent, allocatable_and_free, [(3, 3), (3, 3)])


def test_a_pod_missing_from_the_api_still_counts(node, start_agent):
    node.kubelet.pods = [listed_pod("static", {"devices": [device("GPU-0", 0)], "cpu_ids": [1, 17]})]
    agent = start_agent(node)
    expect_free(agent, node, [3, 4])
    node.add_pod("a")
    expect_free(agent, node, [2, 4])
    expect_free(agent, node, [10, 16], "cpu")


def test_a_finished_pod_that_an_old_kubelet_still_lists_is_free(node, start_agent):
    node.add_pod("done", gpus=0, cpus=4)
    node.add_pod("failed", numa=1, gpus=0, cpus=6)
    agent = start_agent(node)
    expect_free(agent, node, [10, 10], "cpu")
    node.finish_pod("done", stays_listed=True)
    node.finish_pod("failed", "Failed", stays_listed=True)
    expect_free(agent, node, [14, 16], "cpu")


def test_odd_devices(node, scan_once):
    nics = [device(id_, numa, resource=NIC) for id_ in ("a", "b", "c") for numa in (0, 1)]
    nowhere = [device("0", resource="rdma/shared"), device("GPU-lost", 9), device("GPU-minus", -1)]
    offer_devices(node, [*node.kubelet.allocatable["devices"], *nics, *nowhere])
    twice = {"devices": [device("GPU-0", 0)], "cpu_ids": [1]}
    node.kubelet.pods = [
        listed_pod("twice", twice, twice, twice),
        listed_pod("wide", {"devices": nics[:4] + nowhere}),
    ]

    nrt = scan_once(node)

    assert summary(nrt, GPU) == [(4, 4, 3), (4, 4, 4)]
    assert amounts(nrt, "cpu") == [13, 16]
    assert summary(nrt, NIC) == [(3, 3, 1), (3, 3, 1)]
    assert summary(nrt, "rdma/shared") == []


@pytest.mark.parametrize("order", [1, -1])
def test_memory_across_two_nodes_is_charged_once(node, scan_once, order):
    wide = listed_pod("wide", {"memory": [memory_block(1100 * GIB, 0, 1)]})
    node.kubelet.pods = [wide, listed_pod("small", {"memory": [memory_block(GIB, 0)]})][::order]
    assert amounts(scan_once(node), "memory") == [0, (2 * 1019 - 1101) * GIB - 1124 * MIB]


def test_pod_level_pinning_includes_the_containers_shares(node, scan_once):
    share = {"cpu_ids": [8, 24], "memory": [memory_block(GIB, 1)]}
    whole = {"cpu_ids": [8, 9, 24, 25], "memory": [memory_block(4 * GIB, 1)]}
    node.kubelet.pods = [listed_pod("pinned", share) | whole]
    nrt = scan_once(node)
    assert amounts(nrt, "cpu") == [14, 12]
    assert amounts(nrt, "memory")[1] == 1015 * GIB


def test_managers_that_are_off(node, scan_once):
    node.kubelet.allocatable = {"devices": node.kubelet.allocatable["devices"]}
    node.kubelet_config.write_text("kind: KubeletConfiguration\ntopologyManagerPolicy: single-numa-node\n")

    nrt = scan_once(node)
    assert summary(nrt, "cpu") == [(16, 16, 16)] * 2
    assert summary(nrt, "memory") == [(1024 * GIB,) * 3] * 2
    assert {"cpu", "memory"} <= set(attributes(nrt)["topology-agent/unmanaged"].split(","))

    nrt = scan_once(node, "--omit-unmanaged")
    assert [[entry["name"] for entry in zone["resources"]] for zone in nrt["zones"]] == [[GPU], [GPU]]


@pytest.mark.parametrize(
    "case",
    [
        "02-qos",
        "08-sidecar",
        "10-one-container-exited-and-crashloop",
        "11-topology-affinity-error",
        "13-pending-no-image",
        "15-finished-gate-off",
    ],
)
def test_recordings_of_a_real_kubelet_match_its_checkpoints(make_node, shared_data, scan_once, case):
    node = make_node()
    recording = json.loads((shared_data / f"kubelet/{case}.json").read_text())
    node.kubelet.replay(recording)
    node.kubelet.pods = [pod | {"namespace": node.namespace} for pod in node.kubelet.pods]
    for pod in recording["pods"]:
        name = pod["metadata"]["name"]
        node.bind_pod({"metadata": {"name": name, "namespace": node.namespace}, "spec": pod["spec"]})
        path = f"/api/v1/namespaces/{node.namespace}/pods/{name}/status"
        node.api.client.patch(path, {"status": pod["status"]})

    nrt = scan_once(node)

    live = {p["metadata"]["uid"] for p in recording["pods"] if p["status"]["phase"] in ("Pending", "Running")}
    checkpoints = recording["checkpoints"]

    def held(manager):
        entries = checkpoints[manager].get("entries", {})
        return [share for uid in live for share in entries.get(uid, {}).values()]

    cpus = {cpu for cpulist in held("cpu_manager_state") for cpu in parse_cpulist(cpulist)} | {0, 112}
    blocks = [block for share in held("memory_manager_state") for block in share if block["type"] == "memory"]
    devices = checkpoints["device-plugins/kubelet_internal_checkpoint"]["Data"]["PodDeviceEntries"] or []
    for numa in (0, 1):
        gpus = {id_ for e in devices if e["PodUID"] in live for id_ in e["DeviceIDs"].get(str(numa), [])}
        memory = checkpoints["memory_manager_state"]["machineState"][str(numa)]["memoryMap"]["memory"]
        used = sum(block["size"] for block in blocks if block["numaAffinity"] == [numa])
        assert amounts(nrt, "cpu")[numa] == len(set(node.host.node_cpus(numa)) - cpus)
        assert amounts(nrt, GPU)[numa] == 4 - len(gpus)
        assert amounts(nrt, "memory")[numa] == memory["allocatable"] - used
