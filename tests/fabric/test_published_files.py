"""Other projects' fabric files on a real API server, evaluated by a real nfd-master if one is given."""

import os
import subprocess
import sys

import pytest

from agent.core.fabric.hostlist import expand
from testbed.fabrics import NODES
from testbed.processes import free_port, spawn
from testbed.programs import program
from tests.fabric.support import attributes, fabric, load, members

# For each file: its nodes, its groups, and some groups' members as read off the file.
FILES = {
    "models/small-tree.yaml": (6, 5, {("leaf", "S2"): "i[21-22,25]", ("accelerator", "nvl3"): "i[34-36]"}),
    "models/medium.yaml": (8, 11, {("spine", "sw22"): "[1301-1302,1401-1402]"}),
    "models/nvl72.yaml": (72, 11, {("accelerator", "nvl-2-1"): "node[2101-2118]"}),
    "models/dual-xclr-regular.yaml": (96, 21, {("accelerator", "nvl-2"): "srv[4-6][1-2][01-08]"}),
    "hdr-director-faked.txt": (10, 8, {("spine", "S-020000000000004a"): "node[007-010]"}),
    "ndr-leaf-spine.txt": (122, 9, {("leaf", "S-0200000000000400"): "node[029-043],ubuntu"}),
}
NAMELESS = "sdr-two-switch.txt"


def publish(cluster, start, shared_data, name, *flags):
    source = ("--model" if name.endswith(".yaml") else "--ibnetdiscover", shared_data / "fabrics" / name)
    offline = load(fabric("render", *source).stdout)
    for host in attributes(offline):
        cluster.add(host.lower())
    intended = {key: {host.lower() for host in hosts} for key, hosts in members(offline).items()}
    controller = start(*source, *flags)
    controller.wait_for(lambda: cluster.members() == intended, "what render printed", 120)
    return controller, intended


@pytest.mark.parametrize("name", FILES)
def test_each_group_selects_its_nodes(cluster, start, shared_data, name):
    nodes, groups, samples = FILES[name]
    _, found = publish(cluster, start, shared_data, name)
    assert (len(cluster.attributes()), len(found)) == (nodes, groups)
    assert {key: found[key] for key in samples} == {key: set(expand(hosts)) for key, hosts in samples.items()}
    assert len(cluster.writes()) == nodes + groups


def test_a_dump_that_names_no_host_publishes_nothing(cluster, start, shared_data):
    controller = start("--ibnetdiscover", shared_data / "fabrics" / NAMELESS)
    assert controller.wait_for_exit() == 2
    assert "rdma-ndd" in controller.log
    assert cluster.writes() == []


def test_a_real_nfd_master_fills_the_groups(request, shared_data):
    if not (binary := os.environ.get("NFD_MASTER")):
        pytest.skip("set NFD_MASTER to the path of an nfd-master binary")
    if "IN_PRIVATE_NETWORK" not in os.environ:
        # nfd-master listens on every address, so the test runs again where loopback is the only one.
        program("etcd"), program("kube-apiserver")
        private = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        again = [sys.executable, "-m", "pytest", "-q", f"{request.path}::{request.node.name}"]
        done = subprocess.run([*private, *again], env=os.environ | {"IN_PRIVATE_NETWORK": "1"}, check=False)
        assert done.returncode == 0
        return
    cluster, start, cleanup = map(request.getfixturevalue, ("cluster", "start", "cleanup"))

    def start_master(gate):
        flags = [f"-kubeconfig={cluster.api.kubeconfig}", f"-port={free_port()}", f"-config={os.devnull}"]
        flags.append(f"-feature-gates=NodeFeatureGroupAPI={gate}")
        master = spawn(
            [binary, *flags], env={"KUBERNETES_NAMESPACE": cluster.namespace, "NODE_NAME": "master"}
        )
        cleanup.callback(master.wait)
        cleanup.callback(master.kill)
        return master

    def statuses():
        groups = [obj for obj in cluster.objects() if obj["kind"] == "NodeFeatureGroup"]
        return {
            next(iter(members([group]))): {node["name"] for node in group.get("status", {}).get("nodes", [])}
            for group in groups
        }

    cluster.add("master", {"master": "true"})
    gated = start_master("false")
    for number, name in enumerate(FILES):
        controller, intended = publish(cluster, start, shared_data, name, "--group-patience=3s")
        if number == 0:
            controller.wait_for_line("groups stay empty", "NodeFeatureGroupAPI")
            assert gated.poll() is None
            gated.kill()
            start_master("true")
        controller.wait_for(lambda want=intended: statuses() == want, f"NFD to evaluate {name}", 120)
        controller.wait_for(lambda c=controller: c.metric("topology_agent_fabric_empty_groups") == 0, "calm")
        controller.stop()
        cluster.api.client.delete(NODES, labelSelector="!master")
