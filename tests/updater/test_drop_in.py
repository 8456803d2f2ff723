"""What users of nfd-topology-updater rely on: its flags, environment, config file, roles and object."""

import subprocess

import pytest
import yaml

from agent import __version__
from testbed.agent_process import RUN, SCRIPTS, AgentProcess
from testbed.crds import NRTS
from testbed.fake_kubelet import device, listed_pod
from testbed.nrt import amounts, attributes
from testbed.processes import free_port
from tests.updater.support import (
    GPU,
    expect,
    expect_free,
    node_as_owner,
    owners,
    published,
    wait_for_scans,
)

NFD = (SCRIPTS / "nfd-topology-updater",)
NFD_ROLES = ["nfd-0.18", "nfd-0.19", "nfd-head"]
FINGERPRINT = "nodeTopologyPodsFingerprint"


def resource_names(nrt):
    return {entry["name"] for zone in nrt["zones"] for entry in zone["resources"]}


@pytest.mark.parametrize(("command", "flag"), [(NFD, "-version"), (RUN, "--version")])
def test_version(command, flag):
    printed = subprocess.run([*command, flag], capture_output=True, text=True, check=True).stdout
    assert printed.split()[-1] == __version__
    assert command != NFD or printed == f"nfd-topology-updater {__version__}\n"


