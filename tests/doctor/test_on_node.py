"""`doctor` and `show` as `kubectl exec` starts them: with the agent's environment and no argument."""

import json

import pytest

from agent.advice.on_node import check_agent
from testbed.apiserver import rule
from testbed.crds import remove_crd
from testbed.fake_kubelet import device, memory_block
from testbed.hardware import GIB
from testbed.helm import Helm, of_kind
from testbed.lab import pods
from testbed.simulated_node import KUBELET_CONFIG
from tests.doctor.support import HOST, doctor, run
from tests.hardware.support import put

NRT = ("topology.node.k8s.io", "noderesourcetopologies")


@pytest.fixture
def node(make_node, monkeypatch):
    node = make_node(HOST)
    monkeypatch.setenv("NODE_NAME", node.name)
    return node


@pytest.fixture(scope="module")
def chart_rules():
    roles = of_kind(Helm().render(), "ClusterRole")
    return next(role["rules"] for role in roles if role["metadata"]["name"].endswith("-updater"))


@pytest.fixture
def start(api, node, start_agent, chart_rules):
    def start(rules=chart_rules):
        agent = start_agent(node, kubeconfig=api.service_account(node.name, rules).kubeconfig)
        agent.wait_for(node.nrt, "the NRT", timeout=120)
        return agent

    return start


def without_agent(node, **changes):
    """The findings beside the NRT's absence."""
    found = doctor(*(f"--{name}={value}" for name, value in (node.agent_flags() | changes).items()))
    found.pop("fault nrt", None)
    return found


def test_a_healthy_node_and_then_its_faults(node, start):
    start()
    node.add_pod("train", gpus=4)
    put(node.sysfs, HOST.gpus[0].pci, current_link_speed="2.5 GT/s PCIe")
    assert doctor() == {}

    put(node.sysfs, HOST.gpus[0].pci, current_link_width=8)
    assert doctor().keys() == {"fault pcie-width"}
    put(node.sysfs, HOST.gpus[0].pci, current_link_width=16)
    node.kubelet.stop()
    found = doctor()
    assert found.keys() == {"fault socket"}
    assert str(node.kubelet.socket) in found["fault socket"]["cause"]


def test_a_role_without_watches_is_no_fault(start):
    start([rule(*NRT, "create get update"), rule("", "nodes", "list"), rule("", "pods", "get")])
    found = doctor()
    assert "watch pods" in found["warning rbac"]["cause"]
    assert not any(key.startswith("fault") for key in found)


def test_a_rival_whose_write_was_repaired(api, node, start_agent):
    agent = start_agent(node)
    zones = agent.wait_for(node.nrt, "the NRT", timeout=120)["zones"]
    agent.wait_for_line("created NRT")
    api.client.patch(node.nrt_path, {"zones": zones[:1]}, fieldManager="rte")
    agent.wait_for(lambda: node.nrt()["zones"] == zones, "the repair")
    for found in (doctor(), doctor("--cluster", f"--kubeconfig={api.kubeconfig}")):
        assert found.keys() == {"warning rival-writer"}
        assert '"rte"' in found["warning rival-writer"]["cause"]


def test_without_an_agent_only_the_nrt_is_missing(node):
    assert doctor(*(f"--{name}={value}" for name, value in node.agent_flags().items())).keys() == {
        "fault nrt"
    }


def test_the_hardware_alone(node, monkeypatch):
    monkeypatch.delenv("NODE_NAME")
    assert doctor(f"--sysfs={node.sysfs}") == {}
    put(node.sysfs, HOST.nics[3].pci, infiniband__mlx5_3__ports__1__state="1: DOWN")
    assert doctor(f"--sysfs={node.sysfs}").keys() == {"fault nic-down"}


def test_the_agents_own_trouble_is_told_unless_another_check_tells_it(node, start):
    agent = start()
    node.kubelet.stop()
    agent.wait_for(lambda: agent.metric("topology_agent_failing", part="kubelet"), "the trouble")
    (own,) = check_agent("127.0.0.1", agent.port, fired=())
    assert own.cause.startswith("kubelet: the pod-resources socket")
    assert list(check_agent("127.0.0.1", agent.port, fired={"socket"})) == []
    agent.stop()
    assert [each.severity for each in check_agent("127.0.0.1", agent.port, fired=())] == ["fault"]


def test_no_right_to_write(api, node):
    found = without_agent(node, kubeconfig=api.service_account(node.name, [rule(*NRT, "get")]).kubeconfig)
    assert "create noderesourcetopologies, patch" in found["fault rbac"]["cause"]


def test_no_crd(api, node):
    remove_crd(api.client)
    assert without_agent(node).keys() == {"fault crd"}


def test_no_api_server(api, node):
    api.stop()
    try:
        assert without_agent(node).keys() == {"fault api-server"}
    finally:
        api.start()


def test_the_kubelets_configuration(node):
    node.kubelet_config.write_text(json.dumps(KUBELET_CONFIG | {"topologyManagerPolicy": "none"}))
    node.kubelet.allocatable = {"devices": node.kubelet.allocatable["devices"]}
    assert without_agent(node).keys() == {
        "fault topology-policy",
        "fault cpu-manager",
        "warning memory-manager",
    }
    node.kubelet_config.unlink()
    assert "cannot read" in without_agent(node)["fault kubelet-config"]["cause"]


def test_a_plugin_that_swaps_or_omits_numa_nodes(node):
    def offer(entries):
        node.kubelet.allocatable = node.kubelet.allocatable | {"devices": list(entries)}
        return without_agent(node)

    assert offer(device(gpu.pci, gpu.node) for gpu in HOST.gpus) == {}
    assert offer(device(gpu.pci, 1 - gpu.node) for gpu in HOST.gpus).keys() == {"fault plugin-mismatch"}
    assert offer(device(gpu.id) for gpu in HOST.gpus).keys() == {"fault plugin-numa"}
    assert offer(device(nic.id, resource="rdma/ib") for nic in HOST.nics).keys() == {"fault plugin-numa"}


def test_the_audit_in_metrics_and_in_show(node, start):
    agent = start()
    node.add_pod("good", numa=1)
    manifest = pods.pod("split", pods.Container(2, GIB, 1), namespace=node.namespace)
    held = {"devices": [device("GPU-0", 0)], "cpu_ids": HOST.cores(1)[5], "memory": [memory_block(GIB, 0)]}
    node.run_pod(manifest, held | {"cpu_ids": list(held["cpu_ids"])})

    def counted(verdict):
        return agent.metric("topology_agent_gpu_pods", alignment=verdict)

    agent.wait_for(lambda: (counted("aligned"), counted("misaligned")) == (1, 1), "both pods")
    assert agent.metric("topology_agent_misaligned_pods", part="cpu") == 1
    assert agent.metric("topology_agent_gpu_pods_by_nic_path", path="PIX") == 2
    assert "split" not in agent.probe("/metrics")[1]

    sysfs = f"--sysfs={node.sysfs}"
    _, text = run("show", sysfs, f"--podresources-socket={node.kubelet.socket}")
    assert text.splitlines()[-1].split() == f"{node.name}/split 0 (1 unnamed) 1 0 PIX misaligned: cpu".split()
    assert "pods" not in json.loads(run("show", sysfs, "-ojson")[1])

    node.finish_pod("split", stays_listed=True)
    agent.wait_for(lambda: counted("misaligned") == 0, "the finished pod to leave")
    shown = json.loads(run("show", "-ojson")[1])["pods"]
    assert [(pod["pod"], pod["verdict"]) for pod in shown] == [(f"{node.name}/good", "aligned")]
