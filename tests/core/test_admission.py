"""The model's rules one by one. The real kubelet checks it as a whole, in the churn run."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from agent.core.admission.chance import outcomes
from agent.core.admission.hints import TooManyNodes
from agent.core.admission.model import admit
from agent.core.allocation import NOTHING, Allocation, Device, ListedPod, MemoryBlock, combine
from agent.core.ledger.bounds import bound_hidden
from agent.core.ledger.hold import NO_HOLD, Hold, amounts_of
from agent.core.policy import SCOPES, TOPOLOGY_POLICIES, Policy
from testbed.hardware import GIB, HostSpec
from testbed.lab.pods import Container
from tests.core.support import GPU, HOST, node_of, pod_of

CASES = 1500


def run(topology, *containers, scope="container", held=NOTHING, busy=None, host=HOST, options=(), **pod):
    policy = Policy(topology, scope, cpu_options=frozenset(options))
    state = node_of(host, policy).state(held, Hold(amounts=busy) if busy else NO_HOLD)
    return admit(pod_of("p", *containers, **pod).containers, state, policy)


def outcome(admission):
    return admission.refusal.reason if admission.refusal else [each.nodes for each in admission.placements]


@pytest.mark.parametrize(
    ("topology", "expected"),
    [
        ("single-numa-node", "TopologyAffinityError"),
        ("restricted", "TopologyAffinityError"),
        ("best-effort", [(0, 1)]),
        ("none", [None]),
    ],
)
def test_a_request_that_one_empty_zone_could_hold(topology, expected):
    busy = {(GPU, 0): 2, (GPU, 1): 2}
    assert outcome(run(topology, Container(gpus=3), busy=busy, guaranteed=False)) == expected


def test_restricted_wants_every_resource_equally_wide():
    assert outcome(run("restricted", Container(gpus=6), guaranteed=False)) == [(0, 1)]
    assert outcome(run("restricted", Container(cpu=2, gpus=6))) == "TopologyAffinityError"


def test_scopes():
    both = Container(gpus=3), Container(gpus=3)
    assert outcome(run("single-numa-node", *both)) == [(0,), (1,)]
    assert outcome(run("single-numa-node", *both, scope="pod")) == "TopologyAffinityError"


def test_what_an_init_container_leaves_ties_the_app_to_its_zone():
    admission = run("single-numa-node", Container(cpu=16), init=[Container(cpu=2)])
    assert outcome(admission) == "TopologyAffinityError"


def test_whole_cores_first_then_the_thread_beside_a_used_one():
    admission = run("single-numa-node", Container(cpu=3), held=Allocation(cpus=frozenset({5})))
    assert admission.placements[0].cpus == {1, 17, 21}


def test_full_cores_only():
    assert outcome(run("none", Container(cpu=3), options=["full-pcpus-only"])) == "SMTAlignmentError"


def test_memory_joins_the_group_that_its_node_is_in():
    held = Allocation(memory=(MemoryBlock("memory", (0, 1), GIB),))
    assert run("none", Container(), held=held).placements[0].memory[0].nodes == (0, 1)
    assert outcome(run("single-numa-node", Container(), held=held)) == "TopologyAffinityError"


@pytest.mark.parametrize(("doubt", "nodes"), [(frozenset(), (0,)), (frozenset({"memory"}), (1,))])
def test_memory_that_is_only_bounded_may_keep_its_node_in_any_group(doubt, nodes):
    node = node_of(policy=Policy("none", "container"))
    state = node.state(NOTHING, Hold(amounts={("memory", 0): GIB}, doubt=doubt))
    (placement,) = admit(pod_of("p", Container()).containers, state, node.policy).placements
    assert placement.memory[0].nodes == nodes


def test_a_compromise_may_pin_memory_on_one_node_of_a_group():
    host = HostSpec(node_ids=(0, 1, 2), cores_per_node=8)
    held = Allocation(memory=(MemoryBlock("memory", (0, 1), GIB),))
    pod = Container(cpu="500m", gpus=1)
    admission = run("best-effort", pod, held=held, busy={(GPU, 2): 4}, host=host)
    assert [block.nodes for block in admission.placements[0].memory] == [(0,)]


def test_each_way_that_random_devices_can_fall_is_an_outcome():
    node = node_of(policy=Policy("none", "container"))
    containers = pod_of("p", Container(gpus=1), init=[Container(gpus=2)], guaranteed=False).containers
    state = node.state(NOTHING, Hold(amounts={(GPU, 1): 3}))
    assert outcomes(containers, state, node.policy, most=2) == []
    runs = outcomes(containers, state, node.policy, most=3)
    found = [(*run.placements[1].devices, *run.spare_devices) for run in runs]
    assert sorted((app[1], spare[1]) for app, spare in found) == [(0, 0), (0, 1), (1, 0)]


def test_many_zones_are_quick_or_refused():
    host = HostSpec(node_ids=tuple(range(32)), cores_per_node=2, gpus_per_node=1)
    assert outcome(run("single-numa-node", Container(cpu=4, gpus=1), host=host)) == [(1,)]
    with pytest.raises(TooManyNodes):
        run("restricted", Container(gpus=16), host=host)


def listing_of(admission):
    containers = {}
    for each in admission.placements:
        if each.container.role != "init":
            slots = enumerate(Counter(each.devices).elements())
            devices = frozenset(Device(name, f"{each.container.name}-{n}", node) for n, (name, node) in slots)
            containers[each.container.name] = Allocation(each.cpus, devices, each.memory)
    return ListedPod(containers, combine(containers.values()))


def test_bounds_cover_what_the_model_hides_in_any_state():
    rng = random.Random(7)
    hosts = [
        HostSpec(node_ids=ids, cores_per_node=8, threads_per_core=t)
        for ids in ((0,), (0, 1), (0, 1, 2, 3))
        for t in (1, 2, 4)
    ]
    nodes = [node_of(host) for host in hosts]
    hiding = 0

    def container(sidecar=False):
        return Container(
            rng.choice(["500m", *range(1, 8)]), rng.randint(1, 400) * GIB, rng.randint(0, 2), sidecar=sidecar
        )

    for _ in range(CASES):
        node = replace(rng.choice(nodes), policy=Policy(rng.choice(TOPOLOGY_POLICIES), rng.choice(SCOPES)))
        share = rng.random() * 0.6
        used = Allocation(frozenset(cpu for cpu in sorted(node.layout.node_of) if rng.random() < share))
        state = node.state(used, Hold(amounts={(GPU, n): rng.randint(0, 3) for n in node.ids}))
        init = [container(rng.random() < 0.3) for _ in range(rng.randint(1, 3))]
        containers = pod_of("p", *(container() for _ in range(rng.randint(1, 2))), init=init).containers
        admission = admit(containers, state, node.policy)
        if not admission.refusal:
            spare = Allocation(admission.spare_cpus, memory=admission.spare_memory)
            hidden = amounts_of(spare, node.layout.node_of) + Counter(admission.spare_devices)
            bound = Counter(bound_hidden(containers, listing_of(admission), node).amounts)
            assert hidden <= bound, (node.policy, sorted(state.free_cpus), admission.placements)
            hiding += bool(hidden)
    assert hiding > CASES / 4
