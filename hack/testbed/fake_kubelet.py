"""A real gRPC server that stands in for the kubelet's pod-resources socket.

Replies are plain dicts in protobuf's JSON form, as in recordings of a real kubelet.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from pathlib import Path
from typing import Any, Self

import grpc
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message

from agent.kubelet import podresources_pb2 as wire
from testbed.hardware import GIB, GPU_RESOURCE, MIB, HostSpec

Json = dict[str, Any]

RESERVED_MEMORY = 1124 * MIB  # on the first node: 1Gi for the system and 100Mi for eviction


class Fault(Enum):
    HANG = auto()  # no answer until the fault is cleared
    RATE_LIMIT = auto()
    OVERSIZED = auto()  # padded to 65 MiB, past any client's limit
    GARBLED = auto()  # not a protobuf message


def device(id_: str, *nodes: int, resource: str = GPU_RESOURCE) -> Json:
    """One entry of `devices`. Without nodes it has no topology."""
    entry: Json = {"resource_name": resource, "device_ids": [id_]}
    return entry | _topology(nodes) if nodes else entry


def memory_block(size: int, *nodes: int, kind: str = "memory") -> Json:
    return {"memory_type": kind, "size": size} | _topology(nodes)


def listed_pod(name: str, *containers: Json, namespace: str = "default") -> Json:
    """One entry of List. A container is a dict of `devices`, `cpu_ids` and `memory`."""
    named = [{"name": f"c{index}"} | container for index, container in enumerate(containers)]
    return {"name": name, "namespace": namespace, "containers": named}


def hugepages_resource(size: int) -> str:
    unit, suffix = next(pair for pair in ((GIB, "Gi"), (MIB, "Mi"), (1024, "Ki")) if size % pair[0] == 0)
    return f"hugepages-{size // unit}{suffix}"


def allocatable_of(host: HostSpec) -> Json:
    """What a kubelet with static CPU and memory managers offers, with the first core reserved."""
    first = host.node_ids[0]
    blocks = []
    for node in host.all_node_ids:
        sizes = {hugepages_resource(size): size * count for size, count in host.node_hugepages(node).items()}
        reserved = RESERVED_MEMORY if node == first else 0
        sizes["memory"] = host.node_memory(node) - sum(sizes.values()) - reserved
        blocks += [memory_block(size, node, kind=kind) for kind, size in sizes.items() if size]
    return {
        "devices": [device(gpu.id, gpu.node) for gpu in host.gpus],
        "cpu_ids": sorted(set(host.cpus) - set(host.cores(first)[0])),
        "memory": blocks,
    }


def _topology(nodes: Iterable[int]) -> Json:
    return {"topology": {"nodes": [{"ID": node} for node in nodes]}}


class FakeKubelet:
    """Assign to `pods`, `allocatable` and `fault` at any time; the next call sees it.

    A socket's path may have about 100 characters at most.
    """

    def __init__(self, socket: Path, host: HostSpec | None = None) -> None:
        self.socket = socket
        self.pods: list[Json] = []
        self.allocatable: Json = allocatable_of(host or HostSpec())
        self.fault: Fault | None = None
        self.calls: Counter[str] = Counter()  # by method name, failed ones included
        self._counting = threading.Lock()
        self._server: grpc.Server | None = None

    def replay(self, recording: Mapping[str, Any]) -> None:
        """Answers as a real kubelet once did."""
        self.pods = recording["List"].get("pod_resources", [])
        self.allocatable = recording["GetAllocatableResources"]

    def start(self) -> None:
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            "List": grpc.unary_unary_rpc_method_handler(self._list),
            "GetAllocatableResources": grpc.unary_unary_rpc_method_handler(self._get_allocatable),
        }
        service = grpc.method_handlers_generic_handler("v1.PodResourcesLister", handlers)
        self.socket.parent.mkdir(parents=True, exist_ok=True)
        self._server = grpc.server(ThreadPoolExecutor(max_workers=8), handlers=[service])
        self._server.add_insecure_port(f"unix:{self.socket}")
        self._server.start()

    def stop(self) -> None:
        if self._server:
            self._server.stop(grace=None).wait()
            self._server = None
            self.socket.unlink(missing_ok=True)

    def restart(self) -> None:
        """Replaces the socket with one that has another inode number."""
        old_inode = os.open(self.socket, os.O_PATH)  # while it is held, its number cannot be reused
        try:
            self.stop()
            self.start()
        finally:
            os.close(old_inode)

    def __enter__(self) -> Self:
        self.start()
        an_hour_ago = time.time() - 3600  # a kubelet that has long been up, unlike one after `start`
        os.utime(self.socket, (an_hour_ago, an_hour_ago))
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _list(self, _: bytes, context: grpc.ServicerContext) -> bytes:
        self._begin("List", context)
        return self._encode({"pod_resources": self.pods}, wire.ListPodResourcesResponse())

    def _get_allocatable(self, _: bytes, context: grpc.ServicerContext) -> bytes:
        self._begin("GetAllocatableResources", context)
        return self._encode(self.allocatable, wire.AllocatableResourcesResponse())

    def _begin(self, method: str, context: grpc.ServicerContext) -> None:
        with self._counting:
            self.calls[method] += 1
        while self.fault is Fault.HANG and context.is_active():
            time.sleep(0.02)
        if self.fault is Fault.RATE_LIMIT:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")

    def _encode(self, reply: Json, message: Message) -> bytes:
        # Recordings carry fields that the agent's schema leaves out.
        encoded = ParseDict(reply, message, ignore_unknown_fields=True).SerializeToString()
        if self.fault is Fault.OVERSIZED:
            # Messages concatenate. Field 1 is a message in both replies, and starts with a string.
            padding = wire.ListPodResourcesResponse(pod_resources=[wire.PodResources(name="x" * 65 * MIB)])
            encoded += padding.SerializeToString()
        return b"\xff" if self.fault is Fault.GARBLED else encoded
