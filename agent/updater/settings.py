"""What the daemon was told, by flags and environment."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from agent.core.errors import InputError


def _mounted_or(mounted: str, plain: str) -> str:
    """In a pod the host's folders are mounted where nfd-topology-updater has them."""
    return mounted if Path(*Path(mounted).parts[:2]).exists() else plain


def default_sysfs() -> str:
    return _mounted_or("/host-sys", "/sys")


def default_socket() -> str:
    return _mounted_or(*(f"{root}/lib/kubelet/pod-resources/kubelet.sock" for root in ("/host-var", "/var")))


@dataclass(frozen=True, slots=True)
class Settings:
    node_name: str = field(default_factory=lambda: os.environ.get("NODE_NAME", ""))
    node_address: str = field(default_factory=lambda: os.environ.get("NODE_ADDRESS", ""))
    namespace: str = field(default_factory=lambda: os.environ.get("KUBERNETES_NAMESPACE", ""))
    config: str = "/etc/kubernetes/node-feature-discovery/nfd-topology-updater.conf"
    kubeconfig: str = ""
    port: int = 8080
    listen_address: str = ""
    sleep_interval: float = 60.0
    oneshot: bool = False
    no_publish: bool = False
    watch_namespace: str = "*"
    pods_fingerprint: bool = True
    scheduler_informer: str = "dedicated"
    scheduler_cache_resync: float = 0.0
    omit_unmanaged: bool = False
    sysfs: str = field(default_factory=default_sysfs)
    nccl_topology: str = ""
    nvidia_driver_root: str = ""
    podresources_socket: str = field(default_factory=default_socket)
    kubelet_config_uri: str = ""
    kubelet_config_dir: str = ""
    kubelet_ca_file: str = ""
    api_auth_token_file: str = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    configz_service_account: str = ""
    topology_manager_policy: str = ""
    topology_manager_scope: str = ""
    cpu_manager_policy: str = ""
    memory_manager_policy: str = ""
    log_format: str = "text"
    v: int = 0

    @property
    def only_namespace(self) -> str | None:
        return None if self.watch_namespace in ("*", "") else self.watch_namespace

    @property
    def config_uri(self) -> str:
        """Where the kubelet's configuration is. Empty if drop-ins or settings are all there is."""
        stated = self.topology_manager_policy and self.topology_manager_scope
        if self.kubelet_config_uri or self.kubelet_config_dir or stated or not self.node_address:
            return self.kubelet_config_uri
        host = f"[{self.node_address}]" if ":" in self.node_address else self.node_address
        return f"https://{host}:10250/configz"

    def check(self) -> None:
        if not self.node_name:
            raise InputError("NODE_NAME is not set", "set it to the Node's name, in a pod from spec.nodeName")
        if self.scheduler_cache_resync and self.scheduler_cache_resync < 1:
            raise InputError(
                "-scheduler-cache-resync is below 1s", "give the scheduler's cacheResyncPeriodSeconds, or 0"
            )
        if not (self.config_uri or self.kubelet_config_dir or self.topology_manager_policy):
            raise InputError(
                "the kubelet's configuration has no source",
                "set NODE_ADDRESS, -kubelet-config-uri or --topology-manager-policy",
            )
        try:
            scheme = urlsplit(self.config_uri).scheme
        except ValueError:
            scheme = ""
        if self.config_uri and scheme not in ("file", "https"):
            raise InputError(
                f"cannot read the kubelet's configuration from {self.config_uri!r}",
                "give -kubelet-config-uri as file:///PATH or https://HOST:PORT/configz",
            )
        if self.kubelet_config_dir and scheme == "https":
            raise InputError(
                "/configz already includes drop-ins", "drop --kubelet-config-dir, or give a file:// URI"
            )
