"""The testbed's API server, run inside the lab and relayed to the caller's loopback.

Inside, it is at the `kubernetes` Service's address, so in-cluster configuration needs no kube-proxy, and
the kubelet and the agent reach it directly. Only the caller's own requests pass through the relay.
"""

import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path

from testbed.apiserver import SERVICE_ADDRESS, ApiServer
from testbed.lab.namespaces import NODE_NAME, LabDaemon, Namespaces
from testbed.pki import write_private
from testbed.programs import program

SERVICE_PORT = 443


class LabApiServer(ApiServer):
    def __init__(self, namespaces: Namespaces) -> None:
        self._namespaces = namespaces
        self._relay = _Relay(namespaces)
        # Of a flag given twice, the last counts.
        inside = [f"--bind-address={SERVICE_ADDRESS}", f"--secure-port={SERVICE_PORT}"]
        super().__init__(namespaces.workdir / "api", port=self._relay.server_address[1], extra_flags=inside)
        threading.Thread(target=self._relay.serve_forever, args=(0.05,), daemon=True).start()

    def start(self) -> None:
        if not self._etcd:
            self._etcd = LabDaemon([program("etcd"), *self._etcd_flags()], self._namespaces)
            with self._namespaces.network():
                self._etcd.wait_until(self._etcd_listens)
        if not self._server:
            self._server = LabDaemon([program("kube-apiserver"), *self._flags], self._namespaces)
            self._server.wait_until(self._is_ready)

    def close(self) -> None:
        super().close()
        self._relay.shutdown()
        self._relay.server_close()

    def kubelet_kubeconfig(self) -> Path:
        # The Node authorizer can learn of a pod after the kubelet does. The kubelet's first read of it is
        # then refused, and its status comes 10 s late. A plain role has no such race.
        group = "rbac.authorization.k8s.io"
        binding = {
            "metadata": {"name": "lab-kubelet"},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "system:node"},
            "subjects": [{"apiGroup": group, "kind": "Group", "name": "system:nodes"}],
        }
        self.client.create(f"/apis/{group}/v1/clusterrolebindings", binding)
        return self.inside(self.kubeconfig_for(node=NODE_NAME))

    def inside(self, kubeconfig: Path) -> Path:
        """A copy of one of this server's kubeconfigs, for a process inside the lab."""
        text = kubeconfig.read_text().replace(self.url, f"https://{SERVICE_ADDRESS}:{SERVICE_PORT}")
        return write_private(kubeconfig.with_suffix(".inside"), text.encode())


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, namespaces: Namespaces) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.namespaces = namespaces


class _Connection(socketserver.BaseRequestHandler):
    server: _Relay

    def handle(self) -> None:
        with suppress(OSError):  # the API server is down, which the client learns from the closed connection
            with self.server.namespaces.network():
                upstream = socket.create_connection((SERVICE_ADDRESS, SERVICE_PORT))
            with upstream:
                replies = threading.Thread(target=_copy, args=(upstream, self.request), daemon=True)
                replies.start()
                _copy(self.request, upstream)
                replies.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
