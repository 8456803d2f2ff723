"""The steps of docs/moving-from-nfd.md, and what happens without them.

NFD_CHART may name NFD's real chart and NFD_TOPOLOGY_UPDATER its program. Otherwise stand-ins are used.
"""

import os
from pathlib import Path

import pytest

from testbed.apiserver import rule
from testbed.crds import CRDS, NRT_CRD_FILE, NRTS, remove_crd
from testbed.hardware import GPU_RESOURCE
from testbed.helm import Helm
from testbed.lab.agent import NRT, LabAgent, published_free
from testbed.lab.namespaces import NODE_NAME
from testbed.lab.release import restarts
from testbed.nrt import amounts
from testbed.processes import wait_for

pytestmark = [pytest.mark.kubelet, pytest.mark.full, pytest.mark.timeout(1800)]

CRD = "noderesourcetopologies.topology.node.k8s.io"
NAMESPACE = "node-feature-discovery"
# Its pods are not meant to start: the lab has no such image.
NFD_ONLY = {"crd": NRT_CRD_FILE.read_text(), "image": {"pullPolicy": "Never"}}
ON = {
    "topologyUpdater": {
        "enable": True,
        "createCRDs": True,
        "kubeletStateDir": "/var/lib/kubelet",
        "resources": {"requests": {"cpu": "50m", "memory": "40Mi"}, "limits": {"memory": "60Mi"}},
    }
}
OFF = {"topologyUpdater": {"enable": False}}


def write_as_nfd(lab):
    if program := os.environ.get("NFD_TOPOLOGY_UPDATER"):
        rules = [rule("", "pods nodes namespaces nodes/configz", "get list watch")]
        rules.append(rule("topology.node.k8s.io", "noderesourcetopologies", "create get update patch"))
        account = lab.api.service_account("updater", rules, NAMESPACE)
        flags = {"sleep-interval": "1s", "kubelet-state-dir": ""}
        with LabAgent(lab, flags, command=[program], account=account) as updater:
            updater.wait_for(lambda: lab.client.find(NRT), "NFD's NRT")
        return
    uid = lab.client.get(f"/api/v1/namespaces/{NAMESPACE}")["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": NAMESPACE, "uid": uid}
    nrt = {
        "apiVersion": "topology.node.k8s.io/v1alpha2",
        "kind": "NodeResourceTopology",
        "metadata": {"name": NODE_NAME, "ownerReferences": [owner]},
        "zones": [{"name": "node-0", "type": "Node"}],
    }
    lab.client.apply(NRT, nrt, "node-feature-discovery-topology-updater")


@pytest.fixture
def nfd(lab):
    chart = Path(os.environ.get("NFD_CHART") or Path(__file__).parent / "nfd-stand-in")
    helm = Helm(lab.kubeconfig, release="nfd", namespace=NAMESPACE, chart=chart)
    helm.install(NFD_ONLY, ON)
    wait_for(lambda: lab.client.find(NRTS), "the CRD to be served")
    write_as_nfd(lab)
    yield helm
    helm.uninstall()
    remove_crd(lab.client)


def keep_the_crd(release):
    release.kubectl("annotate", "crd", CRD, "helm.sh/resource-policy=keep")


def assert_everything_is_lost(lab):
    wait_for(lambda: not lab.client.find(f"{CRDS}/{CRD}"), "the CRD to go")
    assert not lab.client.find(NRT)


def test_switching_its_updater_off_deletes_every_nrt(lab, nfd):
    nfd.install(NFD_ONLY, OFF)
    assert_everything_is_lost(lab)


def test_uninstalling_it_does_so_even_with_the_annotation(lab, nfd, release):
    keep_the_crd(release)
    nfd.uninstall()
    assert_everything_is_lost(lab)


def test_the_notes_warn_while_the_crd_is_in_danger(nfd, release):
    assert 'the CRD belongs to the release "nfd"' in release.install()
    keep_the_crd(release)
    assert "belongs to" not in release.install()


def test_following_the_steps_no_nrt_is_lost(lab, nfd, release):
    uid = lab.client.get(NRT)["metadata"]["uid"]

    keep_the_crd(release)
    nfd.install(NFD_ONLY, OFF)
    release.install(ON)
    release.ready_pod()
    release.wait_for(lambda: owners(lab) == ["Node"], "the agent to take over")
    release.wait_for(lambda: published_free(lab.client.get(NRT)) == lab.truth(), "a right NRT")

    nfd.uninstall()
    release.kubectl("delete", "namespace", NAMESPACE)
    assert restarts(release.ready_pod()) == 0
    release.uninstall()
    # An object that was deleted and written again would have a new UID.
    nrt = lab.client.get(NRT)
    assert (nrt["metadata"]["uid"], amounts(nrt, GPU_RESOURCE)) == (uid, [4, 4])


def owners(lab):
    return [owner["kind"] for owner in lab.client.get(NRT)["metadata"]["ownerReferences"]]
