"""`doctor` for a cluster, on a real API server."""

import pytest

from agent.core.errors import InputError, Problem
from testbed.apiserver import rule
from testbed.crds import NRTS, remove_crd
from testbed.fabrics import node_object
from testbed.fleet import agent_pod, publish
from tests.doctor.support import altered, doctor, model, run


@pytest.fixture
def cluster(api):
    """Three healthy nodes, and the option that leads to them."""
    for name in ("gpu1", "gpu2", "gpu3"):
        add(api, name)
    return f"--kubeconfig={api.kubeconfig}"


def add(api, name, ready=True, **options):
    publish(api, [model().node(name), model().nrt(name, **options)])
    agent_pod(api, name, ready=ready)


def test_a_healthy_cluster(api, cluster):
    publish(api, [node_object("windows", {"kubernetes.io/os": "windows"})])
    api.client.patch(f"{NRTS}/gpu1", {"metadata": {"labels": {"team": "a"}}}, fieldManager="kubectl-label")
    assert run("doctor", cluster) == (0, "Checked 3 nodes: no findings.\n")


def test_nodes_with_the_same_trouble_are_folded(api, cluster):
    for name in ("gpu4", "gpu5"):
        add(api, name, found=altered("nics", 1, state="down", rdma="mlx\x1b[2J"))
    status, text = run("doctor", cluster)
    assert status == 1
    assert text.startswith("fault nic-down on 2 nodes: gpu[4-5]\n  cause: NIC mlx\\x1b[2J, nearest to GPU")
    assert text.endswith("Checked 5 nodes: 1 fault, 0 warnings.\n")
    assert doctor(cluster, "--node=gpu4")["fault nic-down"]["nodes"] == ["gpu4"]
    assert doctor(cluster, "--node=gpu1") == {}
    with pytest.raises(InputError, match="no Linux node named 'gpu9'"):
        doctor(cluster, "--node=gpu9")


def test_missing_nrts_and_agents(api, cluster):
    publish(api, [model().node("bare"), node_object("control", {})])
    add(api, "unready", ready=False)
    found = {key: finding["nodes"] for key, finding in doctor(cluster).items()}
    assert found == {"fault nrt": ["bare"], "warning nrt": ["control"], "fault agent": ["unready"]}


def test_an_nrt_that_its_agent_has_left(api, cluster):
    api.client.delete("/api/v1/namespaces/default/pods/agent-gpu2", gracePeriodSeconds="0")
    assert doctor(cluster)["fault agent"]["nodes"] == ["gpu2"]


def test_a_rival_writer(api, cluster):
    api.client.patch(f"{NRTS}/gpu2", {"zones": model().nrt("gpu2", (1, 0))["zones"]}, fieldManager="rte")
    (finding,) = doctor(cluster).values()
    assert (finding["check"], finding["nodes"]) == ("rival-writer", ["gpu2"])
    assert '"rte"' in finding["cause"]


def test_a_damaged_nrt_does_not_hide_the_others(api, cluster):
    damaged = model().nrt("gpu4")
    damaged["attributes"].append({"name": "topology-agent/gpus", "value": "[{"})
    publish(api, [damaged])
    add(api, "gpu5", fabric="failed")
    assert doctor(cluster).keys() == {"fault nrt", "fault nvlink-fabric"}


def test_a_missing_crd(api, cluster):
    remove_crd(api.client)
    assert doctor(cluster).keys() == {"fault crd"}


def test_it_only_reads_and_says_what_it_may_not(api, cluster):
    account = api.service_account("viewer", [rule("topology.node.k8s.io", "noderesourcetopologies", "list")])
    status, text = run("doctor", f"--kubeconfig={account.kubeconfig}")
    assert (status, text.count("Not checked: ")) == (0, 3)
    assert not any(request.is_write for request in api.requests_by(account.user))
    with pytest.raises(Problem, match="use an account that may list noderesourcetopologies"):
        doctor(f"--kubeconfig={api.service_account('nobody', []).kubeconfig}")