def test_every_flag_of_nfd_in_go_syntax(api, node, tmp_path):
    port = free_port()
    args = [
        *("-config", tmp_path / "absent.conf"),
        *("-kubeconfig", api.kubeconfig),
        *("-port", str(port)),
        *("--sleep-interval", "1m30.5s"),
        *("-oneshot=false", "--no-publish=0", "-pods-fingerprint=False", "-watch-namespace=*"),
        f"-podresources-socket={node.kubelet.socket}",
        "-kubelet-state-dir=",
        f"-kubelet-config-uri=file://{node.kubelet_config}",
        f"-api-auth-token-file={tmp_path / 'absent-token'}",
        *("-sysfs", node.sysfs),
        # klog's
        *("-v", "2", "-vmodule=x=3", "-logtostderr", "-alsologtostderr=true", "-stderrthreshold", "2"),
        *("-log_dir=", "-log_file=", "-log_file_max_size=1800", "-log_backtrace_at=:0", "-add_dir_header"),
        *("-skip_headers", "-skip_log_headers", "-one_output"),
    ]
    with AgentProcess(node.name, {"port": port}, args, command=NFD) as agent:
        expect_free(agent, node, [4, 4])
        assert FINGERPRINT not in attributes(node.nrt())
        assert agent.status("/healthz") == 200


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["-no-such-flag"], "no-such-flag"),
        (["stray"], "stray"),
        (["-oneshot", "false"], "false"),
        (["-oneshot=maybe"], "maybe"),
        (["-sleep-interval=60"], "sleep-interval"),
        (["-port=99999"], "port"),
        (["-port"], "port"),
        (["-topology-manager-policy=strict"], "strict"),
        (["-kubelet-config-uri=ftp:///config"], "ftp"),
        (["-sysfs=/no/such/sys"], "/no/such/sys"),
        (["-kubeconfig=/no/such/kubeconfig"], "/no/such/kubeconfig"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_usage_exits_2_with_the_cause(node, refusal, args, named):
    assert named in refusal(node, *args)


def test_the_node_name_is_required(node, refusal):
    assert "NODE_NAME" in refusal(node, env={"NODE_NAME": ""})


def test_oneshot_writes_once_and_exits(node, start_agent):
    node.add_pod("a")
    assert start_agent(node, "-oneshot").wait_for_exit() == 0
    assert amounts(node.nrt(), GPU) == [3, 4]


@pytest.mark.full
def test_oneshot_fails_when_it_cannot_scan(node, start_agent):
    node.kubelet.stop()
    agent = start_agent(node, "-oneshot")
    assert agent.wait_for_exit(timeout=90) == 2
    assert agent.lines(str(node.kubelet.socket), "fix:")


def test_no_publish_prints_each_change_and_writes_nothing(api, node, account, start_agent):
    own = account()
    agent = start_agent(node, "-no-publish", kubeconfig=own.kubeconfig)
    agent.wait_for(lambda: agent.stdout, "an object")
    node.add_pod("a")
    expect(agent, lambda: amounts(list(yaml.safe_load_all(agent.stdout))[-1], GPU), [3, 4])
    assert not any(request.is_write for request in api.requests_by(own.user))


def test_every_namespace_counts_unless_one_is_named(node, scan_once):
    node.add_pod("a")
    node.kubelet.pods += [listed_pod("b", {"devices": [device("GPU-4", 1)]}, namespace="other")]
    assert amounts(scan_once(node), GPU) == [3, 3]
    assert amounts(scan_once(node, watch_namespace=node.namespace), GPU) == [3, 4]


EXCLUDES = "excludeList:\n  '*': [hugepages-2Mi]\n  NODE: [nvidia.com/gpu, mem]\n  other: [cpu]\n"
EXCLUDED = {"hugepages-2Mi", GPU}


@pytest.mark.parametrize(
    ("text", "excluded"),
    [
        pytest.param(EXCLUDES, EXCLUDED, id="both lists, exact names"),
        pytest.param("\ufeff" + EXCLUDES.replace("\n", "\r\n"), EXCLUDED, id="BOM and CRLF"),
        pytest.param("null\n", set(), id="the chart's default"),
        pytest.param("excludeList:\n  NODE:\n", set(), id="empty list"),
    ],
)
def test_exclude_list(node, scan_once, tmp_path, text, excluded):
    node.add_pod("holds-an-excluded-gpu")
    (tmp_path / "conf").write_bytes(text.replace("NODE", node.name).encode())
    nrt = scan_once(node, config=tmp_path / "conf")
    assert resource_names(nrt) == {"cpu", "memory", "hugepages-1Gi", "hugepages-2Mi", GPU} - excluded
    assert amounts(nrt, "cpu") == [12, 16]


@pytest.mark.parametrize(
    "content",
    [b"excludeList: [", b"excludeList: [cpu]", b"excludeList:\n  '*': cpu", b"- cpu", b"\xff\x00\xfe"],
)
def test_a_malformed_config_is_refused(node, refusal, tmp_path, content):
    (tmp_path / "bad.conf").write_bytes(content)
    assert "bad.conf" in refusal(node, config=tmp_path / "bad.conf")


@pytest.mark.parametrize("role", NFD_ROLES)
def test_it_works_under_nfds_roles(api, node, account, start_agent, role):
    nfd = account(role)
    agent = start_agent(node, kubeconfig=nfd.kubeconfig)
    expect_free(agent, node, [4, 4])
    empty = attributes(node.nrt())[FINGERPRINT]

    node.add_pod("a", gpus=2)
    expect_free(agent, node, [2, 4])
    expect(agent, lambda: attributes(node.nrt())[FINGERPRINT] != empty, True)
    assert owners(node.nrt()) == node_as_owner(node)

    # No event tells of this under these roles, so the socket is polled.
    node.kubelet.allocatable = node.kubelet.allocatable | {
        "devices": node.kubelet.allocatable["devices"][:-1]
    }
    expect_free(agent, node, [2, 3])

    agent.wait_for_line("NVML")
    wait_for_scans(agent, node, 1)
    requests, log = len(api.requests_by(nfd.user)), agent.log
    wait_for_scans(agent, node, 2)
    assert (len(api.requests_by(nfd.user)), agent.log) == (requests, log)
    assert agent.status("/readyz") == 200


@pytest.mark.parametrize("role", NFD_ROLES)
def test_a_deleted_object_returns_under_nfds_roles(api, node, account, start_agent, role):
    agent = start_agent(node, kubeconfig=account(role).kubeconfig)
    published(agent, node)
    api.client.delete(node.nrt_path)
    node.add_pod("a")
    expect_free(agent, node, [3, 4])


@pytest.mark.parametrize("role", ["own", *NFD_ROLES])
@pytest.mark.parametrize("peer", ["nfd", "rte"])
def test_takeover_is_in_place(api, node, account, start_agent, shared_data, peer, role):
    theirs = yaml.safe_load((shared_data / f"peers/{peer}.yaml").read_text())
    annotations = theirs["metadata"].get("annotations", {}) | {"example.com/note": "a user's own"}
    metadata = {"name": node.name, "annotations": annotations}
    if peer == "nfd":
        metadata["ownerReferences"] = theirs["metadata"]["ownerReferences"]
        before = api.client.apply(
            node.nrt_path, theirs | {"metadata": metadata}, "node-feature-discovery-topology-updater"
        )
    else:
        owner = theirs["metadata"]["ownerReferences"][0] | {
            "name": node.name,
            "uid": node_as_owner(node)[0][1],
        }
        metadata["ownerReferences"] = [owner]
        before = api.client.create(NRTS, theirs | {"metadata": metadata}, fieldManager="rte")

    agent = start_agent(node, kubeconfig=account(role).kubeconfig)

    expect_free(agent, node, [4, 4])
    # Changing the owner takes `delete`, which NFD's roles lack.
    expect(agent, lambda: owners(node.nrt()), node_as_owner(node) if role == "own" else owners(before))
    expect(agent, lambda: "topology.node.k8s.io/fingerprint" in node.nrt()["metadata"]["annotations"], False)
    after = node.nrt()
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["metadata"]["annotations"]["example.com/note"] == "a user's own"
    assert "topology.node.k8s.io/numaplacement-metadata" not in attributes(after)
    assert after["topologyPolicies"] == ["SingleNUMANodeContainerLevel"]
    assert "nvidia.com/rdma" not in resource_names(after) or amounts(after, "nvidia.com/rdma") == [0, 0]
