"""What is written, and when."""

import json
import random

import psutil
import pytest
import yaml

from testbed.crds import NRTS, install_crd, remove_crd
from testbed.hardware import GIB, MIB
from testbed.lab import pods
from testbed.nrt import amounts, attributes
from tests.updater.support import (
    FAST_POLL,
    GPU,
    expect,
    expect_attribute,
    expect_free,
    node_as_owner,
    owners,
    published,
    summary,
    wait_for_scans,
)

FINGERPRINT = "nodeTopologyPodsFingerprint"


def test_the_first_write_is_at_once_and_whole(api, node, start_agent):
    node.add_pod("trainer", numa=1, gpus=3, cpus=4, memory=8 * GIB)
    events = api.client.watch(NRTS, timeout=30, fieldSelector=f"metadata.name={node.name}")
    start_agent(node, "-sleep-interval=0")

    nrt = next(events)["object"]

    assert [(zone["name"], zone["type"]) for zone in nrt["zones"]] == [("node-0", "Node"), ("node-1", "Node")]
    assert summary(nrt, GPU) == [(4, 4, 4), (4, 4, 1)]
    assert summary(nrt, "cpu") == [(16, 14, 14), (16, 16, 12)]
    assert summary(nrt, "memory") == [
        (1024 * GIB, 1019 * GIB - 1124 * MIB, 1019 * GIB - 1124 * MIB),
        (1024 * GIB, 1019 * GIB, 1011 * GIB),
    ]
    assert summary(nrt, "hugepages-1Gi") == [(4 * GIB,) * 3] * 2
    assert summary(nrt, "hugepages-2Mi") == [(GIB,) * 3] * 2
    assert nrt["zones"][1]["costs"] == [{"name": "node-0", "value": 21}, {"name": "node-1", "value": 10}]
    assert nrt["topologyPolicies"] == ["SingleNUMANodeContainerLevel"]
    assert attributes(nrt)["topologyManagerPolicy"] == "single-numa-node"
    assert attributes(nrt)["topologyManagerScope"] == "container"
    assert owners(nrt) == node_as_owner(node)
    for entries in (nrt["attributes"], *(zone["resources"] for zone in nrt["zones"])):
        assert entries == sorted(entries, key=lambda entry: entry["name"])


def test_watch_events_alone_drive_it(node, start_agent):
    agent = start_agent(node, "-sleep-interval=0")
    expect_free(agent, node, [4, 4])
    node.add_pod("a", gpus=2)
    expect_free(agent, node, [2, 4])
    node.add_pod("b", numa=1, gpus=4)
    expect_free(agent, node, [2, 0])
    node.finish_pod("a")
    expect_free(agent, node, [4, 0])
    node.delete_pod("b")
    expect_free(agent, node, [4, 4])
    expect_free(agent, node, [14, 16], "cpu")


def test_a_force_deleted_pod_leaves_the_api_before_it_leaves_list(api, node, start_agent):
    node.add_pod("a", gpus=2)
    agent = start_agent(node, "-sleep-interval=0")
    expect_free(agent, node, [2, 4])
    scans = node.kubelet.calls["List"]

    api.client.delete(f"/api/v1/namespaces/{node.namespace}/pods/a", gracePeriodSeconds="0")
    agent.wait_for(lambda: node.kubelet.calls["List"] > scans, "a scan that still lists the pod")
    node.kubelet.pods = []

    expect_free(agent, node, [4, 4])


def test_nothing_is_asked_written_or_logged_while_nothing_changes(api, node, make_node, account, start_agent):
    for index in range(4):
        node.add_pod(f"pod-{index}", numa=index % 2)
    own = account()
    agent = start_agent(node, FAST_POLL, kubeconfig=own.kubeconfig)
    expect_free(agent, node, [2, 2])

    def watched():
        return {request.resource for request in api.requests_by(own.user) if request.verb == "watch"}

    expect(agent, watched, {"pods", "nodes", "noderesourcetopologies"})
    agent.wait_for_line("NVML")  # the last line of start-up, from a child that nothing waits for
    wait_for_scans(agent, node, 5)
    requests, log = [request.uri for request in api.requests_by(own.user)], agent.log

    make_node(node.host).add_pod("elsewhere")
    api.client.patch(node.path, {"metadata": {"annotations": {"heartbeat": "1"}}})
    shuffled = random.Random(0).sample
    for _ in range(5):
        node.kubelet.pods = shuffled(node.kubelet.pods, 4)
        node.kubelet.allocatable = {key: shuffled(v, len(v)) for key, v in node.kubelet.allocatable.items()}
        wait_for_scans(agent, node, 3)

    assert [request.uri for request in api.requests_by(own.user)] == requests
    assert agent.log == log
    assert sum(request.is_write for request in api.requests_by(own.user)) == 1
    assert all(node.name in r.uri for r in api.requests_by(own.user) if r.verb in ("list", "watch"))


