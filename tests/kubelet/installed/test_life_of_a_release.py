"""From `helm install` to the end of the Node, on a kubelet with a self-signed certificate."""

import pytest

from testbed.client import ApiError, Client
from testbed.crds import NRTS, install_crd
from testbed.hardware import GPU_RESOURCE
from testbed.lab.agent import NRT, published_free
from testbed.lab.lab import NODE
from testbed.lab.pods import Container, pod
from testbed.lab.release import restarts
from testbed.lab.spec import KubeletSpec
from testbed.nrt import amounts, attributes

pytestmark = [pytest.mark.kubelet, pytest.mark.full, pytest.mark.timeout(1800)]

TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


def test_the_life_of_a_release(lab, release):
    def nrt():
        return lab.client.find(NRT)

    def wait_until_right(free_gpus):
        release.wait_for(lambda: published_free(nrt()) == lab.truth(), "the NRT to match the checkpoints")
        assert sum(amounts(nrt(), GPU_RESOURCE)) == free_gpus

    # Without the CRD, on a tainted node.
    lab.client.patch(NODE, {"spec": {"taints": [TAINT]}})
    notes = release.install({"topologyUpdater": {"createCRDs": False}})
    assert "The agents wait for it" in notes
    first = release.ready_pod()
    release.wait_for(
        lambda: "waiting for" in release.log().lower() and "CRD" in release.log(), "a word on the CRD"
    )
    assert restarts(release.ready_pod()) == 0

    # The CRD arrives.
    install_crd(lab.client)
    release.wait_for(
        lambda: attributes(nrt()).get("topologyManagerPolicy") == "single-numa-node", "the policy"
    )
    uid = nrt()["metadata"]["uid"]
    wait_until_right(8)

    # A GPU pod.
    lab.wait_for_phase(lab.run_pod(pod("trainer", Container(cpu=8, gpus=3))), "Running")
    wait_until_right(5)

    # A kubelet restart replaces the socket.
    lab.restart_kubelet(KubeletSpec(policy="restricted"))
    release.wait_for(lambda: attributes(nrt())["topologyManagerPolicy"] == "restricted", "the new policy")
    lab.run_pod(pod("second", Container(cpu=2, gpus=1)))
    wait_until_right(4)
    survivor = release.ready_pod()
    assert (survivor["metadata"]["uid"], restarts(survivor)) == (first["metadata"]["uid"], 0)
    assert "403" not in release.log()

    # An upgrade, which also asks for the CRD that someone else has since installed.
    release.install({"topologyUpdater": {"config": {"excludeList": {"*": ["rdma/ib"]}}}})
    assert restarts(release.ready_pod(other_than=first)) == 0
    release.wait_for(lambda: not amounts(nrt(), "rdma/ib"), "the new configuration to count")
    assert (nrt()["metadata"]["uid"], sum(amounts(nrt(), GPU_RESOURCE))) == (uid, 4)

    # The pod's own token.
    token = release.exec("cat", "/var/run/secrets/kubernetes.io/serviceaccount/token")
    as_agent = Client(lab.api.url, lab.api.ca_file, token=token)
    as_agent.patch(NRT, {"zones": []}, dryRun="All")
    other = {key: nrt()[key] for key in ("apiVersion", "kind", "zones")} | {"metadata": {"name": "node2"}}
    with pytest.raises(ApiError, match=r"403 .*only the NodeResourceTopology of the node"):
        as_agent.create(NRTS, other)

    # The Node goes, and the garbage collector is let through.
    lab.client.delete(NODE)
    release.wait_for(lambda: not nrt(), "the NRT to be collected")
    lab.restart_kubelet()
    release.wait_for(nrt, "a new NRT for the new Node")
    assert nrt()["metadata"]["ownerReferences"][0]["uid"] == lab.client.get(NODE)["metadata"]["uid"]
