"""Each check of a published node fires on its trouble, and stays quiet on what only looks like it."""

from dataclasses import replace

import pytest

from agent.core.diagnosis.node import check_node
from agent.core.diagnosis.peers import compare_peers
from agent.core.diagnosis.view import ViewReader
from agent.core.policy import Policy
from testbed.hardware import GIB, GPU_RESOURCE
from tests.doctor.support import altered, model
from tests.hardware.support import devices_in, unpack

ALL = range(8)
ONE_ZONE, NO_GPU = {"node_ids": (0,)}, {"gpus_per_node": 0}


def view(used=(), host=None, name="a", **options):
    return ViewReader().read(model(**(host or {})).nrt(name, used, **options))


def with_counts(node, resource, *changes):
    zones = (
        replace(zone, resources={**zone.resources, resource: zone.resources[resource]._replace(**change)})
        for zone, change in zip(node.zones, changes, strict=True)
    )
    return replace(node, zones=tuple(zones))


def offering(*counts):
    changes = (dict.fromkeys(("capacity", "allocatable", "available"), count) for count in counts)
    return with_counts(view(), GPU_RESOURCE, *changes)


def unplaced(node):
    zones = tuple(replace(zone, resources={"cpu": zone.resources["cpu"]}) for zone in node.zones)
    return replace(node, zones=zones, offered_gpus={GPU_RESOURCE: 8})


def with_nics(nics):
    return view(found=replace(model().found, nics=nics))


def with_dead_twin():
    nics = model().found.nics
    return with_nics((replace(nics[0], pci=nics[0].pci[:-1] + "1", rdma="twin", state="down"), *nics))


FIRES = [
    ("fault pcie-width", "0000:23:00.0: 8 of 16", lambda: view(found=altered("gpus", 1, link={"width": 8}))),
    ("fault pcie-width", "NIC mlx5_2", lambda: view(found=altered("nics", 2, link={"width": 4}))),
    (
        "fault pcie-width",
        "bridge that has 8",
        lambda: view(found=altered("gpus", 0, link={"narrow_bridge": "0000:10:01.0", "bridge_width": 8})),
    ),
    ("warning pcie-width", "8 of 16", lambda: view(found=altered("gpus", *ALL, link={"width": 8}))),
    (
        "fault nic-down",
        "mlx5_1, nearest to GPU 0000:23",
        lambda: view(found=altered("nics", 1, state="down")),
    ),
    ("fault nic-down", "subnet manager", lambda: view(found=altered("nics", 1, state="init"))),
    ("warning nic-far", "GPU 0000:53:00.0", lambda: with_nics(model().found.nics[:4])),
    ("fault nvlink-fabric", "failed", lambda: view(fabric="failed")),
    ("warning nvlink-fabric", "yet", lambda: view(fabric="pending")),
    ("fault kubelet-config", "unknown", lambda: view(policy=Policy())),
    ("fault topology-policy", "none", lambda: view(policy=Policy("none"))),
    ("fault cpu-manager", "off", lambda: replace(view(), unmanaged={"cpu"})),
    ("warning memory-manager", "off", lambda: replace(view(), unmanaged={"memory"})),
    ("fault plugin-numa", GPU_RESOURCE, lambda: unplaced(view())),
    (
        "warning plugin-numa",
        GPU_RESOURCE,
        lambda: unplaced(view(found=altered("gpus", *ALL, numa_node=None))),
    ),
    ("fault plugin-mismatch", "8+0, but sysfs has 4+4", lambda: offering(8, 0)),
    ("warning stranded-gpus", "no zone has 4", lambda: view((2, 2))),
    ("warning stranded-gpus", "no cpu left", lambda: with_counts(view(), "cpu", {"available": 0}, {})),
    ("warning stranded-gpus", "no memory left", lambda: with_counts(view(), "memory", {}, {"available": 9})),
]
QUIET = {
    "healthy": view,
    "idle GPUs with slow links": lambda: view(found=altered("gpus", 0, 1, link={"speed": 2.5})),
    "hidden links": lambda: view(found=altered("gpus", 0, link={"width": None})),
    "a plain NIC that is narrow and down": lambda: view(
        found=altered("nics", *ALL, rdma=None, state="down", link={"width": 4})
    ),
    "a spare port that is down": with_dead_twin,
    "a NIC on another switch of the zone": lambda: with_nics(model().found.nics[::4]),
    "a ready fabric": lambda: view(fabric="ready"),
    "no policy on one zone": lambda: view(host=ONE_ZONE, policy=Policy("none")),
    "no managers on one zone": lambda: replace(view(host=ONE_ZONE), unmanaged={"cpu", "memory"}),
    "nothing on without GPUs": lambda: replace(view(host=NO_GPU, policy=Policy("none")), unmanaged={"cpu"}),
    "a plugin with NUMA nodes": lambda: replace(view(), offered_gpus={GPU_RESOURCE: 8}),
    "a plugin without them on one zone": lambda: unplaced(view(host=ONE_ZONE)),
    "time-sliced GPUs": lambda: offering(16, 16),
    "withheld GPUs": lambda: offering(4, 2),
    "a whole zone free": lambda: view((3, 0)),
    "a nearly full node": lambda: view((3, 2)),
    "split GPUs that a pod may take": lambda: view((2, 2), policy=Policy("best-effort")),
    "no CPU in a zone with no free GPU": lambda: with_counts(view((4, 0)), "cpu", {"available": 0}, {}),
}


