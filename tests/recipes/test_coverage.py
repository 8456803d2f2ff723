"""Every recipe, from the command's output through the real helm."""

import pytest
import yaml

from agent.core.errors import InputError
from agent.recipes.resolver import merge, overlays
from testbed.helm import Helm, HelmError, of_kind

# Accelerator, service, the oldest Kubernetes for training and for inference, and what NVML costs.
STEMS = [
    ("h100", "eks", "1.32.4", "1.32.4", "runtime"),
    ("h100", "aks", "1.32.4", "1.32.4", "SYS_ADMIN"),
    ("h100", "gke", "1.32.0", "1.32.0", "privileged"),
    ("gb200", "eks", "1.32.4", "1.32.4", "runtime"),
    ("gb200", "oke", "1.34.0", "1.32.4", "runtime"),
    ("rtx-pro-6000", "lke", "1.32.0", "1.31.0", "runtime"),
    ("h100", "kind", "1.34.0", "1.30.0", None),
]
RECIPES = [
    pytest.param(
        f"--service {service} --accelerator {gpu} --intent {intent}",
        oldest,
        nvml,
        id=f"{gpu}-{service}-{intent}",
    )
    for gpu, service, *versions, nvml in STEMS
    for intent, oldest in zip(("training", "inference"), versions, strict=True)
]
every_recipe = pytest.mark.parametrize(("criteria", "oldest", "nvml"), RECIPES)

EKS = "--service eks --accelerator h100 --intent training"
TAINT = "--accelerated-node-toleration=nvidia.com/gpu=present:NoSchedule"
TOLERATION = {"key": "nvidia.com/gpu", "operator": "Equal", "value": "present", "effect": "NoSchedule"}


def pod_specs(objects, kind="DaemonSet"):
    return [each["spec"]["template"]["spec"] for each in of_kind(objects, kind)]


def access(spec):
    context = spec["containers"][0]["securityContext"]
    if context.get("privileged"):
        return "privileged"
    return ",".join(context["capabilities"].get("add", ())) or (
        "runtime" if "runtimeClassName" in spec else None
    )


def test_there_are_no_other_recipes():
    assert (
        sum(len(each) for service in overlays()["recipes"].values() for each in service.values())
        == len(RECIPES)
        == 14
    )


@every_recipe
def test_rendered_on_its_oldest_kubernetes(recipe, criteria, oldest, nvml):
    text, warnings = recipe(criteria, TAINT)
    assert not warnings
    assert yaml.safe_load(text)["topologyUpdater"]["enable"] is bool(nvml)
    objects = Helm().render(text, version=oldest)
    specs = pod_specs(objects)
    assert len(of_kind(objects, "CustomResourceDefinition")) == bool(nvml)
    assert [access(spec) for spec in specs] == ([None, nvml] if nvml else [])
    assert not nvml or nvml in text.partition("\ntopologyUpdater:")[0], "it says what NVML is granted"
    assert bool(of_kind(objects, "ResourceQuota")) == ("gke" in criteria)
    for spec in specs:
        assert spec["tolerations"] == [TOLERATION]
        assert "nodeSelector" not in spec
        flags = {flag.partition("=")[0] for flag in spec["containers"][0]["args"]}
        from_files = bool(flags & {"--kubelet-config-uri", "--kubelet-config-dir"})
        assert (from_files, "--configz-service-account" in flags) == (oldest < "1.33", oldest >= "1.33")


@every_recipe
def test_the_companion_values_for_nfd(recipe, criteria, oldest, nvml):
    fabric = "training" in criteria or "gb200" in criteria
    assert yaml.safe_load(recipe(criteria).out)["fabric"]["enable"] is fabric
    assert yaml.safe_load(recipe(criteria, "--component=nfd").out) == {
        "enableNodeFeatureApi": True,
        "master": {"enable": True},
        "gc": {"enable": True},
        "topologyUpdater": {"enable": False},
        **({"featureGates": {"NodeFeatureGroupAPI": True}} if fabric else {}),
    }


