"""Counts from the kubelet's two replies alone."""

import random

import pytest

from agent.core.allocation import combine
from agent.core.nrt import Facts, build_nrt, read_policy, read_zones
from agent.core.policy import SCOPES, TOPOLOGY_POLICIES, Policy
from agent.core.zones import Supply, build_zones, count_resources, find_unhealthy, find_unseen
from testbed.fake_kubelet import allocatable_of, device, listed_pod, memory_block
from testbed.hardware import GIB, HostSpec
from tests.core.support import GPU, HOST, SINGLE, machine_of, node_of, reading_of


def zones_of(allocatable, listed=(), host=HOST, omit=()):
    reading = reading_of(allocatable, listed)
    held = combine(pod.total for pod in reading.pods.values())
    machine = machine_of(host)
    return build_zones(machine, count_resources(Supply(machine, reading.allocatable), held, {}), omit)


def free(zones, resource=GPU):
    return [zone.resources[resource].available for zone in zones]


def test_an_id_that_two_containers_list_counts_once():
    shared = {"devices": [device("GPU-0", 0)], "cpu_ids": [1, 17]}
    zones = zones_of(allocatable_of(HOST), [listed_pod("a", shared, shared), listed_pod("b", shared)])
    assert (free(zones), free(zones, "cpu")) == ([3, 4], [12, 16])


def test_a_device_on_two_nodes_is_charged_once_in_each():
    wide = [device(id_, node) for id_ in "ab" for node in (0, 1)]
    assert free(zones_of({"devices": wide}, [listed_pod("p", {"devices": wide[:2]})])) == [1, 1]


def test_ids_repeat_across_resources():
    devices = [device("0", 0, resource="a/x"), device("0", 0, resource="a/y")]
    zones = zones_of({"devices": devices}, [listed_pod("p", {"devices": devices[:1]})])
    assert (free(zones, "a/x"), free(zones, "a/y")) == ([0, 0], [1, 0])


@pytest.mark.parametrize("nodes", [(), (-1,), (7,)])
def test_a_device_that_is_on_no_zone_is_left_out(nodes):
    assert GPU not in zones_of({"devices": [device("g", *nodes)]})[0].resources


def test_an_excluded_resource_that_a_pod_holds():
    listed = [listed_pod("p", {"devices": [device("GPU-0", 0)], "cpu_ids": [1]})]
    zones = zones_of(allocatable_of(HOST), listed, omit={GPU})
    assert GPU not in zones[0].resources
    assert free(zones, "cpu") == [13, 16]


def test_memory_on_one_node_is_charged_before_memory_that_spans():
    offer = {"memory": [memory_block(10 * GIB, 0), memory_block(10 * GIB, 1)]}
    wide, narrow = ({"memory": [block]} for block in (memory_block(8 * GIB, 0, 1), memory_block(6 * GIB, 0)))
    assert free(zones_of(offer, [listed_pod("a", wide), listed_pod("b", narrow)]), "memory") == [0, 6 * GIB]


def test_an_unhealthy_device_stays_in_capacity_and_a_removed_one_does_not():
    before = node_of().supply
    now = reading_of({"devices": allocatable_of(HOST)["devices"][1:]}).allocatable
    for capacity, expected in ((8, (4, 3, 3)), (7, (3, 3, 3))):
        supply = Supply(before.machine, now, unhealthy=find_unhealthy(before, now, {GPU: capacity}))
        assert count_resources(supply, combine(()), {})[GPU, 0] == expected


@pytest.mark.parametrize(("capacity", "unseen"), [(10, {GPU: 2}), (8, {}), (7, {})])
def test_devices_that_only_the_nodes_capacity_counts_are_unseen(capacity, unseen):
    assert find_unseen(node_of().supply.allocatable.devices, {GPU: capacity}) == unseen


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("topology", TOPOLOGY_POLICIES)
def test_an_nrt_reads_back(topology, scope):
    zones = zones_of(allocatable_of(HOST))
    policy = Policy(topology, scope, 16, True, "static", "None", frozenset({"full-pcpus-only"}))
    nrt = build_nrt("n", zones, policy, {}, Facts())
    assert (read_zones(nrt), read_policy(nrt)) == (zones, policy)
    assert read_policy({"topologyPolicies": nrt["topologyPolicies"]}).topology == topology


def random_replies(rng):
    """Also what no kubelet should say: unknown ids, shared ids, more memory held than exists."""
    ids = tuple(sorted(rng.sample(range(20), rng.randint(1, 4))))
    host = HostSpec(node_ids=ids, cores_per_node=4, memory_per_node=16 * GIB)

    def some(items):
        return [item for item in items if rng.random() < 0.7]

    def somewhere():
        return rng.sample([*ids, -1, 99], rng.randint(0, 2))

    devices = [device(f"d{n}", *somewhere(), resource=rng.choice([GPU, "a/b"])) for n in range(12)]

    def container():
        kind = rng.choice(["memory", "hugepages-1Gi"])
        return {
            "devices": rng.sample(devices, rng.randint(0, 3)),
            "cpu_ids": rng.sample(range(40), rng.randint(0, 5)),
            "memory": [memory_block(rng.randrange(12 * GIB), *somewhere(), kind=kind)],
        }

    offer = {
        "devices": some(devices),
        "cpu_ids": some(range(40)),
        "memory": some(allocatable_of(host)["memory"]),
    }
    listed = [listed_pod(f"p{n}", container(), container()) for n in range(rng.randint(0, 5))]
    return host, offer, listed


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(item, rng) for key, item in value.items()}
    return (
        rng.sample([shuffled(item, rng) for item in value], len(value)) if isinstance(value, list) else value
    )


def test_counts_are_ordered_and_the_order_of_replies_changes_nothing():
    rng = random.Random(1)
    for _ in range(300):
        host, offer, listed = random_replies(rng)
        zones = zones_of(offer, listed, host)
        for zone in zones:
            assert zone.resources.keys() == zones[0].resources.keys()
            assert all(0 <= c.available <= c.allocatable <= c.capacity for c in zone.resources.values())
        again = zones_of(shuffled(offer, rng), shuffled(listed, rng), host)
        assert build_nrt("n", again, SINGLE, {}, Facts()) == build_nrt("n", zones, SINGLE, {}, Facts())
