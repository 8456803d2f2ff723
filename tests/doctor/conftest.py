import os
import shutil

import pytest

from testbed.apiserver import ApiServer
from testbed.crds import NRTS, install_crd
from testbed.fabrics import NODES


@pytest.fixture(scope="session")
def own_api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def api(own_api):
    """An empty cluster, since these commands see every node."""
    install_crd(own_api.client)
    for collection in (NRTS, NODES, "/api/v1/namespaces/default/events", "/api/v1/namespaces/default/pods"):
        own_api.client.delete(collection, gracePeriodSeconds="0")
    return own_api


@pytest.fixture(scope="session")
def need():
    def check(program, found=None):
        if not (found or shutil.which(program)):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no {program}; see .ci/run")

    return check
