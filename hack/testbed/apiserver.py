"""A real etcd and kube-apiserver that any user can start in a few seconds.

No controller manager runs: nothing is garbage-collected, and a namespace gets its `default`
ServiceAccount from `create_namespace`.
"""

import json
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

import urllib3
import yaml

from testbed import audit
from testbed.client import ApiError, Client, Json
from testbed.pki import Authority, KeyPair, write_private
from testbed.processes import Daemon, free_port, wait_for
from testbed.programs import program

SERVICE_ADDRESS = "10.96.0.1"
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class ServiceAccount:
    namespace: str
    name: str
    user: str  # its name in RBAC and in the audit log
    token: str
    kubeconfig: Path


def rule(group: str, resources: str, verbs: str) -> Json:
    """An RBAC rule from space-separated lists: `rule("", "pods nodes", "get list watch")`."""
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


class ApiServer:
    """Use as a context manager. `client` and `kubeconfig` are the administrator's."""

    def __init__(
        self,
        workdir: Path,
        address: str = "127.0.0.1",
        port: int | None = None,
        extra_flags: Sequence[str] = (),
    ) -> None:
        self.workdir = workdir.absolute()
        self.address = address
        self.port = port or free_port(address)
        self.url = f"https://[{address}]:{self.port}" if ":" in address else f"https://{address}:{self.port}"
        self.authority = Authority(self.workdir / "pki")
        self.ca_file = self.authority.ca_file
        self.audit_log = self.workdir / "audit.log"
        admin = self.authority.issue("admin", ["system:masters"])
        self.kubeconfig = self.kubeconfig_for(certificate=admin)
        self.client = Client(self.url, self.ca_file, certificate=admin)
        self._etcd_port = free_port()
        self._flags = [*self._server_flags(admin), *extra_flags]
        self._etcd: Daemon | None = None
        self._server: Daemon | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
            self.create_namespace("default")
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Start, or come back after `stop` with the same port and data. Returns when ready."""
        if self._server:
            return
        apiserver = program("kube-apiserver")
        if not self._etcd:
            self._etcd = Daemon([program("etcd"), *self._etcd_flags()], self.workdir)
            self._etcd.wait_until(self._etcd_listens)
        self._server = Daemon([apiserver, *self._flags], self.workdir)
        self._server.wait_until(self._is_ready)

    def stop(self) -> None:
        """An outage: the API server dies at once, and etcd keeps the data."""
        if self._server:
            self._server.kill()
            self._server = None

    def close(self) -> None:
        self.stop()
        if self._etcd:
            self._etcd.kill()
            self._etcd = None
        self.client.close()

    def kubeconfig_for(
        self, *, token: str | None = None, node: str | None = None, certificate: KeyPair | None = None
    ) -> Path:
        """A new kubeconfig for one of: a bearer token, a node's kubelet, a client certificate."""
        if node:
            certificate = self.authority.issue(f"system:node:{node}", ["system:nodes"])
        user: Json = {"token": token}
        if certificate:
            user = {"client-certificate": str(certificate.cert_file), "client-key": str(certificate.key_file)}
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": "testbed", "user": user}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed"}}],
            "current-context": "testbed",
        }
        return write_private(self.workdir / f"kubeconfig-{uuid4().hex[:8]}", yaml.safe_dump(config).encode())

    def create_namespace(self, name: str) -> None:
        """Make a namespace that accepts pods, unless it is there already."""
        self._apply("/api/v1/namespaces", "v1", "Namespace", name)
        self._apply(f"/api/v1/namespaces/{name}/serviceaccounts", "v1", "ServiceAccount", "default")

    def token_for(self, name: str, namespace: str = "default", bound_to: Json | None = None) -> str:
        """A token of an existing ServiceAccount. `bound_to` is a Pod, whose node the token then names."""
        spec: Json = {"expirationSeconds": 24 * 3600}
        if bound_to:
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": bound_to["metadata"]["name"]}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return str(self.client.create(path, {"spec": spec})["status"]["token"])

    def service_account(self, name: str, rules: Sequence[Json], namespace: str = "default") -> ServiceAccount:
        """A ServiceAccount with these cluster-wide RBAC rules, which are in force on return."""
        self.create_namespace(namespace)
        self._apply(f"/api/v1/namespaces/{namespace}/serviceaccounts", "v1", "ServiceAccount", name)
        role, version = f"testbed:{namespace}:{name}", f"{_RBAC}/v1"
        # The authorizer sees changes a moment later. A rule for a URL that nothing serves shows when.
        marker = f"/testbed/{uuid4().hex}"
        marked = [*rules, {"nonResourceURLs": [marker], "verbs": ["get"]}]
        self._apply(f"/apis/{version}/clusterroles", version, "ClusterRole", role, rules=marked)
        self._apply(
            f"/apis/{version}/clusterrolebindings",
            version,
            "ClusterRoleBinding",
            role,
            roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
            subjects=[{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
        )
        user = f"system:serviceaccount:{namespace}:{name}"
        review = {"spec": {"user": user, "nonResourceAttributes": {"path": marker, "verb": "get"}}}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.client.create(reviews, review)["status"]["allowed"], f"the role of {user}")
        token = self.token_for(name, namespace)
        return ServiceAccount(namespace, name, user, token, self.kubeconfig_for(token=token))

    def requests_by(self, user: str) -> list[audit.Request]:
        return audit.requests_by(self.audit_log, user)

    def _apply(self, collection: str, version: str, kind: str, name: str, **fields: object) -> None:
        body = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
        self.client.apply(f"{collection}/{name}", body)

    def _etcd_flags(self) -> list[str]:
        clients, peers = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{free_port()}"
        return [
            f"--data-dir={self.workdir / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            # A lone member still waits out an election before it serves.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            # Without progress reports from etcd 3.4, a watch that names no resourceVersion times out.
            "--experimental-watch-progress-notify-interval=500ms",
        ]

    def _server_flags(self, kubelet_client: KeyPair) -> list[str]:
        names = [self.address, SERVICE_ADDRESS, "localhost", "kubernetes.default", "kubernetes.default.svc"]
        serving = self.authority.issue("kube-apiserver", hosts=names)
        signing = self.authority.issue("service-accounts")
        policy = self.workdir / "audit-policy.json"
        policy.write_text(json.dumps(audit.POLICY))
        return [
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={serving.cert_file}",
            f"--tls-private-key-file={serving.key_file}",
            f"--client-ca-file={self.ca_file}",
            f"--service-cluster-ip-range={'fd00:96::/112' if ':' in self.address else '10.96.0.0/16'}",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
            "--allow-privileged",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={signing.cert_file}",
            f"--service-account-signing-key-file={signing.key_file}",
            f"--kubelet-client-certificate={kubelet_client.cert_file}",
            f"--kubelet-client-key={kubelet_client.key_file}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=100000",  # MB; a rotation would lose requests that tests count
        ]

    def _etcd_listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._etcd_port)) == 0

    def _is_ready(self) -> bool:
        try:
            return self.client.text("/readyz") == "ok"
        except (ApiError, urllib3.exceptions.HTTPError):
            return False
