import pytest
import yaml

from testbed.faults.rig import Rig
from tests.updater.support import HOST, ROLES


@pytest.fixture
def node(make_node):
    return make_node(HOST)


@pytest.fixture
def rig(api, tmp_path):
    """An agent behind the fault proxy. The test fails if it exits or writes anything too free."""
    with Rig(api, tmp_path) as running:
        yield running


@pytest.fixture
def account(api, node):
    """`account(role)`: a ServiceAccount of this test alone, whose requests the audit log can count."""

    def make(role="own"):
        return api.service_account("agent", ROLES[role] if isinstance(role, str) else role, node.namespace)

    return make


@pytest.fixture
def scan_once(start_agent):
    """The object that `-oneshot -no-publish` prints."""

    def scan(node, *args, **flags):
        agent = start_agent(node, "-oneshot", "-no-publish", *args, **flags)
        assert agent.wait_for_exit() == 0
        return yaml.safe_load(agent.stdout)

    return scan


@pytest.fixture
def refusal(start_agent):
    """The one line with which the agent refuses bad input."""

    def refuse(node, *args, **flags):
        agent = start_agent(node, *args, **flags)
        assert agent.wait_for_exit() == 2
        assert "Traceback" not in agent.log
        assert node.nrt() is None
        [line] = agent.lines("fix:")
        return line

    return refuse
