"""Shared by the tests that look at a running agent from outside."""

from dataclasses import replace

from testbed.apiserver import rule
from testbed.hardware import GPU_RESOURCE, HostSpec
from testbed.nrt import amounts, attributes

GPU = GPU_RESOURCE
NRT_GROUP, NRT_PLURAL = "topology.node.k8s.io", "noderesourcetopologies"
CRD_NAME = f"{NRT_PLURAL}.{NRT_GROUP}"

# 16 CPUs and 4 GPUs on each of two sockets. CPUs 0 and 16 are reserved.
HOST = HostSpec(cores_per_node=8)
ONE_SOCKET = replace(HOST, node_ids=(0,))

# Changes in the kubelet alone raise no event; this makes the safety poll find them soon.
FAST_POLL = "-sleep-interval=100ms"

_READ_CRDS = rule("apiextensions.k8s.io", "customresourcedefinitions", "get list watch")
_NFD_COMMON = [rule("", "nodes", "get list"), rule("", "namespaces", "get")]
_NFD_WATCHING = [
    *_NFD_COMMON,
    rule("", "pods", "get list watch"),
    rule("", "nodes/configz", "get"),
    _READ_CRDS,
]
ROLES = {
    "own": [
        rule("", "pods nodes", "get list watch"),
        rule(NRT_GROUP, NRT_PLURAL, "get list watch create patch delete"),
        _READ_CRDS,
    ],
    "nfd-0.18": [
        *_NFD_COMMON,
        rule("", "pods nodes/proxy", "get"),
        rule(NRT_GROUP, NRT_PLURAL, "create get update"),
    ],
    "nfd-0.19": [*_NFD_WATCHING, rule(NRT_GROUP, NRT_PLURAL, "create get update")],
    "nfd-head": [*_NFD_WATCHING, rule(NRT_GROUP, NRT_PLURAL, "create patch")],
}


def expect(agent, read, expected, timeout=30):
    """Waits until `read()` gives `expected`, for too short a time to see the default safety poll."""
    try:
        agent.wait_for(lambda: read() == expected, repr(expected), timeout)
    except TimeoutError:
        raise AssertionError(f"still {read()!r} after {timeout} s, not {expected!r}") from None


def expect_free(agent, node, expected, resource=GPU):
    expect(agent, lambda: amounts(node.nrt(), resource), expected)


def expect_attribute(agent, node, name, expected):
    expect(agent, lambda: attributes(node.nrt()).get(name), expected)


def published(agent, node):
    return agent.wait_for(node.nrt, "the NRT")


def wait_for_scans(agent, node, count):
    """Returns once the agent has asked the kubelet `count` more times."""
    goal = node.kubelet.calls["List"] + count
    agent.wait_for(lambda: node.kubelet.calls["List"] >= goal, f"{count} more scans")


def owners(nrt):
    return [(owner["kind"], owner["uid"]) for owner in nrt["metadata"].get("ownerReferences", [])]


def node_as_owner(node):
    return [("Node", node.api.client.get(node.path)["metadata"]["uid"])]


def summary(nrt, resource):
    """Per zone: capacity, allocatable, available."""
    fields = ("capacity", "allocatable", "available")
    return list(zip(*(amounts(nrt, resource, field) for field in fields), strict=True))
