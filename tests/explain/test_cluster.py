"""`explain` against a real API server, and as a plugin of the real kubectl."""

import json
import os
import subprocess

import pytest

from testbed.agent_process import SCRIPTS
from testbed.apiserver import rule
from testbed.crds import NRTS, remove_crd
from testbed.lab.pods import Container, pod
from testbed.programs import program
from tests.explain.support import GPU, assert_error, nrt, run

READ_NRTS = rule("topology.node.k8s.io", "noderesourcetopologies", "list")


@pytest.fixture
def full_node(api, node):
    """Its GPUs are all taken, four of them by the pod `holder`."""
    node.add_pod("holder", gpus=4)
    api.client.create(NRTS, nrt(node.name, {GPU: 0}, {GPU: 0}))
    return node


def ask(kubeconfig, node, *arguments, manifest=None):
    source = ("-f", "-") if manifest else ("-n", node.name)
    flags = "--kubeconfig", kubeconfig, "--node", node.name, "-o", "json"
    return run(*arguments, *source, *flags, stdin=json.dumps(manifest).encode())


def test_a_pending_pod_is_explained_with_reads_alone(api, full_node):
    waiting = pod("waiting", Container(gpus=1), namespace=full_node.name)
    api.client.create(f"/api/v1/namespaces/{full_node.name}/pods", waiting)
    account = api.service_account(full_node.name, [READ_NRTS, rule("", "pods", "get")])
    result = ask(account.kubeconfig, full_node, "pod/waiting")
    assert (result.status, result.group["reason"]) == (1, "TopologyAffinityError")
    assert_error(ask(account.kubeconfig, full_node, "absent"), "has no pod absent")


def test_a_running_pod_is_not_refused_for_its_own_share(api, full_node):
    result = ask(api.kubeconfig, full_node, "holder")
    assert (result.status, result.pods[0]["bound_to"]) == (0, full_node.name)
    full_node.finish_pod("holder")
    assert ask(api.kubeconfig, full_node, "holder").status == 1


def test_nodes_are_read_for_selectors_and_for_devices_in_no_zone(api, full_node):
    picky = pod("p")
    picky["spec"]["nodeSelector"] = {"pool": "a"}
    assert ask(api.kubeconfig, full_node, manifest=picky).group["reason"] == "NodeAffinity"
    blind = api.service_account(full_node.name, [READ_NRTS]).kubeconfig
    assert "not considered" in ask(blind, full_node, manifest=picky).pods[0]["notes"][0]
    api.client.patch(f"/api/v1/nodes/{full_node.name}", {"metadata": {"labels": {"pool": "a"}}})
    assert ask(api.kubeconfig, full_node, manifest=picky).status == 0
    status = {"status": {"allocatable": {GPU: "8"}}}
    api.client.patch(f"/api/v1/nodes/{full_node.name}/status", status)
    typo = pod("p", Container(other={"nvidia.com/gpus": 1}))
    assert ask(api.kubeconfig, full_node, manifest=typo).group["reason"] == "OutOfnvidia.com/gpus"
    for pool, reason in (("a", "OutOfnvidia.com/gpus"), ("b", "NodeAffinity")):
        typo["spec"]["nodeSelector"] = {"pool": pool}
        assert ask(api.kubeconfig, full_node, manifest=typo).group["reason"] == reason


def test_requests_that_no_zone_shows_can_fill_the_node(api, full_node):
    name = full_node.name
    api.client.patch(
        f"/api/v1/nodes/{name}/status", {"status": {"allocatable": {"cpu": "6", "memory": "1Ti"}}}
    )
    full_node.finish_pod("holder")
    full_node.bind_pod(pod("shared", Container(cpu="3500m"), namespace=name, guaranteed=False))

    def fits(cpu, kubeconfig=api.kubeconfig):
        return ask(kubeconfig, full_node, manifest=pod("p", Container(cpu=cpu)))

    assert fits("2500m").status == 0
    refused = fits(3)
    assert (refused.status, refused.group["reason"], refused.group["largest"]["cpu"]) == (1, "OutOfcpu", 2)
    assert fits(3, api.service_account(name, [READ_NRTS]).kubeconfig).status == 0


def test_no_answer_is_not_taken_for_fitting_nowhere(api, node):
    api.client.create(NRTS, nrt(node.name) | {"zones": []})
    assert_error(ask(api.kubeconfig, node, manifest=pod("p")), "no node could be judged")
    assert_error(ask(api.service_account(node.name, []).kubeconfig, node, manifest=pod("p")), "403")
    remove_crd(api.client)
    assert_error(ask(api.kubeconfig, node, manifest=pod("p")), "CRD")


def test_a_missing_kubeconfig_is_named_in_one_line(api, full_node, tmp_path):
    command = [SCRIPTS / "topology-agent", "doctor", "--kubeconfig", tmp_path / "absent"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    [line] = done.stderr.splitlines()
    assert (done.returncode, f"no kubeconfig at {tmp_path}/absent; fix:" in line) == (2, True)
    assert ask(f"{tmp_path}/absent:{api.kubeconfig}", full_node, "holder").status == 0


def test_a_read_of_several_pages_shows_progress_on_a_terminal_only(api, full_node, monkeypatch):
    api.client.create(NRTS, nrt(f"{full_node.name}-twin"))
    monkeypatch.setattr("agent.kube.client._PAGE", 1)
    arguments = "holder", "-n", full_node.name, "--kubeconfig", api.kubeconfig
    assert "reading noderesourcetopologies: 1" in run(*arguments, terminal=True).err
    assert run(*arguments).err == ""


def test_kubectl_runs_the_plugin(api, full_node):
    def kubectl(*arguments):
        env = os.environ | {"PATH": str(SCRIPTS), "KUBECONFIG": str(api.kubeconfig)}
        command = [program("kubectl"), "topology", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    done = kubectl("explain", "holder", "-n", full_node.name)
    assert (done.returncode, done.stdout.split(" on ")[0]) == (0, "Pod/holder fits")
    usage = kubectl("--help").stdout
    assert "Usage: kubectl topology" in usage
    assert "\n  run " not in usage
    assert "see `kubectl topology --help`" in kubectl("run").stderr