@pytest.mark.parametrize(("expected", "words", "make"), FIRES, ids=[case[0] for case in FIRES])
def test_fires(expected, words, make):
    (finding,) = check_node(make())
    assert f"{finding.severity} {finding.check}" == expected
    assert words in finding.cause


@pytest.mark.parametrize("case", QUIET)
def test_stays_quiet(case):
    assert list(check_node(QUIET[case]())) == []


def test_captured_aws_hosts_give_no_finding(shared_data, tmp_path):
    archives = sorted(shared_data.glob("gpu-topologies/aws*.sysfs.tar.xz"))
    assert archives
    for archive in archives:
        (folder := tmp_path / archive.name).mkdir()
        devices = devices_in(unpack(archive, folder))
        assert list(check_node(replace(view(), zones=(), devices=devices))) == [], archive.name


def odd_ones(odd, *, peers=3, types=("big", "big")):
    views = [*(view(name=f"n{number}") for number in range(peers)), replace(odd, name="odd")]
    labels = {each.name: {"node.kubernetes.io/instance-type": types[each.name == "odd"]} for each in views}
    return [(name, finding.severity, finding.cause) for name, finding in compare_peers(views, labels)]


def test_a_node_that_differs_from_its_type():
    lost = view(found=replace(model().found, gpus=model().found.gpus[1:]))
    assert odd_ones(lost) == [("odd", "fault", "GPUs: 7, where most big nodes have 8")]
    assert odd_ones(lost, types=("k3s", "")) == [
        ("odd", "warning", "GPUs: 7, where most nodes with GPU 10de:2330 have 8")
    ]
    assert odd_ones(view(host={"threads_per_core": 1})) == [
        ("odd", "warning", "CPUs: 16, where most big nodes have 32")
    ]
    assert odd_ones(view(host={"memory_per_node": 992 * GIB})) == [
        ("odd", "warning", "memory: 1984Gi, where most big nodes have 2048Gi")
    ]


def test_nodes_that_may_differ():
    small = view(host={"gpus_per_node": 2})
    assert odd_ones(small, types=("big", "small")) == []
    assert odd_ones(small, peers=1) == []
    assert odd_ones(view(host={"memory_per_node": 1023 * GIB})) == []


def test_nodes_share_decoded_devices_only_if_they_are_alike():
    reader = ViewReader()
    a, b, down = (
        reader.read(model().nrt(name, found=found))
        for name, found in (("a", None), ("b", None), ("c", altered("nics", 0, state="down")))
    )
    assert a.devices is b.devices
    assert down.devices.nics[0].state == "down"
