"""Memory that spans zones, whose release can leave some reserved for no pod."""

from dataclasses import replace

import pytest

from agent.core.ledger.annotation import HOLDS, read_holds, write_holds
from agent.core.ledger.inferred import describe_inferred
from agent.core.policy import Policy
from testbed.churn.score import verdict
from testbed.fake_kubelet import listed_pod, memory_block
from testbed.hardware import GIB, HostSpec
from testbed.lab.pods import Container
from testbed.lab.spec import SCOPES
from tests.core.support import Bench, node_of, pod_of
from tests.core.test_ledger_doubt import kubelet_of

NODE = node_of(HostSpec(node_ids=(0, 1, 2), memory_per_node=64 * GIB), Policy("best-effort", "container"))
SIZES = Bench(NODE).free("memory")
# Version 1 of the annotation. Every later release must read it.
SAVED = {
    HOLDS: '{"version":1,"pods":{},"spans":{"memory":[["memory",[0,1],4294967296]],'
    '"amounts":[["memory",1,4294967296]],"beside":{"amounts":[["memory",0,6442450944]]},"split_off":[0]},'
    '"kubelet_started":0}'
}


class Pinned:
    """Pods that hold one block each."""

    def __init__(self):
        self.bench, self.pods, self.listed = Bench(NODE), {}, {}

    def add(self, name, gib, *nodes):
        pod = pod_of(name, Container(cpu="500m", memory=f"{gib}Gi"))
        self.bench.see(pod)
        self.listed[name] = listed_pod(name, {"name": "app-0", "memory": [memory_block(gib * GIB, *nodes)]})
        self.bench.scan(*self.listed.values())
        self.pods[name] = replace(pod, phase="Running", admitted=True)
        self.bench.see(self.pods[name])

    def end(self, name):
        self.bench.delete(self.pods.pop(name))
        del self.listed[name]
        self.bench.scan(*self.listed.values())

    def restart_agent(self, annotations=None, *, young=False):
        saved = write_holds(self.bench.ledger.holds_to_save()) if annotations is None else annotations
        self.bench = Bench(NODE, read_holds(saved))
        for pod in self.pods.values():
            self.bench.see(pod)
        if young:
            self.bench.scan(young=True)
        self.bench.scan(*self.listed.values())

    def used(self):
        return [(size - free) / GIB for size, free in zip(SIZES, self.bench.free("memory"), strict=True)]


@pytest.fixture
def node():
    """A small block across zones 0 and 1, all of it on zone 1."""
    node = Pinned()
    node.add("large", 70, 0, 1)
    node.add("small", 4, 0, 1)
    node.end("large")
    return node


def test_the_split_follows_the_order_of_release(node):
    assert node.used() == [0, 4, 0]
    node.end("small")
    assert (node.used(), write_holds(node.bench.ledger.holds_to_save())) == ([0, 0, 0], {})


@pytest.mark.parametrize(("narrow", "left"), [(6, 4), (3, 3)])
def test_what_is_freed_of_another_pods_stays_reserved_until_the_kubelet_restarts(node, narrow, left):
    node.add("narrow", narrow, 0)
    node.end("small")
    assert node.used() == [narrow, left, 0]
    node.end("narrow")
    node.restart_agent()
    assert node.used() == [0, left, 0]
    (entry,) = describe_inferred(node.bench.ledger)
    assert (entry["basis"], entry["charges"][0]["amount"]) == ("leaked", left * GIB)
    node.bench.ledger.see_kubelet_start(2000)
    assert node.used() == [0, 0, 0]


def test_a_block_on_the_last_zone_is_never_robbed(node):
    node.add("narrow", 6, 1)
    node.end("small")
    assert node.used() == [0, 6, 0]


@pytest.mark.parametrize(("admission_between", "left"), [(False, 4), (True, 0)])
def test_pods_that_end_between_two_admissions_are_freed_in_any_order(node, admission_between, left):
    node.add("narrow", 6, 0)
    node.end("narrow")
    if admission_between:
        node.add("other", 1, 2)
    node.end("small")
    assert node.used()[:2] == [0, left]


@pytest.mark.parametrize("young", [False, True])
def test_a_restarted_agent_knows_the_split(node, young):
    node.add("narrow", 6, 0)
    assert write_holds(node.bench.ledger.holds_to_save()) == SAVED
    node.restart_agent(SAVED, young=young)
    node.end("small")
    assert node.used() == [6, 4, 0]


def test_a_kubelet_restart_keeps_a_split_that_adds_up(node):
    node.bench.ledger.see_kubelet_start(2000)
    assert node.used() == [0, 4, 0]


def test_a_split_that_is_not_known_gives_way_to_what_the_kubelet_pins(node):
    node.restart_agent({})
    assert node.used() == [4, 0, 0]
    node.add("narrow", SIZES[0] // GIB, 0)
    assert sum(node.used()) == SIZES[0] // GIB + 4


def test_a_block_is_counted_in_full_when_it_is_listed_before_its_predecessor_ends():
    node = Pinned()
    node.add("old", 100, 0, 1)
    node.add("new", 101, 0, 1)
    node.end("old")
    assert sum(node.used()) == 101


@pytest.mark.parametrize("scope", SCOPES)
def test_never_too_free_by_the_kubelets_own_figures(scope):
    leaks = 0
    for seed in range(12):
        kubelet = kubelet_of("best-effort", scope, 4, seed)
        rng = kubelet.rng
        for step in range(150):
            if rng.random() < 0.07 * len(kubelet.pods):
                kubelet.delete(rng.choice(sorted(kubelet.pods)))
            elif rng.random() < 0.05:
                kubelet.restart_agent(remembering=True)
            else:
                cpu, gib, gpus = map(rng.choice, (["500m", 2, 26], [1, 2, 4, 8, 30], [0, 0, 1, 3, 5]))
                kubelet.add(pod_of(f"p{step}", Container(cpu, f"{gib}Gi", gpus)))
            assert verdict(kubelet.gaps()) != "too free", (seed, step, kubelet.gaps())
        for key in list(kubelet.pods):
            kubelet.delete(key)
        assert verdict(kubelet.gaps()) != "too free", (seed, kubelet.gaps())
        leaks += kubelet.has_drifted()
    assert leaks > 0
