"""The chart on a real API server: who owns the CRD, and what the agent's token may do."""

import subprocess

import pytest

from testbed.client import ApiError, Client
from testbed.crds import CRDS, NRTS, remove_crd
from testbed.helm import Helm
from testbed.kustomize import FOLDER
from testbed.processes import wait_for
from testbed.programs import program

CRD = f"{CRDS}/noderesourcetopologies.topology.node.k8s.io"


def nrt(name):
    kind = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology"}
    return kind | {"metadata": {"name": name}, "zones": []}


@pytest.fixture
def helm(request, api, node_name):
    helm = Helm(
        api.kubeconfig, release=node_name, namespace=node_name, name=getattr(request, "param", "helm")
    )
    api.create_namespace(node_name)
    yield helm
    helm.uninstall()


@pytest.fixture
def kubectl(api, tmp_path):
    options = [f"--kubeconfig={api.kubeconfig}", f"--cache-dir={tmp_path}"]
    return lambda *words, **more: subprocess.run(
        [program("kubectl"), *options, *words], text=True, check=True, **more
    )


both_helms = pytest.mark.parametrize("helm", ["helm", "helm3"], indirect=True)


@both_helms
def test_another_tools_crd_is_left_as_it_is(api, helm):
    before = api.client.get(CRD)
    helm.install()
    helm.uninstall()
    assert api.client.get(CRD) == before


@both_helms
def test_its_own_crd_and_the_objects_outlast_the_release(api, helm, node_name, cleanup):
    remove_crd(api.client)
    cleanup.callback(remove_crd, api.client)
    helm.install()
    wait_for(lambda: api.client.find(NRTS), "the CRD to be served")
    created = api.client.create(NRTS, nrt(node_name))
    helm.install()
    helm.install({"topologyUpdater": {"enable": False}})
    helm.install()
    helm.uninstall()
    helm.install()
    assert "deletionTimestamp" not in api.client.get(CRD)["metadata"]
    assert api.client.get(f"{NRTS}/{node_name}") == created


def test_rendered_manifests_apply_over_an_existing_crd(api, helm, kubectl, cleanup):
    cleanup.callback(remove_crd, api.client)
    uid = api.client.get(CRD)["metadata"]["uid"]
    kubectl("apply", "--filename=-", input=helm.template())
    kubectl("delete", "--filename=-", input=helm.template({"topologyUpdater": {"createCRDs": False}}))
    kubectl("apply", "--kustomize", FOLDER)
    kubectl("delete", "--kustomize", FOLDER / "agent")
    crd = api.client.get(CRD)["metadata"]
    assert (crd["uid"], crd.get("deletionTimestamp")) == (uid, None)


def test_an_absent_runtime_class_does_not_leave_gpu_nodes_without_an_agent(api, helm):
    notes = helm.install({"topologyUpdater": {"nvml": {"mode": "runtime", "runtimeClassName": "absent"}}})
    assert 'no RuntimeClass "absent"' in notes
    daemonsets = api.client.get(f"/apis/apps/v1/namespaces/{helm.namespace}/daemonsets")["items"]
    assert [each["spec"]["template"]["spec"].get("runtimeClassName") for each in daemonsets] == [None, None]


def status_of(request, *arguments):
    try:
        request(*arguments, dryRun="All")
    except ApiError as error:
        return error.status
    return 200


def test_an_agent_writes_its_own_nodes_object_only(api, helm, node_name):
    helm.install()
    account, other = f"{node_name}-topology-agent-updater", f"{node_name}-other"
    spec = {"nodeName": node_name, "serviceAccountName": account, "containers": [{"name": "a", "image": "a"}]}
    pod = api.client.create(f"/api/v1/namespaces/{node_name}/pods", {"metadata": {"name": "a"}, "spec": spec})
    agent, unbound = (
        Client(api.url, api.ca_file, token=api.token_for(account, node_name, bound_to))
        for bound_to in (pod, None)
    )
    wait_for(lambda: status_of(agent.create, NRTS, nrt(node_name)) == 200, "the role to be in force")
    wait_for(lambda: status_of(agent.create, NRTS, nrt(other)) == 403, "the policy to be in force")
    assert status_of(agent.create, NRTS, nrt(other) | {"metadata": {"generateName": node_name}}) == 403

    for name in (node_name, other):
        api.client.create(NRTS, nrt(name))
    for version in ("v1alpha1", "v1alpha2"):
        own, foreign = (f"{NRTS}/{name}".replace("v1alpha2", version) for name in (node_name, other))
        change = {"topologyPolicies": ["None"]}
        assert [status_of(agent.patch, path, change) for path in (own, foreign)] == [200, 403]
        assert [status_of(agent.delete, path) for path in (own, foreign)] == [200, 403]
        assert status_of(unbound.patch, own, change) == 403
        assert status_of(api.client.delete, foreign) == 200


def test_what_each_account_may_do(api, helm, node_name):
    helm.install()

    def may(account, verb, resource, name="", namespace=""):
        resource, _, subresource = resource.partition("/")
        asked = {
            "verb": verb,
            "resource": resource,
            "subresource": subresource,
            "name": name,
            "namespace": namespace,
        }
        user = f"system:serviceaccount:{node_name}:{node_name}-topology-agent-{account}"
        review = {"spec": {"user": user, "resourceAttributes": asked}}
        return api.client.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
            "allowed"
        ]

    token = "create", "serviceaccounts/token"
    wait_for(
        lambda: may("updater", *token, f"{node_name}-topology-agent-configz", node_name), "the token role"
    )
    wait_for(lambda: may("updater", "create", "events", namespace="default"), "the events role")
    wait_for(lambda: may("configz", "get", "nodes/configz"), "the configz role")
    assert not may("updater", *token, "default", node_name)
    assert not may("updater", "create", "events", namespace="kube-system")
    assert not may("updater", "patch", "nodes")
    assert not may("configz", "list", "pods")
    assert not any(may(account, "get", "nodes/proxy") for account in ("updater", "configz"))