def test_a_restarted_agent_leaves_a_right_object_alone(api, node, account, start_agent):
    node.add_pod("a")
    first = start_agent(node)
    expect_free(first, node, [3, 4])
    first.stop()

    own = account()
    wait_for_scans(start_agent(node, FAST_POLL, kubeconfig=own.kubeconfig), node, 5)

    assert [request for request in api.requests_by(own.user) if request.is_write] == []


def test_an_edited_or_deleted_object_is_put_right(api, node, start_agent):
    agent = start_agent(node)
    zones = published(agent, node)["zones"]

    api.client.patch(node.nrt_path, {"zones": [{"name": "node-7", "type": "Node"}]})
    expect(agent, lambda: node.nrt()["zones"], zones)

    api.client.delete(node.nrt_path)
    assert published(agent, node)["zones"] == zones


def test_the_owner_follows_a_node_that_is_made_again(api, node, start_agent):
    agent = start_agent(node)
    published(agent, node)
    api.client.delete(node.path)
    node.register()
    expect(agent, lambda: owners(node.nrt()), node_as_owner(node))


@pytest.mark.parametrize(
    ("informer", "counted"),
    [
        ("dedicated", ["kube-system/coredns-0", "default/nginx", "ml/trainer-0"]),
        ("shared", ["default/nginx"]),
    ],
)
def test_the_fingerprint_covers_the_pods_that_the_scheduler_counts(
    api, node, start_agent, cleanup, informer, counted
):
    # Computed by the scheduler's own Go library.
    fingerprint = {3: "pfp0v00118243867fbcdf3f0", 1: "pfp0v0016a5a78cfbc52d821"}[len(counted)]
    agent = start_agent(node, scheduler_informer=None if informer == "dedicated" else informer)
    expect_attribute(agent, node, FINGERPRINT, "pfp0v001ef46db3751d8e999")  # no pods

    node.bind_pod(pods.pod("pending", guaranteed=False, namespace=node.namespace))
    for namespace, name, phase in [
        ("kube-system", "coredns-0", "Succeeded"),
        ("ml", "trainer-0", "Failed"),
        ("default", "nginx", "Running"),
    ]:
        api.create_namespace(namespace)
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        node.bind_pod(pods.pod(name, guaranteed=False, namespace=namespace))
        cleanup.callback(api.client.delete, path, gracePeriodSeconds="0")
        api.client.patch(f"{path}/status", {"status": {"phase": phase}})

    expect_attribute(agent, node, FINGERPRINT, fingerprint)
    assert attributes(node.nrt())["nodeTopologyPodsFingerprintMethod"] == "all"


def test_a_matching_fingerprint_never_comes_with_old_zones(api, node, start_agent):
    agent = start_agent(node)
    empty = attributes(published(agent, node))[FINGERPRINT]
    events = api.client.watch(NRTS, timeout=30, fieldSelector=f"metadata.name={node.name}")

    node.add_pod("a", gpus=3)

    changed = next(event["object"] for event in events if attributes(event["object"])[FINGERPRINT] != empty)
    assert amounts(changed, GPU) == [1, 4]


def test_the_object_passes_our_crd_and_the_upstream_one(api, node, shared_data, scan_once, cleanup):
    node.add_pod("a")
    ours = scan_once(node)
    peers = [yaml.safe_load(path.read_text()) for path in sorted(shared_data.glob("peers/*.yaml"))]
    assert peers

    def stored(nrt):
        body = nrt | {"metadata": {"name": node.name}}
        answer = api.client.create(NRTS, body, dryRun="All", fieldValidation="Strict")
        return json.dumps({**answer, "metadata": None}, sort_keys=True)

    under_ours = [stored(nrt) for nrt in (ours, *peers)]
    remove_crd(api.client)
    cleanup.callback(remove_crd, api.client)
    install_crd(api.client, shared_data / "crds/noderesourcetopologies.yaml")

    assert [stored(nrt) for nrt in (ours, *peers)] == under_ours
    assert json.loads(under_ours[0]) == {**ours, "metadata": None}


def test_an_idle_agent_keeps_no_grpc_threads_and_still_hears_of_pods(node, start_agent):
    agent = start_agent(node)
    expect_free(agent, node, [4, 4])

    process = psutil.Process(agent.process.pid)
    node.add_pod("a", gpus=2)
    agent.wait_for(lambda: process.num_threads() > 6, "gRPC's threads")
    agent.wait_for(lambda: process.num_threads() <= 4, "gRPC's threads to end")
    node.delete_pod("a")
    expect_free(agent, node, [4, 4])
