"""A one-node cluster with a real kubelet, driven from an ordinary Python process outside it."""

import json
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import grpc
from google.protobuf.json_format import MessageToDict

from agent.core.errors import Problem
from agent.kubelet import podresources_pb2
from testbed.client import Json
from testbed.crds import install_crd
from testbed.hardware import make_sysfs
from testbed.lab import pods, rpc, truth
from testbed.lab.control_plane import LabApiServer
from testbed.lab.device_plugin import DevicePlugin
from testbed.lab.namespaces import NODE_ADDRESS, NODE_NAME, LabDaemon, LabProcess, Namespaces, why_unavailable
from testbed.lab.runtime import InMemoryRuntime, Runtime
from testbed.lab.spec import KubeletSpec, LabSpec, kubelet_config
from testbed.processes import wait_for
from testbed.programs import program

NODE = f"/api/v1/nodes/{NODE_NAME}"


class Lab:
    """Use as a context manager. The paths it names are valid both inside and outside the lab."""

    def __init__(self, spec: LabSpec | None = None, runtime: Runtime | None = None) -> None:
        self.spec = spec or LabSpec()
        self.kubelet_spec = self.spec.kubelet
        self.runtime = runtime or InMemoryRuntime()
        self.kubelet: LabDaemon | None = None

    def __enter__(self) -> Self:
        if reason := why_unavailable():
            raise Problem(reason, "run it as root on a Linux machine with cgroup v1")
        with ExitStack() as stack:
            # Not $TMPDIR: a socket's path may be only 107 bytes long.
            self.workdir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab-", dir="/tmp")))
            self.sysfs = make_sysfs(self.workdir, self.spec.host)
            self.kubelet_root = self.workdir / "var/lib/kubelet"
            self.podresources_socket = self.kubelet_root / "pod-resources/kubelet.sock"
            self.static_pods = self.workdir / "static-pods"
            self.static_pods.mkdir()

            self.namespaces = stack.enter_context(Namespaces(self.workdir))
            self.api = stack.enter_context(LabApiServer(self.namespaces))
            self.client, self.kubeconfig = self.api.client, self.api.kubeconfig
            self._kubelet_kubeconfig = self.api.kubelet_kubeconfig()
            if self.spec.install_crd:
                install_crd(self.client)

            stack.callback(self.runtime.stop)
            self._runtime_endpoint = self.runtime.start(self.namespaces)
            self.plugins = {
                resource: DevicePlugin(self.kubelet_root / "device-plugins", resource, devices)
                for resource, devices in self.spec.all_devices().items()
            }
            for plugin in self.plugins.values():
                stack.callback(plugin.stop)
                plugin.start()

            stack.callback(self.stop_kubelet)
            self.start_kubelet()
            # The controller manager would lift the not-ready taint.
            self.client.patch(NODE, {"spec": {"taints": None}})
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def popen(self, argv: Sequence[str | Path], **options: Any) -> LabProcess:
        """Start a process inside. It ends with the lab at the latest."""
        return self.namespaces.popen(argv, **options)

    # The kubelet

    def start_kubelet(
        self, spec: KubeletSpec | None = None, *, wipe: bool = False, wait: bool = True
    ) -> None:
        """`wipe` deletes the checkpoints first, which the kubelet demands when a manager is switched."""
        if self.kubelet:
            raise RuntimeError("the kubelet is running; use restart_kubelet")
        self.kubelet_spec = spec or self.kubelet_spec
        if wipe:
            for name in truth.CHECKPOINTS:
                (self.kubelet_root / name).unlink(missing_ok=True)
        config = kubelet_config(
            self.kubelet_spec,
            self.spec.host,
            runtime_endpoint=self._runtime_endpoint,
            client_ca=self.api.ca_file,
            static_pods=self.static_pods,
        )
        config_file = self.kubelet_root / "config.yaml"
        self.kubelet_root.mkdir(exist_ok=True)
        config_file.write_text(json.dumps(config, indent=2))
        flags = [f"--config={config_file}", f"--kubeconfig={self._kubelet_kubeconfig}"]
        self.kubelet = LabDaemon([program("kubelet"), *flags, f"--node-ip={NODE_ADDRESS}"], self.namespaces)
        if wait:
            self.wait_for_kubelet()

    def wait_for_kubelet(self) -> None:
        """Until the kubelet has settled, and both the socket and the Node show what the plugins offer."""
        assert self.kubelet, "the kubelet is stopped"
        self.kubelet.wait_until(self._kubelet_is_ready, timeout=120)

    def stop_kubelet(self, *, kill: bool = False) -> None:
        """With SIGTERM, as systemd would, or with `kill` as a crash. Pods keep running."""
        if self.kubelet:
            if not kill:
                self.kubelet.process.terminate()
            try:
                self.kubelet.process.wait(0 if kill else 5)
            except subprocess.TimeoutExpired:
                self.kubelet.kill()
            self.kubelet = None

    def restart_kubelet(
        self, spec: KubeletSpec | None = None, *, wipe: bool = False, wait: bool = True
    ) -> None:
        self.stop_kubelet()
        self.start_kubelet(spec, wipe=wipe, wait=wait)

    def reset(self, spec: KubeletSpec | None = None) -> None:
        """An empty node with healthy devices, whose kubelet runs with `spec` or else as it first did."""
        spec = spec or self.spec.kubelet
        for manifest in self.static_pods.iterdir():
            manifest.unlink()
        for plugin in self.plugins.values():
            plugin.set_unhealthy()
            plugin.start()
        wait_for(self._delete_all_pods, "all pods to be gone")
        if spec != self.kubelet_spec or not self.kubelet or self.kubelet.process.poll() is not None:
            self.restart_kubelet(spec, wipe=True)
        self.wait_for_kubelet()
        wait_for(lambda: not self.listed() and self._delete_all_pods(), "the kubelet to drop all pods")

    def _delete_all_pods(self) -> bool:
        """True if there were none."""
        namespaces = {pod["metadata"]["namespace"] for pod in self.pods()}
        for namespace in namespaces:
            self.client.delete(f"/api/v1/namespaces/{namespace}/pods", gracePeriodSeconds="0")
        return not namespaces

    def _kubelet_is_ready(self) -> bool:
        # Until it has registered, the Node and its Ready condition may be an earlier kubelet's.
        if not (self.kubelet and self.kubelet.has_logged("Successfully registered node")):
            return False
        try:
            devices = self.allocatable().get("devices", [])
        except grpc.RpcError:
            return False
        status = self.client.get(NODE)["status"]
        for resource, plugin in self.plugins.items():
            ids = {
                name for each in devices if each["resource_name"] == resource for name in each["device_ids"]
            }
            if ids != plugin.offered or status["allocatable"].get(resource, "0") != _count(len(ids)):
                return False
        if not any(each["type"] == "Ready" and each["status"] == "True" for each in status["conditions"]):
            return False
        # This gauge appears with the first housekeeping. A pod refused before then stays Pending for 10 s.
        return "kubelet_working_pods{" in self.client.text(f"{NODE}/proxy/metrics")

    # What the kubelet holds

    def allocatable(self) -> Json:
        """The socket's GetAllocatableResources, as JSON."""
        return self._ask_socket("GetAllocatableResources")

    def listed(self) -> list[Json]:
        """The pods in the socket's List, as JSON."""
        return list(self._ask_socket("List").get("pod_resources", []))

    def checkpoints(self) -> Json:
        files = {name: self.kubelet_root / name for name in truth.CHECKPOINTS}
        return {name: json.loads(file.read_bytes()) for name, file in files.items() if file.exists()}

    def truth(self, also_live: Collection[str] = ()) -> truth.Free:
        """What is free on each NUMA node. `also_live` has the UIDs of static pods without a mirror."""
        live = {pods.kubelet_uid(pod) for pod in self.pods() if not pods.is_finished(pod)}
        cpus = {node: self.spec.host.node_cpus(node) for node in self.spec.host.all_node_ids}
        return truth.free_by_node(self.checkpoints(), live.union(also_live), self.allocatable(), cpus)

    def _ask_socket(self, method: str) -> Json:
        service = podresources_pb2.DESCRIPTOR.services_by_name["PodResourcesLister"]
        reply = rpc.call(self.podresources_socket, service, method, podresources_pb2.Empty())
        return MessageToDict(reply, preserving_proto_field_name=True)

    # Pods. A method's `pod` is any manifest with the pod's name and namespace.

    def pods(self) -> list[Json]:
        return list(self.client.get("/api/v1/pods", fieldSelector=f"spec.nodeName={NODE_NAME}")["items"])

    def create_pod(self, pod: Json) -> Json:
        """Create it bound to the node, and do not wait."""
        return self.client.create(_collection(pod), pod | {"spec": pod["spec"] | {"nodeName": NODE_NAME}})

    def run_pod(self, pod: Json) -> Json:
        """Create it, and return it once admitted or refused; `pods.rejection` tells which."""
        self.create_pod(pod)

        def decided() -> Json | None:
            current = self.client.get(_path(pod))
            return current if pods.is_decided(current) else None

        return wait_for(decided, f"the kubelet to decide on {_path(pod)}", interval=0.02)

    def wait_for_phase(self, pod: Json, *phases: str) -> Json:
        def reached() -> Json | None:
            current = self.client.find(_path(pod))
            return current if current and pods.phase(current) in phases else None

        return wait_for(reached, f"{_path(pod)} to be {' or '.join(phases)}")

    def exit_containers(self, pod: Json, code: int = 0, *, after: float = 0, name: str | None = None) -> None:
        """Make the pod's containers exit once it is Running, or only the named one once that runs."""
        current = self.client.get(_path(pod)) if name else self.wait_for_phase(pod, "Running")
        uid = pods.kubelet_uid(current)
        wait_for(lambda: self.runtime.exit_containers(uid, code, after, name), f"a container of {_path(pod)}")

    def finish_pod(self, pod: Json, code: int = 0) -> Json:
        """Take a pod that does not restart to Succeeded, or with another `code` to Failed."""
        self.exit_containers(pod, code)
        return self.wait_for_phase(pod, "Succeeded", "Failed")

    def delete_pod(self, pod: Json, *, force: bool = False, wait: bool = True) -> None:
        self.client.delete(_path(pod), **({"gracePeriodSeconds": "0"} if force else {}))
        if wait:
            wait_for(lambda: not self.client.find(_path(pod)), f"{_path(pod)} to be gone")


def _collection(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata'].get('namespace', 'default')}/pods"


def _path(pod: Json) -> str:
    return f"{_collection(pod)}/{pod['metadata']['name']}"


def _count(number: int) -> str:
    """As the API server writes it."""
    return f"{number // 1000}k" if number and number % 1000 == 0 else str(number)
