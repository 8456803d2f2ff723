"""What an operator sees in `kubectl logs` and on a dashboard."""

import json
import time
from datetime import datetime

from agent import __version__
from testbed.fake_kubelet import Fault
from testbed.hardware import GIB
from tests.updater.support import GPU, expect, expect_free


def test_the_log_tells_what_was_found_and_each_change(node, start_agent):
    agent = start_agent(node)
    agent.wait_for_line("created NRT", node.name)
    assert agent.lines(__version__, node.name)
    assert agent.lines("32 CPUs", "2 NUMA nodes")
    assert agent.lines("single-numa-node", "container")
    assert agent.lines("node-1", f"{GPU} 4 of 4 free")

    node.add_pod("a", gpus=2)
    agent.wait_for_line(f"node-0 {GPU} 4→2")
    node.delete_pod("a")
    agent.wait_for_line(f"node-0 {GPU} 2→4")

    assert not agent.lines("fix:")
    assert agent.stdout == ""


def test_json_logs_in_an_ascii_locale(node, start_agent):
    node.kubelet.fault = Fault.RATE_LIMIT
    agent = start_agent(
        node, log_format="json", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    )
    agent.wait_for_line("rate-limited")
    node.kubelet.fault = None
    expect_free(agent, node, [4, 4])
    node.add_pod("a")

    def records():
        return [json.loads(line) for line in agent.lines()]

    agent.wait_for(lambda: any(f"{GPU} 4→3" in record["message"] for record in records()), "the change")
    assert agent.stop() == 0
    assert {record["level"] for record in records()} == {"info", "error"}
    assert all(datetime.fromisoformat(record["time"]).tzinfo for record in records())
    assert all("fix:" in record["message"] for record in records() if record["level"] == "error")


def test_a_refused_api_token_is_never_logged(api, node, start_agent):
    agent = start_agent(node, "-v=10", kubeconfig=api.kubeconfig_for(token="s3cr3t-t0ken"))
    agent.wait_for_line("401", "fix:")
    assert "s3cr3t" not in agent.log + agent.probe("/readyz")[1]


def test_metrics(node, start_agent):
    started = time.time()
    node.add_pod("a", numa=1, gpus=3, cpus=4)
    agent = start_agent(node)
    expect(agent, lambda: agent.metric("topology_agent_writes_total"), 1)

    def zone(name, resource):
        fields = ("capacity", "allocatable", "available")
        return [
            agent.metric(f"topology_agent_zone_{field}", zone=name, resource=resource) for field in fields
        ]

    assert zone("node-0", "cpu") == [16, 14, 14]
    assert zone("node-1", GPU) == [4, 4, 1]
    assert zone("node-1", "memory") == [1024 * GIB, 1019 * GIB, 1018 * GIB]
    expect(agent, lambda: agent.metric("topology_agent_scans_total") - node.kubelet.calls["List"], 0)
    assert agent.metric("topology_agent_scan_duration_seconds_sum") > 0
    assert agent.metric("topology_agent_write_duration_seconds_count") == 1
    assert agent.metric("topology_agent_scan_errors_total") == 0
    assert agent.metric("topology_agent_write_errors_total") == 0
    assert started < agent.metric("topology_agent_last_scan_success_timestamp_seconds") < time.time()
    # nfd-topology-updater's two. The first holds the start time, not 1.
    assert started < agent.metric("nfd_topology_updater_build_info", version=__version__) < time.time()
    assert agent.metric("nfd_topology_updater_scan_errors_total") == 0


def test_an_unmanaged_resource_is_never_called_free(node, start_agent):
    node.kubelet.allocatable = node.kubelet.allocatable | {"cpu_ids": []}
    agent = start_agent(node, cpu_manager_policy="none")
    agent.wait_for_line("node-0", "cpu unmanaged")
    assert agent.metric("topology_agent_zone_unmanaged", zone="node-0", resource="cpu") == 1
    assert agent.metric("topology_agent_zone_available", resource="cpu") is None
    assert agent.metric("topology_agent_zone_available", resource=GPU) == 8
