"""`doctor` and `show` through `kubectl exec`, with the chart's own role, limits and real kubelet."""

import json

import pytest

from testbed.lab.agent import NRT
from testbed.lab.release import restarts

pytestmark = [pytest.mark.kubelet, pytest.mark.full, pytest.mark.timeout(1800)]


def test_a_healthy_node_gives_no_finding(lab, release):
    release.install()
    release.ready_pod()
    release.wait_for(lambda: lab.client.find(NRT), "the NRT")
    for arguments in ((), ("--cluster",)):
        said = json.loads(release.exec("topology-agent", "doctor", "-ojson", *arguments))
        assert (said["nodes"], said["findings"]) == (1, [])
    assert json.loads(release.exec("topology-agent", "show", "-ojson"))["pods"] == []
    # The lab makes up no PCI devices, so the GPUs are known from their plugin alone.
    assert ">8</b> of 8 GPUs free" in release.exec("topology-agent", "report", "-o", "-")
    assert restarts(release.ready_pod()) == 0
