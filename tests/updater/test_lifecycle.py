"""Start-up order, the wait for the CRD, and shutting down."""

import re
import signal
import socket
import time

import pytest

from testbed.crds import install_crd, remove_crd
from testbed.fake_kubelet import Fault
from testbed.processes import wait_for
from tests.updater.support import CRD_NAME, expect, expect_free, published, wait_for_scans

HELM_VALUE = "createCRDs"
ENDPOINTS = ("/healthz", "/readyz", "/metrics")


def retry_delays(agent):
    return [int(re.search(r"\b(\d+) ?s\b", line)[1]) for line in agent.lines(CRD_NAME, HELM_VALUE)]


def assert_sigterm_is_obeyed(agent, signal_number=signal.SIGTERM):
    started = time.monotonic()
    assert agent.stop(signal_number) == 0
    # Every wait that it must cut short is 5 s or longer; the rest is room for a loaded machine.
    assert time.monotonic() - started < 4
    assert "Traceback" not in agent.log


@pytest.fixture
def silent_api(api, tmp_path):
    """A kubeconfig whose server accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}"
        (tmp_path / "silent").write_text(api.kubeconfig.read_text().replace(api.url, url))
        yield tmp_path / "silent"


@pytest.mark.parametrize("addresses", ["127.0.0.1", "127.0.0.1,::1"])
def test_health_answers_while_nothing_else_does(node, start_agent, silent_api, addresses):
    if "::1" in addresses:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    node.kubelet.fault = Fault.HANG
    agent = start_agent(node, kubeconfig=silent_api, listen_address=addresses)

    def statuses():
        return {agent.status(path, address) for path in ENDPOINTS for address in addresses.split(",")}

    expect(agent, statuses, {200})
    assert_sigterm_is_obeyed(agent)


def test_scrapes_from_the_first_moment_do_no_harm(node, start_agent):
    agent = start_agent(node)
    assert wait_for(lambda: agent.status("/metrics"), "a scrape", interval=0.002) == 200
    expect_free(agent, node, [4, 4])


def test_it_waits_for_the_crd(api, node, start_agent):
    remove_crd(api.client)
    agent = start_agent(node)
    agent.wait_for_line(CRD_NAME, HELM_VALUE)
    assert retry_delays(agent)[0] == 5
    for path in ("/healthz", "/readyz"):
        status, body = agent.probe(path)
        assert status == 200
        assert "CRD" in body

    install_crd(api.client)

    expect_free(agent, node, [4, 4])
    expect(agent, lambda: "CRD" in agent.probe("/readyz")[1], False)


@pytest.mark.full
def test_the_whole_schedule_of_the_crd_wait(api, node, account, start_agent):
    remove_crd(api.client)
    own = account()
    agent = start_agent(node, kubeconfig=own.kubeconfig)
    agent.wait_for_line(CRD_NAME, HELM_VALUE)
    started = time.monotonic()

    expect(agent, lambda: retry_delays(agent), [5, 10, 20, 40, 60, 60], timeout=200)

    assert time.monotonic() - started > 130
    assert len([request for request in api.requests_by(own.user) if request.name == CRD_NAME]) == 6
    assert [agent.status(path) for path in ENDPOINTS] == [200] * 3


def test_forbidden_skips_the_wait_and_the_write_names_the_fix(api, node, account, start_agent):
    remove_crd(api.client)
    agent = start_agent(node, kubeconfig=account("nfd-0.18").kubeconfig)
    agent.wait_for_line(CRD_NAME, HELM_VALUE)
    assert node.kubelet.calls["List"] > 0

    install_crd(api.client)

    expect_free(agent, node, [4, 4])


def test_sigterm_during_the_crd_wait(api, node, start_agent):
    remove_crd(api.client)
    agent = start_agent(node)
    agent.wait_for_line(CRD_NAME, HELM_VALUE)
    assert_sigterm_is_obeyed(agent)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_the_object(node, start_agent, signal_number):
    agent = start_agent(node)
    nrt = published(agent, node)
    assert_sigterm_is_obeyed(agent, signal_number)
    assert node.nrt() == nrt


def test_sigterm_while_the_kubelet_hangs(node, start_agent):
    node.kubelet.fault = Fault.HANG
    agent = start_agent(node)
    agent.wait_for(node.kubelet.calls.total, "a call")
    assert_sigterm_is_obeyed(agent)


def test_sigterm_while_polling_without_watches(node, account, start_agent):
    agent = start_agent(node, kubeconfig=account("nfd-0.18").kubeconfig)
    wait_for_scans(agent, node, 2)
    assert_sigterm_is_obeyed(agent)


def test_a_port_in_use_is_named(node, refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal(node, port=port)
