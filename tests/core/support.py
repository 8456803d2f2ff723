"""Builds the core's inputs through the same parsers as the daemon."""

from google.protobuf.json_format import ParseDict

from agent.core.ledger.ledger import Ledger
from agent.core.ledger.node import Node
from agent.core.machine import Cpu, Machine, NumaNode
from agent.core.pods import parse_pod
from agent.core.policy import Policy
from agent.core.zones import Supply
from agent.kubelet import podresources_pb2 as wire
from agent.kubelet.podresources import parse_reading
from testbed.fake_kubelet import allocatable_of
from testbed.hardware import GPU_RESOURCE, HostSpec
from testbed.lab import pods

GPU = GPU_RESOURCE
# Node 0 has CPUs 0-7 and 16-23, of which 0 and 16 are reserved. Node 1 has the rest.
HOST = HostSpec(cores_per_node=8)
SINGLE = Policy("single-numa-node", "container")


def machine_of(host):
    ids = host.all_node_ids
    nodes = tuple(
        NumaNode(
            node,
            frozenset(host.node_cpus(node)),
            host.node_memory(node),
            host.node_hugepages(node),
            {other: host.distance(node, other) for other in ids},
        )
        for node in ids
    )
    cpus = [
        Cpu(cpu, core[0], socket)
        for socket, node in enumerate(host.node_ids)
        for core in host.cores(node)
        for cpu in core
    ]
    return Machine(nodes, tuple(sorted(cpus, key=lambda cpu: cpu.id)))


def reading_of(allocatable, listed=(), parsed=None):
    return parse_reading(
        ParseDict(allocatable, wire.AllocatableResourcesResponse(), ignore_unknown_fields=True),
        ParseDict(
            {"pod_resources": list(listed)}, wire.ListPodResourcesResponse(), ignore_unknown_fields=True
        ),
        parsed,
    )


def node_of(host=HOST, policy=SINGLE, allocatable=None):
    offered = reading_of(allocatable_of(host) if allocatable is None else allocatable).allocatable
    return Node(Supply(machine_of(host), offered), policy)


def pod_of(name, *containers, uid=None, phase=None, **options):
    manifest = pods.pod(name, *containers, **options)
    manifest["metadata"]["uid"] = uid or f"uid-{name}"
    return parse_pod(
        manifest | {"status": {"phase": phase, "startTime": "2027-01-01T00:00:00Z"} if phase else {}}
    )


class Bench:
    """A ledger with a clock that moves a second with each thing it is told."""

    def __init__(self, node=None, saved=None):
        self.ledger = Ledger(saved)
        self.ledger.see_node(node or node_of())
        self.now = 100.0

    def see(self, pod):
        self.now += 1
        self.ledger.see_pod(pod.key, pod, self.now)

    def delete(self, pod):
        self.now += 1
        self.ledger.see_pod(pod.key, None, self.now)

    def scan(self, *listed, young=False):
        self.now += 1
        self.ledger.see_list(reading_of({}, listed).pods, self.ledger.admitted(), self.now, young=young)

    def free(self, resource=GPU):
        return [
            counts.available for (name, _), counts in sorted(self.ledger.counts().items()) if name == resource
        ]
