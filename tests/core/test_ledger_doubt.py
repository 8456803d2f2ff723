"""Hidden holds where other pods' are only bounded. The admission model stands in for the kubelet."""

import random
from itertools import product

import pytest

from agent.core.allocation import Device
from agent.core.policy import Policy
from testbed.churn.score import devices_aside, verdict
from testbed.hardware import GIB, HostSpec
from testbed.lab.pods import Container
from testbed.lab.spec import POLICIES, SCOPES
from tests.core.model_kubelet import ModelKubelet
from tests.core.support import GPU, node_of, pod_of

STEPS = 400


def kubelet_of(policy, scope="container", zones=2, seed=0):
    """Zones are small, so that every resource decides some placements."""
    host = HostSpec(node_ids=tuple(range(zones)), cores_per_node=12, memory_per_node=32 * GIB)
    return ModelKubelet(node_of(host, Policy(policy, scope)), random.Random(f"{policy} {scope} {seed}"))


def test_a_bound_on_one_node_leaves_replays_on_another_exact():
    kubelet = kubelet_of("single-numa-node")
    kubelet.add(pod_of("old", Container(cpu=17), init=[Container(cpu=19)]), watched=False)
    kubelet.add(pod_of("new", Container(cpu=6), init=[Container(cpu=7)]))
    assert kubelet.bench.free("cpu")[1] == 17
    assert "cpu on 1" not in kubelet.gaps()


def test_under_best_effort_a_bound_does_not_spread_to_every_node():
    kubelet = kubelet_of("best-effort")
    kubelet.add(pod_of("old", Container(cpu=2), init=[Container(cpu=2)]), watched=False)
    before = kubelet.bench.free("cpu")
    kubelet.add(pod_of("new", Container(cpu=2), init=[Container(cpu=8)]))
    assert kubelet.bench.free("cpu") == [before[0] - 8, before[1]]


def test_a_replay_is_not_believed_where_another_pods_bound_decides_the_zone():
    """At its emptiest the node gives zone 0, and at its fullest it refuses. The truth is neither."""
    kubelet = kubelet_of("single-numa-node")
    kubelet.add(pod_of("old", Container(), init=[Container(gpus=1)], guaranteed=False), watched=False)
    kubelet.add(pod_of("proves-the-model", Container(cpu=2)))
    kubelet.add(pod_of("new", Container(), init=[Container(gpus=4)], guaranteed=False))
    assert kubelet.bench.free()[1] == 0


