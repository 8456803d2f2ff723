"""Hidden CPUs on a node where some pod's are only bounded. The admission model stands in for the kubelet."""

import random
from dataclasses import replace

import pytest

from agent.core.admission.model import admit
from agent.core.allocation import NOTHING
from agent.core.ledger.hold import Hold, add_holds
from agent.core.policy import Policy
from testbed.fake_kubelet import memory_block
from testbed.hardware import HostSpec
from testbed.lab.pods import Container
from tests.core.support import Bench, node_of, pod_of

STEPS = 150


class Kubelet:
    def __init__(self, policy, scope="container"):
        self.node = node_of(HostSpec(cores_per_node=12), Policy(policy, scope))
        self.bench = Bench(self.node)
        self.pods = {}

    def state(self):
        placed = [each for _, run in self.pods.values() for each in run.placements]
        held = add_holds(Hold(p.cpus, () if p.container.role == "init" else p.memory) for p in placed)
        return self.node.state(NOTHING, held)

    def free(self):
        return [len(self.state().free_cpus & cpus) for _, cpus in sorted(self.node.layout.on_node.items())]

    def add(self, pod, *, watched=True):
        run = admit(pod.containers, self.state(), self.node.policy)
        if run.refusal:
            return
        self.pods[pod.key.name] = pod, run
        running = replace(pod, phase="Running", admitted=True)
        self.bench.see(pod if watched else running)
        self.scan()
        self.bench.see(running)

    def remove(self, name):
        self.bench.delete(self.pods.pop(name)[0])
        self.scan()

    def scan(self):
        def listed(placement):
            memory = [memory_block(block.size, *block.nodes) for block in placement.memory]
            return {"name": placement.container.name, "cpu_ids": sorted(placement.cpus), "memory": memory}

        self.bench.scan(
            *(
                {
                    "name": name,
                    "namespace": "default",
                    "containers": [listed(each) for each in run.placements if each.container.role != "init"],
                }
                for name, (_, run) in self.pods.items()
            )
        )


def test_a_bound_on_one_node_leaves_replays_on_another_exact():
    kubelet = Kubelet("single-numa-node")
    kubelet.add(pod_of("old", Container(cpu=17), init=[Container(cpu=19)]), watched=False)
    kubelet.add(pod_of("new", Container(cpu=6), init=[Container(cpu=7)]))
    assert kubelet.bench.free("cpu")[1] == kubelet.free()[1] == 17


def test_under_best_effort_a_bound_does_not_spread_to_every_node():
    kubelet = Kubelet("best-effort")
    kubelet.add(pod_of("old", Container(cpu=2), init=[Container(cpu=2)]), watched=False)
    before = kubelet.bench.free("cpu")
    kubelet.add(pod_of("new", Container(cpu=2), init=[Container(cpu=8)]))
    assert kubelet.bench.free("cpu") == [before[0] - 8, before[1]]


@pytest.mark.parametrize("scope", ["container", "pod"])
@pytest.mark.parametrize("policy", ["single-numa-node", "restricted", "best-effort", "none"])
def test_never_too_free(policy, scope):
    rng, kubelet = random.Random(f"{policy} {scope}"), Kubelet(policy, scope)

    def containers(most, **options):
        sizes = [*range(1, 10), "500m"]
        return [Container(cpu=rng.choice(sizes), **options) for _ in range(rng.randint(0, most))]

    for number in range(STEPS):
        if rng.random() < 0.15 * len(kubelet.pods):
            kubelet.remove(rng.choice(sorted(kubelet.pods)))
        else:
            init = containers(2) + containers(1, sidecar=True)
            rng.shuffle(init)
            pod = pod_of(f"pod-{number}", *containers(2) or [Container(cpu=1)], init=init)
            kubelet.add(pod, watched=rng.random() < 0.8)
        assert all(map(int.__le__, kubelet.bench.free("cpu"), kubelet.free())), number
