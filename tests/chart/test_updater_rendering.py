"""What the real helm renders for the updater, with no cluster."""

import re
import subprocess

import pytest
import yaml

from agent import __version__
from agent.cli.goflags import parse_flags
from agent.cli.run import FLAGS
from testbed.generate import differing
from testbed.helm import CHART, Helm, HelmError, of_kind
from testbed.kustomize import FOLDER, kustomize_files
from testbed.programs import program


def render(version="1.34.3", **updater):
    return Helm().render({"topologyUpdater": updater}, version=version)


def pod_specs(objects):
    return [each["spec"]["template"]["spec"] for each in of_kind(objects, "DaemonSet")]


def host_paths(spec):
    return [volume["hostPath"]["path"] for volume in spec["volumes"] if "hostPath" in volume]


def flags(spec):
    """As the agent reads them, so an unknown flag or a bad value fails."""
    return parse_flags(spec["containers"][0]["args"], FLAGS)


def granted(objects):
    roles = of_kind(objects, "ClusterRole") + of_kind(objects, "Role")
    return {resource for role in roles for rule in role["rules"] for resource in rule["resources"]}


def test_by_default_it_runs_everywhere_with_two_read_only_host_folders():
    (spec,) = pod_specs(render())
    assert spec["tolerations"] == [{"operator": "Exists"}]
    assert not {"nodeSelector", "affinity", "runtimeClassName", "hostNetwork", "hostPID"} & set(spec)
    assert host_paths(spec) == ["/sys", "/var/lib/kubelet/pod-resources"]
    (container,) = spec["containers"]
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    assert container["securityContext"] == {
        "runAsUser": 0,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


@pytest.mark.parametrize("enable", [True, False])
@pytest.mark.parametrize("create", [True, False])
def test_the_crd_needs_both_switches(enable, create):
    objects = render(enable=enable, createCRDs=create)
    assert len(of_kind(objects, "CustomResourceDefinition")) == (enable and create)
    assert bool(objects) == enable


@pytest.mark.parametrize(
    ("values", "folder", "socket"),
    [
        ({"kubeletRootDir": "/var/lib/k0s/kubelet/"}, "/var/lib/k0s/kubelet/pod-resources", "kubelet.sock"),
        ({"kubeletPodResourcesSockPath": "/data/pod-resources/k.sock"}, "/data/pod-resources", "k.sock"),
        ({"kubeletStateDir": "/var/lib/kubelet"}, "/var/lib/kubelet/pod-resources", "kubelet.sock"),
    ],
)
def test_only_the_sockets_folder_is_mounted(values, folder, socket):
    (spec,) = pod_specs(render(**values))
    assert host_paths(spec) == ["/sys", folder]
    assert flags(spec)["podresources-socket"] == f"/host-var/lib/kubelet/pod-resources/{socket}"


def test_values_reach_the_agent_as_flags_that_it_knows():
    expected = {
        "schedulerInformer": ("Shared", "scheduler-informer", "shared"),
        "schedulerCacheResync": ("5s", "scheduler-cache-resync", 5),
        "omitUnmanaged": (True, "omit-unmanaged", True),
        "podSetFingerprint": (False, "pods-fingerprint", False),
        "logFormat": ("json", "log-format", "json"),
        "updateInterval": ("1m30s", "sleep-interval", 90),
        "watchNamespace": ("ml", "watch-namespace", "ml"),
        "port": (9090, "port", 9090),
        "topologyManagerPolicy": ("restricted", "topology-manager-policy", "restricted"),
        "topologyManagerScope": ("pod", "topology-manager-scope", "pod"),
        "cpuManagerPolicy": ("static", "cpu-manager-policy", "static"),
        "memoryManagerPolicy": ("None", "memory-manager-policy", "None"),
        "kubeletConfigPath": ("/etc/k.yaml", "kubelet-config-uri", "file:///host-var/kubelet-config"),
        "kubeletConfigDir": ("/etc/k.d", "kubelet-config-dir", "/host-var/kubelet-config.d"),
        "nvml": ({"mode": "driverRoot"}, "nvidia-driver-root", "/driver-root"),
        "extraArgs": (["-v=4"], "v", 4),
    }
    _, on_gpu_nodes = pod_specs(render(**{name: value for name, (value, _, _) in expected.items()}))
    assert {flag: read for _, flag, read in expected.values()}.items() <= flags(on_gpu_nodes).items()


@pytest.mark.parametrize(
    "values",
    [{"kubeletConfigPath": "/k.yaml"}, {"topologyManagerPolicy": "none", "topologyManagerScope": "pod"}],
)
def test_no_access_to_the_kubelet_when_the_policy_comes_from_elsewhere(values):
    assert granted(render()) - granted(render(**values)) == {"nodes/configz", "serviceaccounts/token"}


def runs_on(spec, labels):
    def holds(condition):
        key, operator = condition["key"], condition["operator"]
        found = labels.get(key) in condition["values"] if "values" in condition else key in labels
        return found == (operator in ("In", "Exists"))

    terms = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return any(all(map(holds, term["matchExpressions"])) for term in terms["nodeSelectorTerms"])


@pytest.mark.parametrize(("values", "false_is_gpu"), [(["true"], False), ([], True)])
def test_the_two_daemonsets_share_out_the_nodes_that_the_user_chose(values, false_is_gpu):
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": [pool]}]} for pool in "ab"]
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    }
    specs = pod_specs(
        render(affinity=affinity, nvml={"mode": "runtime", "nodeLabel": {"key": "gpu", "values": values}})
    )
    for labels, is_gpu in [({}, False), ({"gpu": "true"}, True), ({"gpu": "false"}, false_is_gpu)]:
        for pool in "ab":
            assert [runs_on(spec, labels | {"pool": pool}) for spec in specs] == [not is_gpu, is_gpu]
        assert not any(runs_on(spec, labels | {"pool": "c"}) for spec in specs)