@pytest.mark.parametrize(("restart", "dropped"), [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("gpu", range(4))
def test_a_device_that_fails_may_be_a_hidden_one(gpu, restart, dropped):
    """If it is, zone 0 has room for the second pod. If not, that goes to zone 1."""
    kubelet = kubelet_of("single-numa-node")
    kubelet.add(pod_of("old", Container(), init=[Container(gpus=2)]))
    kubelet.change_health(Device(GPU, f"GPU-{gpu}", 0), dropped=dropped)
    if restart:
        kubelet.restart_agent(remembering=True)
    kubelet.add(pod_of("new", Container(), init=[Container(cpu="500m", gpus=2)]))
    assert verdict(kubelet.gaps()) != "too free"


def test_a_failed_device_that_must_be_hidden_is_counted_once():
    kubelet = kubelet_of("single-numa-node")
    kubelet.add(hider := pod_of("hider", Container(), init=[Container(gpus=3)]))
    kubelet.add(other := pod_of("other", Container(gpus=1)))
    kubelet.change_health(*sorted(kubelet.hidden[hider.key].devices)[:1])
    kubelet.delete(other.key)
    assert (kubelet.bench.free(), kubelet.gaps()) == ([1, 4], {})


def test_pods_that_hide_devices_in_one_zone_do_not_both_hide_the_failed_one():
    kubelet = kubelet_of("single-numa-node")
    kubelet.add(hider := pod_of("two", Container(), init=[Container(gpus=2)]))
    kubelet.add(pod_of("one", Container(), init=[Container(gpus=1)]))
    kubelet.add(other := pod_of("other", Container(gpus=1)))
    kubelet.change_health(min(kubelet.hidden[hider.key].devices))
    kubelet.delete(other.key)
    assert (kubelet.bench.free(), kubelet.gaps()) == ([1, 4], {})


def test_devices_picked_at_random_leave_the_pods_cpus_exact():
    kubelet = kubelet_of("best-effort")
    inits = [Container(cpu=2, gpus=5), Container(cpu=8, gpus=1)]
    kubelet.add(pod_of("p", Container(cpu=2), init=inits))
    kubelet.start(*kubelet.pods)
    assert devices_aside(kubelet.gaps()) == {}


@pytest.mark.parametrize("gpu", range(4))
def test_a_failed_device_that_may_be_hidden_leaves_the_next_pods_cpus_exact(gpu):
    kubelet = kubelet_of("best-effort")
    kubelet.add(pod_of("old", Container(), init=[Container(cpu="500m", gpus=3)]))
    kubelet.change_health(Device(GPU, f"GPU-{gpu}", 0))
    kubelet.add(pod_of("new", Container(cpu=2), init=[Container(cpu=8, gpus=1)]))
    for key in kubelet.pods:
        kubelet.start(key)
    assert devices_aside(kubelet.gaps()) == {}


def test_a_pod_that_was_deleted_first_casts_no_doubt_although_list_has_not_been_read():
    kubelet = kubelet_of("single-numa-node")
    kubelet.add(old := pod_of("old", Container(cpu=20)))
    kubelet.delete(old.key, scan=False)
    kubelet.add(pod_of("new", Container(cpu="500m"), init=[Container(cpu=7)]))
    assert kubelet.bench.free("cpu") == [15, 24]


@pytest.mark.parametrize(("ends_first", "free"), [(True, [13, 24]), (False, [20, 17])])
def test_the_next_pods_cpus_show_which_ones_are_hidden(ends_first, free):
    kubelet = kubelet_of("single-numa-node")
    kubelet.add(old := pod_of("old", Container(cpu=20)))
    kubelet.add_while_ending(
        pod_of("new", Container(cpu="500m"), init=[Container(cpu=7)]), old.key, ends_first=ends_first
    )
    assert kubelet.bench.free("cpu") == [15, 17]
    kubelet.add(pod_of("next", Container(cpu=2)))
    assert kubelet.bench.free("cpu") == free


def random_pod(name, rng):
    def containers(most, **options):
        return [
            Container(
                cpu=rng.choice([*range(1, 10), "500m", "500m", 26]),
                memory=f"{rng.choice([1, 1, 2, 4, 8, 16, 30])}Gi",
                gpus=rng.choice([0, 0, 0, 0, 1, 1, 2, 3, 5]),
                **options,
            )
            for _ in range(rng.randint(0, most))
        ]

    init = containers(2) + containers(rng.randint(0, 1), sidecar=True)
    rng.shuffle(init)
    return pod_of(name, *containers(2) or [Container(cpu=1)], init=init, guaranteed=rng.random() < 0.85)


def take_a_step(kubelet, name, *, failing=False):
    rng, pods = kubelet.rng, kubelet.pods
    if rng.random() < 0.07 * len(pods):
        kubelet.delete(rng.choice(sorted(pods)))
    elif rng.random() < 0.05:
        kubelet.restart_agent(remembering=rng.random() < 0.5)
    elif failing and rng.random() < 0.1:
        kubelet.change_health()
    elif rng.random() < 0.1 and pods:
        kubelet.start(rng.choice(sorted(pods)))
    else:
        kubelet.add(pod := random_pod(name, rng), watched=rng.random() < 0.85)
        if pod.key in pods and rng.random() < 0.6:
            kubelet.start(pod.key)


# Rare turns: nothing listed in pod scope; a sidecar's random GPUs steer an init container; the fullest
# state alone agrees with List; a compromise looks like a choice.
RARE = [
    ("single-numa-node", "pod", 4, 14, False),
    ("best-effort", "container", 4, 112, True),
    ("none", "container", 4, 33, True),
    ("none", "container", 4, 87, False),
    ("none", "pod", 4, 85, False),
    ("best-effort", "container", 4, 46, True),
]


@pytest.mark.parametrize(
    ("policy", "scope", "zones", "seed", "failing"),
    [*product(POLICIES, SCOPES, [2, 4], [0], [False, True]), *RARE],
)
def test_never_too_free(policy, scope, zones, seed, failing):
    kubelet, verdicts = kubelet_of(policy, scope, zones, seed), set()
    for step in range(STEPS):
        take_a_step(kubelet, f"p{step}", failing=failing)
        verdicts.add(verdict(gaps := kubelet.gaps(drift=False)))  # test_spans.py has the drift
        assert "too free" not in verdicts, (step, gaps)
    assert verdicts == {"exact", "too full"}


# The rare turns: the kubelet frees memory that a pod still uses; CPUs spread as neither end's do.
@pytest.mark.parametrize(
    ("policy", "scope", "zones", "seed"),
    [*product(POLICIES, SCOPES, [2], [0]), ("best-effort", "container", 4, 16), ("none", "container", 4, 89)],
)
def test_never_too_free_when_pods_end_during_admissions(policy, scope, zones, seed):
    kubelet = kubelet_of(policy, scope, zones, seed)
    rng, exact = kubelet.rng, 0
    for step in range(STEPS // 2):
        pod, roll = random_pod(f"p{step}", rng), rng.random()
        if roll < 0.08 * len(kubelet.pods):
            kubelet.add_while_ending(pod, rng.choice(sorted(kubelet.pods)), ends_first=rng.random() < 0.5)
        elif roll < 0.12 * len(kubelet.pods):
            kubelet.delete(rng.choice(sorted(kubelet.pods)), scan=False)
            if not kubelet.add(pod):
                kubelet.scan()
        elif rng.random() < 0.08:
            kubelet.change_health()
        elif rng.random() < 0.03:
            kubelet.restart_agent(remembering=True)
        else:
            kubelet.add(pod)
        if pod.key in kubelet.pods and rng.random() < 0.9:
            kubelet.start(pod.key)
        gaps = kubelet.gaps(drift=False)
        assert verdict(gaps) != "too free", (step, gaps)
        exact += not gaps
    assert exact > 0
