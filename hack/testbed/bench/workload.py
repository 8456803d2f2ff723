"""Nodes and clusters as full as real ones, for the benchmarks that ask how cost grows with size."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import grpc

from agent.kubelet import podresources_pb2 as wire
from testbed.apiserver import ApiServer
from testbed.client import Json
from testbed.crds import NRTS
from testbed.fabrics import NODES, node_object
from testbed.fake_kubelet import FakeKubelet, device, listed_pod, memory_block
from testbed.hardware import GIB, HostSpec
from testbed.lab.pods import RDMA_RESOURCE, Container, pod
from testbed.simulated_node import SimulatedNode

_STARTED = "2026-01-01T00:00:00Z"


class Size(NamedTuple):
    pods: int
    device_ids: int
    zones: int


class _QuickKubelet(FakeKubelet):
    """Encodes each entry once, so that its own time hides nothing. Like a real one, it keeps no order."""

    def __init__(self, socket: Path, host: HostSpec) -> None:
        super().__init__(socket, host)
        self._listed: dict[str, list[bytes]] = {}
        self._offered: list[bytes] = []

    def _list(self, _: bytes, context: grpc.ServicerContext) -> bytes:
        return _shuffled([random.choice(self._forms(entry)) for entry in self.pods])

    def _forms(self, entry: Json) -> list[bytes]:
        if entry["name"] not in self._listed:
            flipped = [each | {"devices": each["devices"][::-1]} for each in entry["containers"]]
            self._listed[entry["name"]] = [
                self._encode({"pod_resources": [form]}, wire.ListPodResourcesResponse())
                for form in (entry, entry | {"containers": flipped})
            ]
        return self._listed[entry["name"]]

    def _get_allocatable(self, _: bytes, context: grpc.ServicerContext) -> bytes:
        if not self._offered:
            parts = [{"devices": [each]} for each in self.allocatable["devices"]]
            parts.append(self.allocatable | {"devices": []})
            self._offered = [self._encode(part, wire.AllocatableResourcesResponse()) for part in parts]
        return _shuffled(self._offered)


def _shuffled(messages: list[bytes]) -> bytes:
    return b"".join(random.sample(messages, len(messages)))  # messages concatenate


def full_pod(name: str, app: Container, *, init: bool, guaranteed: bool) -> Json:
    """About 7 kB once it runs. Its init container wants more CPUs than the app reuses."""
    manifest = pod(name, app, init=[Container(4, GIB)] if init else [], guaranteed=guaranteed)
    manifest["metadata"] |= {
        "labels": {f"app.example.com/label-{n}": name for n in range(8)},
        "annotations": {f"app.example.com/note-{n}": name * 8 for n in range(4)},
    }
    spec = manifest["spec"]
    spec["volumes"] = [{"name": f"config-{n}", "configMap": {"name": f"config-{n}"}} for n in range(4)]
    for container in (*spec["initContainers"], *spec["containers"]):
        container["env"] = [{"name": f"SETTING_{n}", "value": f"{name}-{n}"} for n in range(15)]
        container["volumeMounts"] = [{"name": f"config-{n}", "mountPath": f"/etc/{n}"} for n in range(4)]
    return manifest


def running(manifest: Json, *, ready: bool = True) -> Json:
    """The status patch of a kubelet."""

    def statuses(part: str, state: Json) -> list[Json]:
        return [
            {"name": each["name"], "image": each["image"], "imageID": "f" * 64, "state": state}
            for each in manifest["spec"][part]
        ]

    kinds = ("PodScheduled", "Initialized", "PodReadyToStartContainers", "ContainersReady", "Ready")
    return {
        "status": {
            "phase": "Running",
            "startTime": _STARTED,
            "conditions": [{"type": kind, "status": str(ready or kind != "Ready")} for kind in kinds],
            "initContainerStatuses": statuses("initContainers", {"terminated": {"exitCode": 0}}),
            "containerStatuses": statuses("containers", {"running": {"startedAt": _STARTED}}),
        }
    }


def status_path(manifest: Json) -> str:
    return f"/api/v1/namespaces/default/pods/{manifest['metadata']['name']}/status"


def sized_node(api: ApiServer, name: str, folder: Path, size: Size) -> SimulatedNode:
    """Each zone has 112 CPUs and 4 GPUs; the other device ids are RDMA functions."""
    node = SimulatedNode(api, name, folder / name, HostSpec(node_ids=tuple(range(size.zones))))
    node.kubelet = _QuickKubelet(node.kubelet.socket, node.host)
    functions = range(size.device_ids // size.zones - node.host.gpus_per_node)
    node.kubelet.allocatable["devices"] += [_function(z, n) for z in node.host.node_ids for n in functions]
    return node


def _function(zone: int, number: int) -> Json:
    return device(f"{zone:04x}:3b:{number >> 3:02x}.{number & 7}", zone, resource=RDMA_RESOURCE)


def fill(node: SimulatedNode, count: int) -> None:
    """Half of the pods hold two devices, a quarter are pinned too, and a fifth have an init container."""

    def run(number: int) -> Json:
        place, zone = divmod(number, len(node.host.node_ids))
        name, pinned = f"{node.name}-{number}", place % 4 == 0
        held: Json = {"name": "app-0", "devices": []}
        if place % 2 == 0:
            held["devices"] = [_function(zone, place), _function(zone, place + 1)]
        if pinned:
            held |= {"cpu_ids": node.host.cores(zone)[-1 - place // 4], "memory": [memory_block(GIB, zone)]}
        app = Container(2, GIB, other={RDMA_RESOURCE: 2} if held["devices"] else {})
        manifest = full_pod(name, app, init=place % 5 == 0, guaranteed=pinned)
        node.bind_pod(manifest)
        node.api.client.patch(status_path(manifest), running(manifest))
        return listed_pod(name, held)

    with ThreadPoolExecutor(8) as pool:
        node.kubelet.pods = list(pool.map(run, range(count)))


def copy_node(api: ApiServer, nrt: Json, names: list[str]) -> None:
    """An EKS Node with H100s under each name, labelled as by NFD, and a copy of `nrt`."""
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(60)}
    labels["nvidia.com/gpu.product"] = "NVIDIA-H100-80GB-HBM3"
    images = [{"names": [f"registry.example.com/image-{n}@sha256:{n:064x}"]} for n in range(20)]
    info = {"kubeletVersion": "v1.34.1-eks-113cf36", "osImage": "Amazon Linux 2023.9.20251110"}

    def add(name: str) -> None:
        rest = {"spec": {"providerID": f"aws:///us-east-1a/{name}"}}
        status = {"status": {"nodeInfo": info, "images": images}}
        api.client.create(NODES, node_object(name, labels) | rest | status)
        api.client.create(NRTS, nrt | {"metadata": {"name": name, "labels": nrt["metadata"].get("labels")}})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, names))
