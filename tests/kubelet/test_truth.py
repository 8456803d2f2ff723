"""The yardstick itself, on recordings of a real kubelet."""

import json

import pytest

from testbed.hardware import GIB, GPU_RESOURCE, MIB, HostSpec
from testbed.lab import pods
from testbed.lab.truth import free_by_node

HOST = HostSpec()
MEMORY = (1019 * GIB - 1124 * MIB, 1019 * GIB)


@pytest.fixture
def free(shared_data):
    def of(case, live=None):
        recording = json.loads((shared_data / f"kubelet/{case}.json").read_bytes())
        if live is None:
            live = {pods.kubelet_uid(pod) for pod in recording["pods"] if not pods.is_finished(pod)}
        cpus = {node: HOST.node_cpus(node) for node in HOST.node_ids}
        return free_by_node(recording["checkpoints"], live, recording["GetAllocatableResources"], cpus)

    return of


def test_an_empty_node_has_all_but_its_reservation(free):
    pages = {"hugepages-1Gi": 4 * GIB, "hugepages-2Mi": GIB}
    assert free("01-empty") == {
        0: {"cpu": 110, "memory": MEMORY[0], GPU_RESOURCE: 4, **pages},
        1: {"cpu": 112, "memory": MEMORY[1], GPU_RESOURCE: 4, **pages},
    }


def test_a_finished_init_container_keeps_cpus_and_gpus_but_not_memory(free):
    node = free("05-init-done")[0]
    assert (node["cpu"], node[GPU_RESOURCE], node["memory"]) == (110 - 8, 4 - 3, MEMORY[0] - 256 * MIB)


def test_memory_over_two_nodes_is_split_as_the_kubelet_split_it(free):
    nodes = free("16-memory-two-zones")
    assert [nodes[0]["memory"], nodes[1]["memory"]] == [0, sum(MEMORY) - 1500 * GIB]


@pytest.mark.parametrize("case", ["02-qos", "04-init-running", "08-sidecar", "16-memory-two-zones"])
def test_entries_of_pods_that_are_gone_hold_nothing(free, case):
    assert free(case) != free("01-empty")
    assert free(case, live=set()) == free("01-empty")
