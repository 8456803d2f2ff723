"""A node without a kubelet: a Node object, a made-up sysfs and a pod-resources socket.

Pods come and go in the order that a real kubelet shows: the API object, then the entry in List,
then `startTime` and the phase.
"""

import json
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from testbed.apiserver import ApiServer
from testbed.client import Json
from testbed.crds import NRTS
from testbed.fake_kubelet import FakeKubelet, device, listed_pod, memory_block
from testbed.hardware import GIB, HostSpec, make_sysfs
from testbed.lab import pods

KUBELET_CONFIG: Json = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "topologyManagerPolicy": "single-numa-node",
    "topologyManagerScope": "container",
    "cpuManagerPolicy": "static",
    "memoryManagerPolicy": "Static",
}


class SimulatedNode:
    """Use as a context manager. Its pods live in `namespace`, unless a manifest says otherwise."""

    def __init__(
        self,
        api: ApiServer,
        name: str,
        folder: Path,
        host: HostSpec | None = None,
        namespace: str = "default",
    ) -> None:
        self.api = api
        self.name = name
        self.folder = folder
        self.host = host or HostSpec()
        self.namespace = namespace
        self.path = f"/api/v1/nodes/{name}"
        self.nrt_path = f"{NRTS}/{name}"
        self.sysfs = make_sysfs(folder, self.host)
        self.kubelet_config = folder / "kubelet-config.json"
        self.kubelet_config.write_text(json.dumps(KUBELET_CONFIG))
        self._cleanup = ExitStack()
        # Not under `folder`, whose path may be too long for a socket.
        sockets = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kubelet-"))
        self.kubelet = FakeKubelet(Path(sockets, "kubelet.sock"), self.host)

    def __enter__(self) -> Self:
        self.api.create_namespace(self.namespace)
        self.register()
        self._cleanup.enter_context(self.kubelet)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def agent_flags(self) -> dict[str, str | Path]:
        """What points an agent at this node."""
        return {
            "kubeconfig": self.api.kubeconfig,
            "sysfs": self.sysfs,
            "podresources-socket": self.kubelet.socket,
            "kubelet-config-uri": f"file://{self.kubelet_config}",
        }

    def nrt(self) -> Json | None:
        return self.api.client.find(self.nrt_path)

    def register(self) -> Json:
        """Creates the Node object, as entering the context does."""
        return self.api.client.create("/api/v1/nodes", {"metadata": {"name": self.name}})

    def report_status(self) -> None:
        """Copies the count of healthy devices to the Node, as a kubelet does soon after it changes."""
        ids: dict[str, set[str]] = {}
        for entry in self.kubelet.allocatable.get("devices", []):
            ids.setdefault(entry["resource_name"], set()).update(entry["device_ids"])
        before = self.api.client.get(self.path)["status"].get("allocatable", {})
        counts = dict.fromkeys(before, "0") | {resource: str(len(ids[resource])) for resource in ids}
        self.api.client.patch(f"{self.path}/status", {"status": {"allocatable": counts}})

    def add_pod(self, name: str, *, numa: int = 0, gpus: int = 1, cpus: int = 2, memory: int = GIB) -> Json:
        """Runs a Guaranteed pod on the lowest free cores and GPUs of the kernel's NUMA node `numa`."""
        held = [container for pod in self.kubelet.pods for container in pod.get("containers", [])]
        offer = self.kubelet.allocatable
        free_cpus = _cpu_ids([offer]) - _cpu_ids(held)
        free_gpus = _device_ids([offer]) - _device_ids(held)
        cpu_ids = [cpu for core in self.host.cores(numa) for cpu in core if cpu in free_cpus][:cpus]
        gpu_ids = [gpu.id for gpu in self.host.gpus if gpu.node == numa and gpu.id in free_gpus][:gpus]
        if len(cpu_ids) < cpus or len(gpu_ids) < gpus:
            raise ValueError(f"NUMA node {numa} has no room for {cpus} CPUs and {gpus} GPUs")
        allocation = {
            "devices": [device(gpu, numa) for gpu in gpu_ids],
            "cpu_ids": cpu_ids,
            "memory": [memory_block(memory, numa)],
        }
        manifest = pods.pod(name, pods.Container(cpus, memory, gpus), namespace=self.namespace)
        return self.run_pod(manifest, allocation)

    def run_pod(self, manifest: Json, *allocations: Json) -> Json:
        """Runs any pod. `allocations` are what List is to show for its containers, in order."""
        name, namespace = manifest["metadata"]["name"], manifest["metadata"]["namespace"]
        self.bind_pod(manifest)
        named = zip(manifest["spec"]["containers"], allocations, strict=False)
        containers = [allocation | {"name": container["name"]} for container, allocation in named]
        self.kubelet.pods = [*self.kubelet.pods, listed_pod(name, *containers, namespace=namespace)]
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return self._set_status(name, namespace, {"phase": "Running", "startTime": now})

    def bind_pod(self, manifest: Json) -> Json:
        """Creates a pod on this node that the kubelet has not admitted yet."""
        bound = manifest | {"spec": manifest["spec"] | {"nodeName": self.name}}
        return self.api.client.create(f"/api/v1/namespaces/{manifest['metadata']['namespace']}/pods", bound)

    def finish_pod(self, name: str, phase: str = "Succeeded", *, stays_listed: bool = False) -> None:
        """The pod ends and its object stays. Kubelets before 1.34 keep listing it."""
        if not stays_listed:
            self._unlist(name)
        self._set_status(name, self.namespace, {"phase": phase})

    def delete_pod(self, name: str) -> None:
        self._unlist(name)
        self.api.client.delete(self._pod_path(name, self.namespace), gracePeriodSeconds="0")

    def _unlist(self, name: str) -> None:
        gone = (self.namespace, name)
        self.kubelet.pods = [pod for pod in self.kubelet.pods if (pod["namespace"], pod["name"]) != gone]

    def _set_status(self, name: str, namespace: str, status: Json) -> Json:
        return self.api.client.patch(f"{self._pod_path(name, namespace)}/status", {"status": status})

    @staticmethod
    def _pod_path(name: str, namespace: str) -> str:
        return f"/api/v1/namespaces/{namespace}/pods/{name}"


def _cpu_ids(holders: list[Json]) -> set[int]:
    return {int(cpu) for holder in holders for cpu in holder.get("cpu_ids", [])}


def _device_ids(holders: list[Json]) -> set[str]:
    return {id_ for holder in holders for entry in holder.get("devices", []) for id_ in entry["device_ids"]}