@pytest.mark.parametrize("nvml", [{"mode": "runtime", "addSysAdmin": True}, {"mode": "driverRoot"}])
def test_nvml_changes_nothing_on_other_nodes(nvml):
    others, _ = pod_specs(render(nvml=nvml))
    del others["affinity"]
    assert [others] == pod_specs(render())


@pytest.mark.parametrize(
    ("version", "policies", "quotas"),
    [("1.29.9", 0, 0), ("1.30.0-eks-5d4a308", 1, 0), ("1.32.4-gke.1415000", 1, 1)],
)
def test_what_depends_on_the_cluster(version, policies, quotas):
    objects = render(version)
    assert len(of_kind(objects, "ValidatingAdmissionPolicy")) == policies
    assert len(of_kind(objects, "ResourceQuota")) == quotas


def test_a_values_file_written_for_nfd():
    values = """
master: {replicaCount: 2}
worker: {config: {core: {sleepInterval: 30s}}}
featureGates: {NodeFeatureGroupAPI: true}
topologyUpdater:
  config:
  enable: true
  hostUsers: ~
  kubeletConfigPath:
  updateInterval: ""
  metricsPort: 8081
  serviceAccount: {create: true, name: }
  livenessProbe: {grpc: {port: 8082}, initialDelaySeconds: 10, timeoutSeconds: }
  tolerations: [{key: dedicated, operator: Exists}]
  networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}
"""
    objects = Helm().render(values)
    (spec,) = pod_specs(objects)
    assert spec["tolerations"] == [{"key": "dedicated", "operator": "Exists"}]
    probe = spec["containers"][0]["livenessProbe"]
    assert (probe["httpGet"]["path"], probe["initialDelaySeconds"], "grpc" in probe) == (
        "/healthz",
        10,
        False,
    )
    (policy,) = of_kind(objects, "NetworkPolicy")
    assert [rule["ports"][0]["port"] for rule in policy["spec"]["egress"]] == [443, 10250]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ('topologyUpdater: {enable: "true"}', "enable"),
        ('topologyUpdater: {createCRDs: "false"}', "createCRDs"),
        ("topologyUpdater: {enabled: true}", "enabled"),
        ("topologyUpdater: {updateInterval: 60}", "updateInterval"),
        ("topologyUpdater: {nvml: {mode: yes please}}", "mode"),
        ("topologyUpdater: {kubeletRootDir: var/lib/kubelet}", "kubeletRootDir"),
        ("image: {repository: example.com/nfd/node-feature-discovery}", "is NFD's image"),
    ],
)
def test_a_wrong_value_fails_loudly(values, named):
    with pytest.raises(HelmError, match=named):
        Helm().render(values)


def test_monitoring_selects_the_pods_and_has_every_alert():
    objects = Helm().render({"prometheus": {"enable": True, "rules": {"enable": True}}})
    (monitor,), (rule,), (agents,) = (
        of_kind(objects, kind) for kind in ("PodMonitor", "PrometheusRule", "DaemonSet")
    )
    assert (
        monitor["spec"]["selector"]["matchLabels"].items()
        <= agents["spec"]["template"]["metadata"]["labels"].items()
    )
    files = sorted(CHART.glob("files/alerts/*.yaml"))
    assert rule["spec"]["groups"] == [
        group for file in files for group in yaml.safe_load(file.read_bytes())["groups"]
    ]


def test_helm_3_renders_the_same():
    values = {"topologyUpdater": {"nvml": {"mode": "runtime"}}, "fabric": {"enable": True}}
    assert Helm(name="helm3").render(values) == Helm().render(values)


def test_the_chart_names_this_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_bytes())["appVersion"] == __version__


def test_the_reference_names_every_value():
    values = yaml.safe_load((CHART / "values.yaml").read_bytes())
    words = set(re.findall(r"\w+", (CHART.parents[1] / "docs/values.md").read_text()))
    updater = values["topologyUpdater"]
    assert {*values, *values["image"], *updater, *updater["nvml"], *values["prometheus"]} - words == set()


def test_the_kustomize_base_is_current_and_builds():
    assert list(differing(kustomize_files())) == [], "run hack/generate"
    built = subprocess.run([program("kubectl"), "kustomize", FOLDER], capture_output=True, check=True).stdout
    assert pod_specs(list(yaml.safe_load_all(built))) == pod_specs(render())
