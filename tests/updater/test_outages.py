"""The agent outlives whatever it depends on, says what is wrong, and catches up by itself."""

from testbed.fake_kubelet import Fault, listed_pod
from testbed.nrt import amounts
from tests.updater.support import expect_free, wait_for_scans

SCAN_ERRORS = "nfd_topology_updater_scan_errors_total"


def test_the_socket_is_absent_at_start(node, start_agent):
    node.kubelet.stop()
    agent = start_agent(node)
    agent.wait_for_line(str(node.kubelet.socket), "fix:")
    assert agent.status("/healthz") == 200
    assert node.nrt() is None

    node.kubelet.start()

    expect_free(agent, node, [4, 4])


def test_a_replaced_socket_is_an_event(node, start_agent):
    agent = start_agent(node, "-sleep-interval=0")
    expect_free(agent, node, [4, 4])
    node.kubelet.allocatable = node.kubelet.allocatable | {"devices": node.kubelet.allocatable["devices"][1:]}

    node.kubelet.restart()

    expect_free(agent, node, [3, 4])


def test_a_reply_past_grpcs_default_limit_is_read(node, scan_once):
    node.kubelet.pods = [listed_pod("large", {"name": "x" * 8_000_000, "cpu_ids": [1]})]
    assert amounts(scan_once(node), "cpu") == [13, 16]


def test_a_repeated_error_is_logged_once(node, start_agent):
    node.kubelet.fault = Fault.RATE_LIMIT
    agent = start_agent(node)
    agent.wait_for(lambda: (agent.metric(SCAN_ERRORS) or 0) >= 3, "three failed scans")
    assert len(agent.lines("rate-limited", "fix:")) == 1


def test_an_api_server_outage(api, node, start_agent):
    node.add_pod("a")
    agent = start_agent(node, "-sleep-interval=1s")
    expect_free(agent, node, [3, 4])

    api.stop()
    node.kubelet.allocatable = node.kubelet.allocatable | {
        "devices": node.kubelet.allocatable["devices"][:-1]
    }
    agent.wait_for_line("API server", "fix:")
    wait_for_scans(agent, node, 1)
    assert agent.status("/healthz") == 200
    api.start()

    expect_free(agent, node, [3, 3])
    node.finish_pod("a", stays_listed=True)  # only the pod watch can tell
    expect_free(agent, node, [14, 16], "cpu")
    assert "Traceback" not in agent.log


def test_a_forbidden_write_is_retried_until_it_is_allowed(node, account, start_agent):
    agent = start_agent(node, kubeconfig=account([]).kubeconfig)
    agent.wait_for_line("403", "noderesourcetopologies", "fix:")
    assert agent.metric("topology_agent_write_errors_total") > 0
    account("own")
    expect_free(agent, node, [4, 4])
