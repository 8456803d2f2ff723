from uuid import uuid4

import pytest

from testbed.apiserver import ApiServer, rule
from testbed.crds import NRTS, install_crd
from testbed.fabrics import NODES, start_controller
from tests.fabric.support import Cluster

RULES = [
    rule("", "nodes", "list watch patch"),
    rule("topology.node.k8s.io", "noderesourcetopologies", "list watch"),
    rule("apiextensions.k8s.io", "customresourcedefinitions", "get"),
    rule("nfd.k8s-sigs.io", "nodefeatures nodefeaturegroups", "get list watch create patch delete"),
]


@pytest.fixture(scope="package")
def fabric_api(tmp_path_factory):
    """Not the shared server: the controller sees every Node, and other tests assume that NFD is absent."""
    with ApiServer(tmp_path_factory.mktemp("fabric-api")) as server:
        yield server


@pytest.fixture
def nfd_crds(shared_data):
    return shared_data / "crds/nfd-api-crds.yaml"


@pytest.fixture
def cluster(nfd_crds, fabric_api):
    """No Nodes, NFD's CRDs and ours, and a namespace for NFD."""
    fabric_api.start()
    install_crd(fabric_api.client)
    install_crd(fabric_api.client, nfd_crds)
    fabric_api.client.delete(NODES)
    fabric_api.client.delete(NRTS)
    fabric_api.create_namespace(namespace := f"nfd-{uuid4().hex[:8]}")
    return Cluster(fabric_api, namespace)


@pytest.fixture
def start(cluster, cleanup):
    """`start("--flag")`: the controller, with a short grace period unless a flag says otherwise."""
    account = cluster.api.service_account("fabric", RULES, cluster.namespace)

    def run(*args):
        flags = (f"--nfd-namespace={cluster.namespace}", "--cleanup-grace=200ms", *args)
        controller = cleanup.enter_context(start_controller(account.kubeconfig, *flags))
        cleanup.callback(lambda: print(controller.log))
        return controller

    return run
