"""The controller's part of the chart."""

import subprocess
from uuid import uuid4

import pytest

from testbed.fabrics import eks_labels, start_controller
from testbed.helm import Helm, of_kind
from testbed.programs import program
from tests.fabric.support import attributes

ON = {"fabric": {"enable": True}}
ALONE = {"topologyUpdater": {"enable": False, "createCRDs": False}}


def container(objects):
    [deployment] = of_kind(objects, "Deployment")
    assert deployment["spec"]["replicas"] == 1
    return deployment["spec"]["template"]["spec"]["containers"][0]


def grants(objects, group):
    """(kind, namespace, verbs) of each rule for an API group."""
    return [
        (role["kind"], role["metadata"].get("namespace"), rule["verbs"])
        for role in of_kind(objects, "Role") + of_kind(objects, "ClusterRole")
        for rule in role["rules"]
        if group in rule["apiGroups"]
    ]


def test_off_by_default_with_no_nfd_permission():
    objects = Helm().render()
    assert of_kind(objects, "Deployment") + of_kind(objects, "Namespace") == []
    assert grants(objects, "nfd.k8s-sigs.io") == []


def test_nfd_permissions_stay_in_its_namespace():
    objects = Helm().render(ON, {"fabric": {"nfdNamespace": "gpu-operator"}})
    assert [grant[:2] for grant in grants(objects, "nfd.k8s-sigs.io")] == [("Role", "gpu-operator")]
    assert of_kind(objects, "Namespace") == []  # piped to `kubectl delete`, it would take NFD with it
    assert "--nfd-namespace=gpu-operator" in container(objects)["args"]


@pytest.mark.parametrize("labelling", [False, True])
def test_nodes_may_be_patched_only_for_labels(labelling):
    objects = Helm().render(ON, ALONE, {"fabric": {"nodeLabels": {"enable": labelling}}})
    assert grants(objects, "") == [("ClusterRole", None, ["list", "watch"] + ["patch"] * labelling)]


@pytest.mark.parametrize("made_by", ["chart", "someone else"])
def test_nfds_namespace_outlives_upgrade_and_uninstall(fabric_api, made_by):
    name = f"nfd-{uuid4().hex[:8]}"
    if made_by != "chart":
        fabric_api.create_namespace(name)
    helm, values = Helm(fabric_api.kubeconfig), (ON, ALONE, {"fabric": {"nfdNamespace": name}})
    helm.install(*values)
    assert fabric_api.client.get(f"/apis/rbac.authorization.k8s.io/v1/namespaces/{name}/roles")["items"]
    helm.install(ALONE)
    helm.install(*values)
    helm.uninstall()
    assert fabric_api.client.get(f"/api/v1/namespaces/{name}")["status"]["phase"] == "Active"


def test_the_template_applies_without_nfds_namespace_and_its_account_and_flags_work(
    cluster, cleanup, tmp_path
):
    api, helm = cluster.api, Helm(release="demo", namespace=cluster.namespace)
    cluster.namespace += "-new"
    settings = {
        "nfdNamespace": cluster.namespace,
        "createNfdNamespace": True,
        "names": "numbered",
        "publishedNodes": "pool in (a,b)",
        "tierLabels": ["rack", "row"],
        "model": "blocks: [{switch: l2, nodes: [b]}]",
        "nodeLabels": {"enable": True, "tiers": ["x.io/rack"]},
        "cleanup": {"grace": "100ms"},
    }
    values = (ON, ALONE, {"fabric": settings})
    apply = [program("kubectl"), "--kubeconfig", api.kubeconfig, "--cache-dir", tmp_path, "apply", "-f", "-"]
    subprocess.run(apply, input=helm.template(*values), text=True, check=True)

    objects = helm.render(*values)
    (tmp_path / "model").write_text(of_kind(objects, "ConfigMap")[0]["data"]["model"])
    [mount] = container(objects)["volumeMounts"]
    args = [arg.replace(mount["mountPath"], str(tmp_path)) for arg in container(objects)["args"][1:]]
    token = api.token_for("demo-topology-agent-fabric", helm.namespace)
    cluster.add("a", {"pool": "a", "rack": "l1", "row": "s1"})
    cluster.add("b", {"pool": "b"})
    cluster.add("c", eks_labels("l3"))
    controller = cleanup.enter_context(start_controller(api.kubeconfig_for(token=token), *args))

    def published():
        return attributes(cluster.objects(f"demo.{helm.namespace}"))

    wanted = {"a": {"fabric-tier-0": "l1", "fabric-tier-1": "s1"}, "b": {"fabric-tier-0": "l2"}}
    controller.wait_for(lambda: published() == wanted, "the objects")
    controller.wait_for(lambda: cluster.labels("a").get("x.io/rack") == "l1", "the label")
    cluster.remove("b")
    controller.wait_for(lambda: list(published()) == ["a"], "the cleanup")
    assert controller.probe("/readyz") == (200, "publishing\n")