@pytest.mark.full
@every_recipe
def test_installed_on_a_cluster_without_nfd(recipe, api, node_name, criteria, oldest, nvml):
    helm = Helm(api.kubeconfig, release=node_name, namespace=node_name)
    values = recipe(criteria, TAINT, "--system-node-toleration=dedicated:NoExecute").out
    helm.install(values, {"fabric": {"nfdNamespace": f"{node_name}-absent"}})
    daemonsets = api.client.get(f"/apis/apps/v1/namespaces/{node_name}/daemonsets")["items"]
    helm.uninstall()
    assert len(daemonsets) == (2 if nvml else 0)


def test_a_quoted_boolean_fails_loudly(recipe):
    with pytest.raises(HelmError, match="boolean"):
        Helm().render(recipe(EKS).out.replace("enable: true", 'enable: "true"', 1))


def test_an_overlay_keeps_what_it_inherits():
    base = {"a": {"kept": 1, "list": [1, 2]}, "b": 1}
    assert merge(base, {"a": {"list": [3]}}) == {"a": {"kept": 1, "list": [3]}, "b": 1}
    assert base["a"]["list"] == [1, 2]


def test_both_kinds_of_toleration(recipe):
    assert yaml.safe_load(recipe(EKS).out)["topologyUpdater"]["tolerations"] == [{"operator": "Exists"}]
    words = f"{EKS} {TAINT} {TAINT} --system-node-toleration dedicated:NoExecute"
    system = {"key": "dedicated", "operator": "Exists", "effect": "NoExecute"}
    objects = Helm().render(recipe(words).out)
    assert [spec["tolerations"] for spec in pod_specs(objects)] == [[TOLERATION, system]] * 2
    assert [spec["tolerations"] for spec in pod_specs(objects, "Deployment")] == [[system]]
    nfd = yaml.safe_load(recipe(words, "--component=nfd").out)
    assert [nfd[part]["tolerations"] for part in ("master", "gc", "worker")] == [
        [system],
        [system],
        [TOLERATION, system],
    ]


def test_a_taints_value_stays_text(recipe):
    values = ["true", "y", "N", "off", "null", "1e3", "010", "0o7", "1.10", ""]
    spec, _ = pod_specs(
        Helm().render(recipe(EKS, *(f"--accelerated-node-toleration=k={v}:NoSchedule" for v in values)).out)
    )
    assert [each["value"] for each in spec["tolerations"]] == values


@pytest.mark.parametrize(
    "taint",
    ["", "k=v", "k=v:noschedule", "=v:NoSchedule", "k=a b:NoExecute", "k:NoExecute-", "k:NoExecute\n"],
)
def test_a_bad_taint(recipe, taint):
    with pytest.raises(InputError, match=r"is not a taint.*PreferNoSchedule"):
        recipe(EKS, f"--system-node-toleration={taint}")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--service gke --accelerator gb200 --intent training", "no recipe gb200-gke-training.*gb200 on oke"),
        ("--service eks --accelerator h100 --intent serving", r"h100 on eks \(training, inference\)"),
        ("--service eks --accelerator h100", "pass --intent"),
        (f"{EKS} --kubernetes-version latest", "not a Kubernetes version"),
        ("--intent training", "kubeconfig"),
    ],
)
def test_bad_usage(recipe, words, message):
    with pytest.raises(InputError, match=message):
        recipe(words)


@pytest.mark.parametrize(
    ("words", "path", "warning"),
    [
        ("--kubernetes-version 1.32", "/etc/kubernetes/kubelet/config.json", ""),
        (
            "--kubernetes-version v1.32.3-eks-1",
            "/etc/kubernetes/kubelet/config.json",
            "needs Kubernetes 1.32.4",
        ),
        ("--os Ubuntu", "/etc/kubernetes/kubelet/kubelet-config.json", ""),
        ("--os bottlerocket", None, "not for bottlerocket"),
        ("--kubernetes-version 1.33 --os bottlerocket", None, ""),
    ],
)
def test_where_the_policy_comes_from(recipe, words, path, warning):
    text, warnings = recipe(f"{EKS} {words}")
    assert yaml.safe_load(text)["topologyUpdater"].get("kubeletConfigPath") == path
    assert warning in warnings if warning else not warnings
