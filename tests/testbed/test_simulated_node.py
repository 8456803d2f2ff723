"""The stand-in kubelet must really do what other tests count on it to do."""

import json

import grpc
import pytest

from agent.kubelet import podresources_pb2 as wire
from testbed.fake_kubelet import Fault


def call(kubelet, method, timeout=30):
    reply = wire.ListPodResourcesResponse if method == "List" else wire.AllocatableResourcesResponse
    with grpc.insecure_channel(f"unix:{kubelet.socket}") as channel:
        return reply.FromString(channel.unary_unary(f"/v1.PodResourcesLister/{method}")(b"", timeout=timeout))


def offer(kubelet):
    reply = call(kubelet, "GetAllocatableResources")
    return sorted(reply.cpu_ids), sorted(map(str, reply.devices)), sorted(map(str, reply.memory))


def test_it_offers_and_allocates_what_a_real_kubelet_did(node, shared_data):
    node.add_pod("first", cpus=2)
    node.add_pod("second", cpus=4)
    simulated = offer(node.kubelet), [pod.containers[0] for pod in call(node.kubelet, "List").pod_resources]

    node.kubelet.replay(json.loads((shared_data / "kubelet/08-sidecar.json").read_text()))

    assert simulated[0] == offer(node.kubelet)
    for ours, real in zip(simulated[1], call(node.kubelet, "List").pod_resources[0].containers, strict=True):
        assert (set(ours.cpu_ids), ours.devices) == (set(real.cpu_ids), real.devices)


@pytest.mark.parametrize(
    ("fault", "timeout", "details"),
    [(Fault.HANG, 0.3, "Deadline"), (Fault.RATE_LIMIT, 30, "rate limit"), (Fault.OVERSIZED, 30, "larger")],
)
def test_faults(node, fault, timeout, details):
    node.kubelet.fault = fault
    with pytest.raises(grpc.RpcError, match=details):
        call(node.kubelet, "List", timeout)


def test_a_restart_replaces_the_socket(node):
    inode = node.kubelet.socket.stat().st_ino
    node.kubelet.restart()
    assert node.kubelet.socket.stat().st_ino != inode
    assert not call(node.kubelet, "List").pod_resources
    assert node.kubelet.calls == {"List": 1}
