"""Where the kubelet's policies come from, and who gets to see a token on the way."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from testbed.apiserver import rule
from testbed.nrt import attributes
from testbed.pki import Authority
from testbed.simulated_node import KUBELET_CONFIG
from tests.updater.support import ONE_SOCKET, ROLES, expect, expect_attribute, published

POLICY, SCOPE = "topologyManagerPolicy", "topologyManagerScope"


class Configz(HTTPServer):
    """The kubelet's HTTPS port. It keeps every bearer token that it is sent."""

    def __init__(self, pair, address):
        super().__init__(address, ConfigzHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pair.cert_file, pair.key_file)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://{address[0]}:{self.server_port}/configz"
        self.tokens = []
        self.status, self.headers = 200, {}
        self.body = json.dumps({"kubeletconfig": KUBELET_CONFIG | {POLICY: "restricted", SCOPE: "pod"}})


class ConfigzHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        if "Authorization" in self.headers:
            self.server.tokens.append(self.headers["Authorization"].removeprefix("Bearer "))
        self.send_response(self.server.status if self.path == "/configz" else 404)
        for name, value in {"Content-Length": len(self.server.body), **self.server.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def serve_configz(api, cleanup):
    def serve(authority=api.authority, host="127.0.0.1", port=0, certified_host=None):
        pair = authority.issue("kubelet", hosts=[certified_host or host])
        server = cleanup.enter_context(Configz(pair, (host, port)))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        cleanup.callback(server.shutdown)
        return server

    return serve


@pytest.fixture
def pod_account(account):
    token_for_configz = rule("", "serviceaccounts/token", "create") | {"resourceNames": ["configz"]}
    return account([*ROLES["own"], token_for_configz])


@pytest.fixture
def start_in_pod(api, node, pod_account, start_agent, tmp_path):
    """Starts the agent with a token file and the cluster's CA, as a pod has them."""
    (tmp_path / "token").write_text(pod_account.token + "\n")

    def start(url, env=None, **flags):
        return start_agent(
            node,
            "-v=10",
            env={"KUBERNETES_NAMESPACE": node.namespace, **(env or {})},
            kubeconfig=pod_account.kubeconfig,
            kubelet_config_uri=url,
            api_auth_token_file=tmp_path / "token",
            kubelet_ca_file=api.ca_file,
            **flags,
        )

    return start


def assert_no_token_is_shown(agent, *tokens):
    shown = agent.log + agent.stdout + agent.probe("/readyz")[1] + agent.probe("/metrics")[1]
    assert not any(token.rsplit(".")[-1] in shown for token in tokens)


def test_settings_need_no_other_source(node, scan_once):
    nrt = scan_once(
        node, kubelet_config_uri=None, topology_manager_policy="best-effort", topology_manager_scope="pod"
    )
    assert (attributes(nrt)[POLICY], attributes(nrt)[SCOPE]) == ("best-effort", "pod")
    assert nrt["topologyPolicies"] == ["BestEffortPodLevel"]


def test_a_setting_overrides_only_its_own_key(node, scan_once):
    found = attributes(scan_once(node, topology_manager_scope="pod"))
    assert (found[POLICY], found[SCOPE]) == ("single-numa-node", "pod")


def test_unset_keys_are_the_kubelets_defaults(node, scan_once):
    node.kubelet_config.write_text("kind: KubeletConfiguration\ntopologyManagerScope: ''\n")
    nrt = scan_once(node)
    assert (attributes(nrt)[POLICY], attributes(nrt)[SCOPE]) == ("none", "container")
    assert nrt["topologyPolicies"] == ["None"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_json_with_tabs_under_the_name_that_the_chart_mounts(node, scan_once, tmp_path, encoding):
    mounted = tmp_path / "kubelet-config"
    mounted.write_text(json.dumps(KUBELET_CONFIG, indent="\t"), encoding=encoding, newline="\r\n")
    assert attributes(scan_once(node, kubelet_config_uri=f"file://{mounted}"))[POLICY] == "single-numa-node"


def test_drop_ins_apply_in_order(node, scan_once, tmp_path):
    drop_ins = {
        "20-late.conf": f"\ufeff{POLICY}: restricted\r\n",
        "10-early.conf": f"{POLICY}: best-effort\n{SCOPE}: pod\n",
        "15-options.conf": "topologyManagerPolicyOptions:\n  max-allowable-numa-nodes: '34'\n",
        "30-ignored.conf.bak": f"{POLICY}: none\n",
    }
    (tmp_path / "conf.d").mkdir()
    for name, text in drop_ins.items():
        (tmp_path / "conf.d" / name).write_bytes(f"{text}kind: KubeletConfiguration\n".encode())

    found = attributes(scan_once(node, kubelet_config_dir=tmp_path / "conf.d"))

    assert (found[POLICY], found[SCOPE], found["topologyManagerMaxNUMANodes"]) == ("restricted", "pod", "34")
    assert (found["cpuManagerPolicy"], found["memoryManagerPolicy"]) == ("static", "Static")


def test_the_config_is_read_again_when_the_kubelet_restarts(node, start_agent):
    agent = start_agent(node)
    expect_attribute(agent, node, POLICY, "single-numa-node")
    node.kubelet_config.write_text(json.dumps(KUBELET_CONFIG | {POLICY: "restricted"}))
    node.kubelet.restart()
    expect_attribute(agent, node, POLICY, "restricted")


def test_a_verified_kubelet_gets_the_pods_token(node, serve_configz, start_in_pod, pod_account):
    # The default URI, on a loopback address of this test's own.
    address = "127." + ".".join(str(1 + byte % 250) for byte in bytes.fromhex(node.name[-6:]))
    try:
        kubelet = serve_configz(host=address, port=10250)
    except OSError:
        pytest.skip("another program has port 10250")
    agent = start_in_pod(None, env={"NODE_ADDRESS": address})
    expect_attribute(agent, node, POLICY, "restricted")
    assert kubelet.tokens == [pod_account.token]
    assert_no_token_is_shown(agent, pod_account.token)


@pytest.mark.parametrize("flaw", ["another CA", "another name"])
def test_an_unverified_kubelet_gets_no_token(node, serve_configz, start_in_pod, pod_account, tmp_path, flaw):
    if flaw == "another CA":
        kubelet = serve_configz(Authority(tmp_path / "self-signed"))
    else:
        kubelet = serve_configz(certified_host="some-other-node")
    agent = start_in_pod(kubelet.url)

    agent.wait_for_line("certificate", "fix:")
    assert POLICY not in attributes(published(agent, node))
    expect(agent, lambda: agent.status("/readyz"), 503)
    assert "policy" in agent.probe("/readyz")[1]
    assert agent.status("/healthz") == 200
    assert kubelet.tokens == []
    assert_no_token_is_shown(agent, pod_account.token)


def test_a_self_signed_kubelet_gets_only_a_short_narrow_token(
    api, node, serve_configz, start_in_pod, tmp_path
):
    narrow = api.service_account("configz", [rule("", "nodes/configz", "get")], node.namespace)
    kubelet = serve_configz(Authority(tmp_path / "self-signed"))
    agent = start_in_pod(kubelet.url, configz_service_account="configz")

    expect_attribute(agent, node, POLICY, "restricted")

    [token] = kubelet.tokens
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    assert (claims["sub"], claims["exp"] - claims["iat"]) == (narrow.user, 600)
    assert_no_token_is_shown(agent, token)


def test_a_redirect_is_not_followed(node, serve_configz, start_in_pod):
    kubelet, elsewhere = serve_configz(), serve_configz()
    kubelet.status, kubelet.headers = 302, {"Location": elsewhere.url}
    agent = start_in_pod(kubelet.url)
    agent.wait_for_line("302", "fix:")
    assert POLICY not in attributes(published(agent, node))
    assert elsewhere.tokens == []


@pytest.mark.parametrize("status", [403, 200])
def test_a_bad_answer_is_not_logged_and_is_asked_again(
    node, serve_configz, start_in_pod, pod_account, status
):
    kubelet = serve_configz()
    good = kubelet.body
    kubelet.status, kubelet.body = status, f"<html>no such user: {pod_account.token}"
    agent = start_in_pod(kubelet.url)
    agent.wait_for_line(kubelet.url, "fix:")
    assert_no_token_is_shown(agent, pod_account.token)

    kubelet.status, kubelet.body = 200, good

    expect_attribute(agent, node, POLICY, "restricted")
    expect(agent, lambda: agent.status("/readyz"), 200)


def test_the_policy_of_the_existing_object_is_kept(node, serve_configz, start_in_pod, start_agent):
    assert start_agent(node, "-oneshot", topology_manager_scope="pod").wait_for_exit() == 0
    kubelet = serve_configz()
    kubelet.status = 403
    node.add_pod("a")
    version = node.nrt()["metadata"]["resourceVersion"]

    agent = start_in_pod(kubelet.url)

    agent.wait_for(lambda: node.nrt()["metadata"]["resourceVersion"] != version, "a write")
    assert (attributes(node.nrt())[POLICY], attributes(node.nrt())[SCOPE]) == ("single-numa-node", "pod")
    assert agent.status("/readyz") == 200


def test_one_zone_needs_no_policy_to_be_ready(make_node, serve_configz, start_agent, api, tmp_path):
    node, kubelet = make_node(ONE_SOCKET), serve_configz()
    agent = start_agent(
        node,
        kubelet_config_uri=kubelet.url,
        kubelet_ca_file=api.ca_file,
        api_auth_token_file=tmp_path / "none",
    )
    agent.wait_for_line("fix:")
    assert POLICY not in attributes(published(agent, node))
    assert agent.status("/readyz") == 200
