"""Fixtures that every suite shares."""

from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import pytest

from testbed.agent_process import AgentProcess
from testbed.apiserver import ApiServer
from testbed.crds import install_crd
from testbed.simulated_node import SimulatedNode


@pytest.fixture(scope="session")
def shared_data():
    """Captures from other projects, which live beside the checkout and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared/data"
    if not folder.is_dir():
        pytest.skip(f"the outside test data is not at {folder}")
    return folder


@pytest.fixture(scope="session")
def session_api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def api(session_api):
    """This worker's API server, with the NRT CRD.

    A worker runs one test at a time, so a test may stop the server or remove the CRD: both are put back.
    """
    session_api.start()
    install_crd(session_api.client)
    return session_api


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


def unique_node_name():
    return f"gpu-{uuid4().hex[:8]}"


@pytest.fixture
def node_name():
    return unique_node_name()


@pytest.fixture
def make_node(api, tmp_path, cleanup):
    """`make_node(host)`: a simulated node with a new name, and a namespace of that name for its pods."""

    def make(host=None):
        name = unique_node_name()
        return cleanup.enter_context(SimulatedNode(api, name, tmp_path / name, host, namespace=name))

    return make


@pytest.fixture
def node(make_node):
    return make_node()


@pytest.fixture
def start_agent(cleanup):
    """`start_agent(node, "-oneshot", kubeconfig=path)`: keywords replace flags, and None leaves one out."""

    def start(node, *args, env=None, **flags):
        flags = node.agent_flags() | {name.replace("_", "-"): value for name, value in flags.items()}
        agent = cleanup.enter_context(AgentProcess(node.name, flags, args, env=env))
        cleanup.callback(lambda: print(agent.log))  # pytest shows it when the test has failed
        return agent

    return start
