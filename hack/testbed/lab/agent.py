"""Runs the agent, or a peer that takes the same flags, inside the lab as a pod would run it."""

import shutil
import signal
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from testbed.agent_process import RUN, AgentProcess
from testbed.apiserver import SERVICE_ADDRESS, ServiceAccount, rule
from testbed.client import Json
from testbed.crds import NRTS
from testbed.lab.control_plane import SERVICE_PORT
from testbed.lab.lab import Lab
from testbed.lab.namespaces import NODE_ADDRESS, NODE_NAME, signal_behind
from testbed.lab.truth import Free

NAMESPACE = "topology-agent"
CONFIGZ_ACCOUNT = "topology-agent-configz"
NRT = f"{NRTS}/{NODE_NAME}"

AGENT_RULES = (
    rule("", "pods nodes", "get list watch"),
    rule("topology.node.k8s.io", "noderesourcetopologies", "get list watch create patch update delete"),
    rule("apiextensions.k8s.io", "customresourcedefinitions", "get"),
    rule("", "events", "create"),
    rule("", "serviceaccounts/token", "create") | {"resourceNames": [CONFIGZ_ACCOUNT]},
)

_SECRETS = "/var/run/secrets/kubernetes.io/serviceaccount"
_MOUNT_SECRETS = f'mkdir -p {_SECRETS}; mount -n --bind "$0" {_SECRETS}; exec "$@"'
# A peer has no flag for sysfs. So that no folder is made in the real root, it gets a root of its own.
_MOUNT_HOST_SYS = """
root=$(mktemp -d -p /run)
for entry in /*; do
  if [ -L "$entry" ]; then cp -P "$entry" "$root"
  elif [ -d "$entry" ]; then mkdir "$root$entry"; mount -n --rbind "$entry" "$root$entry"; fi
done
mkdir -p "$root/host-sys"; mount -n --bind "$0" "$root/host-sys"
exec chroot "$root" "$@"
"""


def in_cluster_prefix(lab: Lab, account: ServiceAccount) -> list[str]:
    """Words that run a command in the lab with a pod's environment and this account's token."""
    secrets = Path(tempfile.mkdtemp(prefix="secrets-", dir=lab.workdir))
    (secrets / "token").write_text(account.token)
    (secrets / "namespace").write_text(account.namespace)
    shutil.copy(lab.api.ca_file, secrets / "ca.crt")
    environment = {
        "KUBERNETES_SERVICE_HOST": SERVICE_ADDRESS,
        "KUBERNETES_SERVICE_PORT": SERVICE_PORT,
        "NODE_NAME": NODE_NAME,
        "NODE_ADDRESS": NODE_ADDRESS,
    }
    # The lab's network reaches no proxy.
    unset = ("KUBECONFIG", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
    return [
        *lab.namespaces.prefix,
        # A mount namespace of its own, so that programs with other accounts can run beside it.
        *("unshare", "--mount", "sh", "-ec", _MOUNT_SECRETS, str(secrets)),
        "env",
        *(f"--unset={name}" for name in unset),
        *(f"{name}={value}" for name, value in environment.items()),
    ]


class LabAgent(AgentProcess):
    """`flags` add to those that the agent needs here, or with None take one away.

    For a peer, give its `command` and `account`. `prefix` runs inside the lab, just before the program.
    """

    def __init__(
        self,
        lab: Lab,
        flags: Mapping[str, object] | None = None,
        *,
        command: Sequence[str | Path] = RUN,
        account: ServiceAccount | None = None,
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        self._lab = lab
        needed: dict[str, object] = {"podresources-socket": lab.podresources_socket}
        if command == RUN:
            lab.api.service_account(CONFIGZ_ACCOUNT, [rule("", "nodes/configz", "get")], NAMESPACE)
            needed |= {"sysfs": lab.sysfs, "configz-service-account": CONFIGZ_ACCOUNT}
        else:
            needed["listen-address"] = None
            prefix = ["sh", "-ec", _MOUNT_HOST_SYS, str(lab.sysfs), *prefix]
        self.account = account or lab.api.service_account("topology-agent", AGENT_RULES, NAMESPACE)
        prefix = [*in_cluster_prefix(lab, self.account), *prefix]
        super().__init__(NODE_NAME, needed | dict(flags or {}), env=env, prefix=prefix, command=command)

    def probe(self, path: str, address: str = "127.0.0.1") -> tuple[int, str] | None:
        with self._lab.namespaces.network():
            return super().probe(path, address)

    def stop(self, signal_number: int = signal.SIGTERM, timeout: float = 30) -> int:
        signal_behind(self.process, signal_number)
        return self.wait_for_exit(timeout)

    def close(self) -> None:
        self.stop(signal.SIGKILL)  # the program first, so that nsenter is there to reap it
        super().close()


def published_free(nrt: Json | None) -> Free:
    """An NRT's `available` amounts in the shape of `Lab.truth`."""
    return {
        int(zone["name"].removeprefix("node-")): {
            resource["name"]: int(resource["available"]) for resource in zone["resources"]
        }
        for zone in (nrt or {}).get("zones", [])
    }
