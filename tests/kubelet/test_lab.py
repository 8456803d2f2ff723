"""The lab does what the tests and measurements built on it assume."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from testbed.hardware import GIB, GPU_RESOURCE, HostSpec
from testbed.lab import pods
from testbed.lab.lab import NODE, Lab
from testbed.lab.pods import RDMA_RESOURCE, Container, pod
from testbed.lab.spec import KubeletSpec, LabSpec
from testbed.processes import wait_for

pytestmark = pytest.mark.kubelet


def free(lab, resource):
    return [amounts[resource] for amounts in lab.truth().values()]


def test_a_pod_takes_from_one_node_and_gives_back_when_it_ends(lab):
    empty = lab.truth()
    wanted = Container(cpu=4, memory="2Gi", gpus=2, other={"hugepages-1Gi": "1Gi", RDMA_RESOURCE: 1})
    job = lab.run_pod(pod("job", wanted))

    taken = {name: empty[0][name] - left for name, left in lab.truth()[0].items() if left != empty[0][name]}
    assert taken == {"cpu": 4, "memory": 2 * GIB, "hugepages-1Gi": GIB, GPU_RESOURCE: 2, RDMA_RESOURCE: 1}
    assert lab.truth()[1] == empty[1]

    assert pods.phase(lab.finish_pod(job, code=3)) == "Failed"
    assert lab.truth() == empty


def test_truth_predicts_admission_where_init_containers_hold_gpus(lab):
    for name in ("first", "second"):
        admitted = lab.run_pod(pod(name, Container(gpus=1), init=[Container(gpus=3)]))
        assert pods.rejection(admitted) is None
    assert free(lab, GPU_RESOURCE) == [1, 1]
    assert pods.rejection(lab.run_pod(pod("two", Container(gpus=2)))) == "TopologyAffinityError"
    assert pods.rejection(lab.run_pod(pod("one", Container(gpus=1)))) is None


def test_containers_run_for_as_long_as_they_are_told(lab):
    init = [Container(sidecar=True), Container(run_for=pods.FOREVER)]
    job = lab.run_pod(pod("job", Container(run_for=0.5), init=init))
    wait_for(lambda: "running" in lab.pods()[0]["status"]["initContainerStatuses"][1]["state"], "init-1")
    assert pods.phase(lab.pods()[0]) == "Pending"

    lab.exit_containers(job, name="init-1")
    assert pods.phase(lab.wait_for_phase(job, "Succeeded", "Failed")) == "Succeeded"


def test_unhealthy_devices_and_a_stopped_plugin_leave_allocatable(lab):
    plugin = lab.plugins[GPU_RESOURCE]
    plugin.set_unhealthy("GPU-5")
    lab.wait_for_kubelet()
    assert free(lab, GPU_RESOURCE) == [4, 3]

    plugin.stop()
    lab.wait_for_kubelet()
    assert GPU_RESOURCE not in lab.truth()[0]


def test_pods_and_plugins_survive_a_kubelet_restart(lab):
    job = lab.run_pod(pod("job", Container(cpu=2, gpus=1)))
    lab.wait_for_phase(job, "Running")
    before = lab.truth()
    lab.restart_kubelet()
    wait_for(lab.listed, "the pod to be listed again")
    assert lab.truth() == before
    assert pods.phase(lab.finish_pod(job)) == "Succeeded"


def test_under_policy_none_nothing_shows_where_an_init_containers_device_is(lab):
    """The same pod on the same empty node gives the same List, but holds a GPU in either zone."""
    lab.reset(KubeletSpec("none"))
    listings, outcomes = [], set()
    while len(outcomes) < 2 and len(listings) < 40:
        running = lab.run_pod(pod("p", Container(), init=[Container(gpus=1)], guaranteed=False))
        lab.wait_for_phase(running, "Running")
        listings.append(lab.listed())
        outcomes.add(tuple(free(lab, GPU_RESOURCE)))
        lab.delete_pod(running, force=True)
        wait_for(lambda: not lab.listed(), "the pod to leave List")
    assert outcomes == {(3, 4), (4, 3)}
    assert listings == [listings[0]] * len(listings)


def test_the_kubelet_can_be_reconfigured(lab):
    gates = {"KubeletPodResourcesListUseActivePods": False}
    lab.reset(KubeletSpec("restricted", "pod", cpu_manager=False, memory_manager=False, feature_gates=gates))
    config = lab.client.get(f"{NODE}/proxy/configz")["kubeletconfig"]
    assert (config["topologyManagerPolicy"], config["topologyManagerScope"]) == ("restricted", "pod")
    assert config["featureGates"] == gates

    assert pods.rejection(lab.run_pod(pod("wide", Container(gpus=6)))) is None
    assert set(lab.truth()[0]) == {GPU_RESOURCE, RDMA_RESOURCE}
    assert sum(free(lab, GPU_RESOURCE)) == 2


def test_a_static_pod_counts_through_its_mirror(lab):
    (lab.static_pods / "static.json").write_text(json.dumps(pod("static", Container(cpu=6))))
    wait_for(lab.pods, "the mirror pod")
    assert free(lab, "cpu") == [110 - 6, 112]


def test_a_process_inside_sees_the_made_up_host_and_gets_signals(lab):
    script = "trap 'exit 7' TERM; cat /sys/devices/system/cpu/online; while :; do sleep 0.05; done"
    with lab.popen(["sh", "-c", script], stdout=subprocess.PIPE, text=True) as process:
        first_line = process.stdout.readline()
        process.terminate()
    assert (first_line, process.returncode) == ("0-223\n", 7)


def test_a_second_lab_with_other_hardware_runs_beside_it_and_leaves_nothing(lab):
    host = HostSpec(node_ids=(0, 1, 2, 3), cores_per_node=4, gpus_per_node=2, nics_per_node=0)
    with Lab(LabSpec(host, devices={"example.com/anywhere": {"a": None}})) as other:
        job = other.run_pod(pod("job", Container(gpus=2, other={"example.com/anywhere": 1})))
        assert pods.rejection(job) is None
        assert free(other, GPU_RESOURCE) == [0, 2, 2, 2]
        assert free(lab, GPU_RESOURCE) == [4, 4]
        traces = [other.workdir, *other.namespaces.cgroups, Path(f"/proc/{other.namespaces.init_pid}")]
        assert all(path.exists() for path in traces)
    assert [path for path in traces if path.exists()] == []


OWNER = """
import json, time
from testbed.lab.lab import Lab
with Lab() as lab:
    print(json.dumps([str(path) for path in (lab.workdir, *lab.namespaces.cgroups)]), flush=True)
    time.sleep(300)
"""


def test_killing_the_owner_ends_everything(lab_can_run):
    hack = Path(__file__).parents[2] / "hack"
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=hack, stdout=subprocess.PIPE) as owner:
        traces = [Path(path) for path in json.loads(owner.stdout.readline())]
        programs = [each for each in psutil.Process(owner.pid).children(True) if "kube" in each.name()]
        assert sorted(each.name() for each in programs) == ["kube-apiserver", "kubelet"]
        owner.kill()
    wait_for(lambda: not any(path.exists() for path in traces), "the cgroups and the folder to go")
    assert not any(each.is_running() for each in programs)
