"""What is held while the API and List disagree."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from agent.core.ledger.annotation import HOLDS, read_holds, write_holds
from agent.core.pods import parse_pod
from testbed.fake_kubelet import allocatable_of, device, memory_block
from testbed.hardware import MIB, HostSpec
from testbed.lab.pods import Container
from testbed.lab.truth import free_by_node
from tests.core.support import HOST, SINGLE, Bench, node_of, pod_of

RECORDINGS = sorted((Path(__file__).parents[1] / "data/kubelet").glob("*.json"))


def entry(name, gpus=(), cpus=(), memory_on=None):
    container = {
        "name": "app-0",
        "devices": [device(f"GPU-{n}", n // 4) for n in gpus],
        "cpu_ids": list(cpus),
        "memory": [] if memory_on is None else [memory_block(128 * MIB, memory_on)],
    }
    return {"name": name, "namespace": "default", "containers": [container]}


def gpu_pod(name, gpus=1, **options):
    return pod_of(name, Container(gpus=gpus), guaranteed=False, **options)


def running(pod):
    return replace(pod, phase="Running", admitted=True)


@pytest.fixture
def bench():
    return Bench()


def test_a_bound_pod_is_charged_everywhere_until_it_is_listed(bench):
    bench.see(gpu_pod("a", 2))
    assert bench.free() == [2, 2]
    bench.scan(entry("a"))
    assert (bench.free(), bench.ledger.unsettled) == ([2, 2], True)
    bench.scan(entry("a", [0, 1]))
    assert (bench.free(), bench.ledger.unsettled) == ([2, 4], False)


def test_once_the_model_has_held_a_bound_pod_is_charged_where_it_will_go(bench):
    bench.see(gpu_pod("a", 3))
    bench.scan(entry("a", [0, 1, 2]))
    bench.see(gpu_pod("b", 2))
    assert bench.free() == [1, 2]
    bench.scan(entry("a", [0, 1, 2]), entry("b", [4, 5]))
    bench.see(gpu_pod("c"))
    assert bench.free() == [0, 2]


def test_a_model_that_was_wrong_is_not_asked_for_the_next_pod(bench):
    bench.see(gpu_pod("a"))
    bench.scan(entry("a", [4]))
    bench.see(gpu_pod("b"))
    assert bench.free() == [3, 2]


def test_a_rejected_pod_gives_everything_back(bench):
    pod = gpu_pod("a", 4)
    bench.see(pod)
    bench.see(replace(pod, phase="Failed"))
    assert (bench.free(), bench.ledger.unsettled) == ([4, 4], False)


def test_what_the_kubelet_does_not_align_is_never_charged():
    offer = {"devices": [*allocatable_of(HOST)["devices"], device("0", resource="rdma/shared")]}
    bench = Bench(node_of(allocatable=offer))
    before = bench.ledger.counts()
    bench.see(pod_of("a", Container(cpu=4, other={"rdma/shared": 1}), init=[Container(cpu=8)]))
    assert (bench.ledger.counts(), bench.ledger.unsettled) == (before, False)


def test_a_charge_ends_when_an_admitted_pod_turns_out_to_hold_nothing(bench):
    bench.see(running(gpu_pod("through-dra")))
    bench.scan(entry("through-dra"))
    assert (bench.free(), bench.ledger.unsettled) == ([4, 4], False)


@pytest.mark.parametrize("young", [True, False])
def test_a_live_pod_is_remembered_while_list_omits_it(bench, young):
    bench.see(running(gpu_pod("a")))
    bench.scan(entry("a", [5]))
    bench.scan(young=young)
    assert bench.free() == [4, 3]


def test_a_pod_that_only_list_knows_is_remembered_until_a_settled_kubelet_omits_it(bench):
    bench.scan(entry("static", [0]))
    bench.scan(young=True)
    assert bench.free() == [3, 4]
    bench.scan()
    assert bench.free() == [4, 4]


@pytest.mark.parametrize("state", [running, replace])
def test_a_pod_that_list_showed_before_the_watch_is_counted_once(bench, state):
    listed = entry("a", [4], [8, 24], memory_on=1)
    bench.scan(listed)
    before = bench.ledger.counts()
    bench.see(state(pod_of("a", Container(cpu=2, memory="128Mi", gpus=1))))
    assert bench.ledger.counts() == before
    bench.scan(listed)
    assert (bench.ledger.counts(), bench.ledger.unsettled) == (before, False)


def test_only_what_list_showed_first_is_spared_the_charge(bench):
    bench.scan(entry("a", [4]))
    bench.see(gpu_pod("a", 3))
    assert bench.free() == [2, 1]
    bench.scan()  # so that was a namesake, and this pod has nothing yet
    assert bench.free() == [1, 1]


def test_deleting_a_mirror_pod_frees_nothing(bench):
    mirror = replace(running(gpu_pod("static", init=[Container(gpus=3)])), static=True)
    bench.see(mirror)
    bench.scan(entry("static", [0]))
    bench.delete(mirror)
    bench.scan(young=True)
    assert bench.free() == [1, 4]
    bench.see(mirror)
    bench.scan(entry("static", [0]))
    assert bench.free() == [1, 4]


def test_a_finished_pod_is_free_although_it_is_listed_even_after_its_deletion(bench):
    pod = running(gpu_pod("a"))
    bench.see(pod)
    bench.scan(entry("a", [0]))
    bench.see(replace(pod, phase="Succeeded"))
    assert bench.free() == [4, 4]
    bench.delete(pod)
    bench.scan(entry("a", [0]))
    assert bench.free() == [4, 4]


@pytest.mark.parametrize(("ending", "meanwhile"), [("Running", [2, 3]), ("Succeeded", [3, 3])])
def test_a_namesakes_entry_is_not_taken_for_the_new_pods(bench, ending, meanwhile):
    old, new = running(gpu_pod("a", uid="old")), gpu_pod("a", uid="new")
    bench.see(old)
    bench.scan(entry("a", [0]))
    bench.see(replace(old, phase=ending))
    bench.delete(old)
    bench.see(new)
    bench.scan(entry("a", [0]))
    assert bench.free() == meanwhile
    bench.see(running(new))
    bench.scan(entry("a", [4]))
    assert bench.free() == [4, 3]


def test_devices_that_an_init_container_keeps(bench):
    bench.see(running(gpu_pod("a", init=[Container(gpus=4)])))
    bench.scan(entry("a", [6]))
    assert bench.free() == [4, 0]


def test_devices_that_only_an_init_container_wants_may_be_anywhere(bench):
    bench.see(running(gpu_pod("a", 0, init=[Container(gpus=3)])))
    bench.scan(entry("a"))
    assert bench.free() == [1, 1]


def test_a_guess_narrows_as_other_pods_are_listed(bench):
    bench.see(running(gpu_pod("a", 0, init=[Container(gpus=3)])))
    bench.scan(entry("a"), entry("b", [4, 5, 6, 7]))
    bench.scan(entry("a"))
    assert bench.free() == [1, 4]


def test_a_replay_that_list_cannot_confirm_counts_once_the_model_has_held(bench):
    pod = gpu_pod("a", 0, init=[Container(gpus=3)])
    bench.see(pod)
    bench.see(running(pod))
    bench.scan(entry("a"))
    assert bench.free() == [1, 1]
    bench.see(gpu_pod("b"))
    bench.scan(entry("a"), entry("b", [0]))
    assert bench.free() == [0, 4]


def test_memory_that_a_restarted_kubelet_loses_track_of_outlives_the_pod(bench):
    empty = bench.free("memory")
    init = Container(cpu=2, memory="1Gi")
    pod = pod_of("a", Container(cpu=2), init=[init, Container(cpu=2, sidecar=True), init], phase="Running")
    listed = entry("a", cpus=[2, 18], memory_on=0)
    listed["containers"].append(entry("a", cpus=[1, 17], memory_on=0)["containers"][0] | {"name": "init-1"})
    bench.see(pod)
    bench.scan(listed)
    bench.ledger.see_kubelet_start(2000)
    assert bench.free("memory") == [empty[0] - (1024 + 3 * 128) * MIB, empty[1]]
    bench.delete(pod)
    bench.scan()
    successor = Bench(saved=read_holds(write_holds(bench.ledger.holds_to_save())))
    successor.ledger.see_kubelet_start(2000)
    assert successor.free("memory") == bench.free("memory") == [empty[0] - 128 * MIB, empty[1]]
    successor.ledger.see_kubelet_start(3000)
    assert successor.free("memory") == empty


def test_init_memory_is_held_only_while_the_pod_initialises(bench):
    empty = bench.free("memory")
    pod = pod_of("a", Container(cpu=2), init=[Container(cpu=2, memory="1Gi")])
    bench.see(pod)
    bench.scan(entry("a", cpus=[1, 17], memory_on=0))
    assert bench.free("memory") == [empty[0] - 1024 * MIB, empty[1]]
    bench.see(running(pod))
    assert bench.free("memory") == [empty[0] - 128 * MIB, empty[1]]


@pytest.mark.parametrize(("cpu", "retaken"), [(2, [0, 1024]), ("500m", [1024, 0])])
def test_a_restarted_kubelet_takes_init_memory_again_until_a_container_starts(bench, cpu, retaken):
    pod = pod_of("a", Container(cpu=2), init=[Container(cpu=cpu, memory="1Gi")], phase="Running")
    bench.see(replace(pod, last_start=1000))
    bench.scan(entry("a", cpus=[8, 24], memory_on=1))
    before = bench.free("memory")
    bench.ledger.see_kubelet_start(2000)
    after = bench.free("memory")
    assert [(was - now) // MIB for was, now in zip(before, after, strict=True)] == retaken

    successor = Bench(saved=read_holds(write_holds(bench.ledger.holds_to_save())))
    successor.ledger.see_kubelet_start(2000)
    successor.see(replace(pod, last_start=1000))
    successor.scan(entry("a", cpus=[8, 24], memory_on=1))
    assert successor.free("memory") == after
    successor.see(replace(pod, last_start=3000))
    assert successor.free("memory") == before


# The app container reuses the init container's thread, unless that came from a half-used core.
ODD = pod_of("odd", Container(cpu=2), init=[Container(cpu=1, gpus=1)])
ODD_ENTRY = entry("odd", cpus=[1, 17], memory_on=0)
# Version 1 of the annotation. Every later release must read it.
SAVED = {HOLDS: '{"version":1,"pods":{"uid-odd":{"listed":"efd36af2","amounts":[["nvidia.com/gpu",0,1]]}}}'}


def test_a_replay_is_exact_where_a_bound_is_not(bench):
    bench.see(gpu_pod("earlier"))
    bench.scan(entry("earlier", [0]))
    bench.see(ODD)
    bench.scan(entry("earlier", [0]), ODD_ENTRY)
    bench.see(running(ODD))
    assert (bench.free("cpu"), bench.free()) == ([12, 16], [2, 4])
    assert write_holds(bench.ledger.holds_to_save()) == SAVED


@pytest.mark.parametrize(("rejected", "cpus"), [(True, [12, 16]), (False, [11, 16])])
def test_a_rejected_pod_casts_no_doubt_on_the_next_but_a_crashed_one_does(bench, rejected, cpus):
    earlier = pod_of("earlier", Container(cpu=3))
    bench.see(earlier)
    bench.see(ODD)
    bench.see(replace(earlier, phase="Failed", rejected=rejected))
    bench.scan(ODD_ENTRY)
    assert bench.free("cpu") == cpus


@pytest.mark.parametrize(("kubelet_restarts", "cpus"), [(False, [12, 16]), (True, [11, 16])])
def test_a_pod_deleted_before_the_next_came_is_gone_unless_the_kubelet_was_down(
    bench, kubelet_restarts, cpus
):
    bench.see(earlier := pod_of("earlier", Container(cpu=3)))
    bench.scan(entry("earlier", cpus=[2, 3, 18], memory_on=0))
    bench.delete(earlier)
    bench.see(ODD)
    if kubelet_restarts:
        bench.ledger.see_kubelet_start(2000)
    bench.scan(ODD_ENTRY)
    assert bench.free("cpu") == cpus


def test_a_real_rejection_is_recognised():
    recording = json.loads(next(path for path in RECORDINGS if path.name.startswith("11-")).read_text())
    pods = [parse_pod(pod) for pod in recording["pods"]]
    assert [pod.phase for pod in pods if pod.rejected] == ["Failed"]


@pytest.mark.parametrize(
    ("annotations", "listed", "cpus", "gpus"),
    [
        (SAVED, ODD_ENTRY, [12, 16], [3, 4]),
        ({}, ODD_ENTRY, [11, 16], [3, 4]),
        (SAVED, entry("odd", cpus=[8, 24], memory_on=1), [14, 13], [4, 3]),
    ],
    ids=["saved", "not saved", "placed anew"],
)
def test_a_restarted_agent(annotations, listed, cpus, gpus):
    bench = Bench(saved=read_holds(annotations))
    bench.see(running(ODD))
    bench.scan(listed)
    assert (bench.free("cpu"), bench.free()) == (cpus, gpus)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"version":2,"pods":{}}',
        '{"version":1,"pods":{"u":{"listed":"x","amounts":[["cpu",0,-4]]}}}',
    ],
)
def test_a_damaged_annotation_is_refused(text):
    with pytest.raises(ValueError, match=r"damaged|version|Expecting"):
        read_holds({HOLDS: text})


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_recordings_of_a_real_kubelet_are_never_too_free_to_an_agent_that_just_started(path):
    recording, host = json.loads(path.read_text()), HostSpec()
    offer = recording["GetAllocatableResources"]
    bench = Bench(node_of(host, SINGLE, offer))
    pods = [parse_pod(manifest) for manifest in recording["pods"]]
    bench.ledger.see_pods({pod.key: pod for pod in pods}, bench.now)
    bench.scan(*recording["List"].get("pod_resources", []))
    live = [pod for pod in pods if not pod.finished]
    cpus = {node: host.node_cpus(node) for node in host.node_ids}
    truth = free_by_node(recording["checkpoints"], {pod.uid for pod in live}, offer, cpus)
    for resource in truth[0]:
        really = [truth[node][resource] for node in host.node_ids]
        if resource == "memory" and any(pod.phase == "Pending" for pod in live):
            assert all(ours <= real for ours, real in zip(bench.free(resource), really, strict=True))
        else:
            assert bench.free(resource) == really, resource
