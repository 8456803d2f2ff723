"""Choosing a recipe from the Nodes and NRTs on a real API server."""

import pytest
import yaml

from agent.core.errors import InputError
from agent.recipes.detect import accelerator_of
from testbed.apiserver import ApiServer
from testbed.crds import NRTS, install_crd, remove_crd

NODES = "/api/v1/nodes"
H100 = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}


@pytest.fixture(scope="module")
def own_api(tmp_path_factory):
    """Every Node counts, so other tests' must not be there."""
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def add_node(own_api):
    client = own_api.client
    install_crd(client)
    for collection in (NODES, NRTS):
        client.delete(collection)

    def add(
        name,
        labels=None,
        provider="aws:///a/i-1",
        kubelet="v1.34.1",
        image="Ubuntu 24.04",
        gpus=0,
        **published,
    ):
        status = {
            "nodeInfo": {"kubeletVersion": kubelet, "osImage": image},
            "capacity": {"nvidia.com/gpu": gpus},
        }
        client.create(
            NODES,
            {
                "metadata": {"name": name, "labels": labels},
                "spec": {"providerID": provider},
                "status": status,
            },
        )
        if published:
            attributes = [
                {"name": f"topology-agent/{key.replace('_', '-')}", "value": value}
                for key, value in published.items()
            ]
            kind = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology"}
            client.create(NRTS, kind | {"metadata": {"name": name}, "zones": [], "attributes": attributes})

    return add


@pytest.fixture
def detect(recipe, own_api):
    return lambda *words: recipe(f"--intent training --kubeconfig {own_api.kubeconfig}", *words)


def test_from_the_nrts(add_node, detect):
    add_node("system", gpu_count="0", service="oke")
    for name in "abcd":
        add_node(name, provider="", gpu_count="4", gpu_model="NVIDIA GB200", service="oke")
    text, told = detect()
    assert text.startswith("# Recipe gb200-oke-training")
    assert told.splitlines() == [
        'accelerator gb200: from the NRT\'s topology-agent/gpu-model, "NVIDIA GB200", '
        "on 4 nodes (a, b, c, ...)",
        "service oke: from the NRT's topology-agent/service, on 4 nodes (a, b, c, ...)",
    ]


def test_from_the_nodes_before_anything_is_installed(own_api, add_node, detect):
    remove_crd(own_api.client)
    add_node("a", {"cloud.google.com/gke-accelerator": "nvidia-h100-mega-80gb"}, provider="gce://p/z/a")
    text, told = detect()
    assert text.startswith("# Recipe h100-gke-training")
    assert "the label cloud.google.com/gke-accelerator" in told
    assert "kubeletConfigPath" not in text


def test_a_mixed_cluster_is_refused_until_the_user_chooses(add_node, detect):
    add_node("a", H100)
    add_node("b", gpu_model="NVIDIA L40S")
    add_node("c", gpus=8)
    with pytest.raises(
        InputError, match=r"mixed: h100 on 1 node \(a\); nvidia-l40s on 1 node \(b\); unknown on 1"
    ):
        detect()
    assert detect("--accelerator=h100").out.startswith("# Recipe h100-eks-training")


def test_a_cluster_without_gpus(add_node, detect):
    add_node("a")
    with pytest.raises(InputError, match="pass --accelerator"):
        detect()
    assert detect("--accelerator=gb200").out.startswith("# Recipe gb200-eks-training")


def test_one_old_kubelet_means_the_file_of_the_nodes_system(add_node, detect):
    add_node("a", H100, image="Amazon Linux 2")
    add_node("b", kubelet="v1.32.9-eks-1", image="Amazon Linux 2")
    assert yaml.safe_load(detect().out)["topologyUpdater"]["kubeletConfigPath"].endswith(
        "/kubelet-config.json"
    )
    add_node("c", image="Amazon Linux 2023.7.20250512")
    with pytest.raises(InputError, match=r"amazonlinux on 1 node \(c\); amazonlinux2 on 2 nodes.*--os"):
        detect()


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("NVIDIA H100 NVL", "h100"),
        ("NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition", "rtx-pro-6000"),
        ("NVIDIA GH100", "nvidia-gh100"),
        ("NVIDIA B200", "nvidia-b200"),
        ("NVIDIA RTX 6000 Ada Generation", "nvidia-rtx-6000-ada-generation"),
    ],
)
def test_models_match_by_whole_words(model, name):
    assert accelerator_of(model) == name


@pytest.mark.full
def test_a_warning_when_the_api_server_is_too_old(recipe, tmp_path):
    with ApiServer(tmp_path, extra_flags=["--emulated-version=1.33"]) as old:
        told = recipe(
            f"--service oke --accelerator gb200 --intent training --kubeconfig {old.kubeconfig}"
        ).err
    assert "needs Kubernetes 1.34 or later, and this is 1.33" in told
