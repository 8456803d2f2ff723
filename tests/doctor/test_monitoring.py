"""The chart's alerts and dashboard, run by the real promtool on a real agent's metrics."""

import json
import subprocess

import yaml
from prometheus_client.parser import text_string_to_metric_families

from testbed.fake_kubelet import device
from testbed.helm import CHART, Helm, of_kind
from testbed.lab import pods
from tests.doctor.support import HOST

DASHBOARD = json.loads((CHART / "files/dashboards/topology-agent.json").read_bytes())
TARGET = {"node": "gpu1", "namespace": "agents", "pod": "agent-1"}
# Each panel's total, on the node below.
PANELS = {
    "GPU pods": 2,
    "Misaligned pods": 1,
    "Free GPUs": 6,
    "Stale agents": 0,
    "GPU pods by alignment": 2,
    "GPU pods by worst GPU-NIC path": 2,
    "What is astray in misaligned pods": 1,
    "Nodes with misaligned pods": 1,
    "Zones by free GPUs": 2,
}


def scraped(agent):
    families = text_string_to_metric_families(agent.probe("/metrics")[1])
    return [
        {
            "series": sample.name
            + "{"
            + ",".join(f'{k}="{v}"' for k, v in (sample.labels | TARGET).items())
            + "}",
            "values": f"{sample.value:.0f}+0x30",
        }
        for family in families
        for sample in family.samples
        if sample.name.startswith("topology_agent")
    ]


def totals(expected):
    return [
        {"expr": f"sum({query})", "eval_time": "20m", "exp_samples": [{"value": value}] * (value is not None)}
        for query, value in expected.items()
    ]


def test_alerts_and_panels(need, make_node, start_agent, tmp_path):
    need("promtool")
    node = make_node(HOST)
    agent = start_agent(node)
    node.add_pod("good")
    agent.wait_for(
        lambda: agent.metric("topology_agent_gpu_pods", alignment="aligned"), "the pod", timeout=120
    )
    healthy = scraped(agent)
    manifest = pods.pod("far", pods.Container(gpus=1), namespace=node.namespace)
    manifest["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "1"}}
    node.run_pod(manifest, {"devices": [device("GPU-1", 0), device("mlx5_4", 1, resource="rdma/ib")]})
    agent.wait_for(lambda: agent.metric("topology_agent_gpu_pods", alignment="misaligned"), "the far pod")

    panels = {
        panel["targets"][0]["expr"].replace("$node", ".*"): PANELS[panel["title"]]
        for panel in DASHBOARD["panels"]
    }
    names = ("GpuPodsMisaligned", "GpuPodsFarFromNic")
    alerts = {f'ALERTS{{alertname="{name}",alertstate="firing"}}': 1 for name in names}
    tests = [
        {"interval": "1m", "input_series": healthy, "promql_expr_test": totals({"ALERTS": None})},
        {"interval": "1m", "input_series": scraped(agent), "promql_expr_test": totals(alerts | panels)},
    ]
    rules = [str(file) for file in CHART.glob("files/alerts/*.yaml")]
    (file := tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": rules, "tests": tests}))
    for arguments in (["check", "rules", *rules], ["test", "rules", file]):
        done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_chart_ships_the_dashboard_on_request():
    assert of_kind(Helm().render(), "ConfigMap") == []
    values = {"prometheus": {"dashboard": {"enable": True, "namespace": "monitoring"}}}
    (config,) = of_kind(Helm().render(values), "ConfigMap")
    assert config["metadata"]["namespace"] == "monitoring"
    assert config["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config["data"]["topology-agent.json"]) == DASHBOARD
