"""The steps of docs/moving-from-nfd.md, and what happens without them.

NFD_CHART may name NFD's real chart, with NFD_IMAGE an archive of its image, tagged localhost/nfd:lab.
Otherwise a stand-in chart is used, and the test writes NFD's object.
"""

import os
from pathlib import Path

import pytest

from testbed.crds import CRDS, NRT_CRD_FILE, NRTS, remove_crd
from testbed.hardware import GPU_RESOURCE
from testbed.helm import Helm
from testbed.lab.agent import NRT, published_free
from testbed.lab.namespaces import NODE_NAME
from testbed.lab.release import restarts
from testbed.nrt import amounts
from testbed.processes import wait_for

pytestmark = [pytest.mark.kubelet, pytest.mark.full, pytest.mark.timeout(1800)]

CRD = "noderesourcetopologies.topology.node.k8s.io"
NAMESPACE = "node-feature-discovery"
NFD_ONLY = {
    "crd": NRT_CRD_FILE.read_text(),
    "image": {"repository": "localhost/nfd", "tag": "lab", "pullPolicy": "Never"},
    **{part: {"enable": False} for part in ("master", "worker", "gc")},
}
ON = {
    "topologyUpdater": {
        "enable": True,
        "createCRDs": True,
        "updateInterval": "5s",
        "kubeletStateDir": "/var/lib/kubelet",
        "resources": {"requests": {"cpu": "50m", "memory": "40Mi"}, "limits": {"memory": "60Mi"}},
    }
}
OFF = {"topologyUpdater": {"enable": False}}


def write_as_nfd(lab):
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
    if "NFD_CHART" not in os.environ:
        write_as_nfd(lab)
    wait_for(lambda: lab.client.find(NRT), "NFD's NRT", timeout=180)
    assert owners(lab) == ["Namespace"]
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
