"""The kubelet's pod-resources socket."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import grpc
from google.protobuf.message import DecodeError

from agent.core.allocation import (
    NOTHING,
    Allocation,
    ClaimedDevice,
    Device,
    ListedPod,
    MemoryBlock,
    PodKey,
    Reading,
    combine,
)
from agent.core.errors import Problem
from agent.kubelet import podresources_pb2 as wire

_SERVICE = "/v1.PodResourcesLister/"
_TIMEOUT = 3.0  # a healthy kubelet answers in milliseconds
_MAX_REPLY = 16 * 2**20
_OPTIONS = (
    ("grpc.default_authority", "localhost"),  # the kubelet refuses the default, which is the escaped path
    ("grpc.max_receive_message_length", _MAX_REPLY),
    ("grpc.use_local_subchannel_pool", 1),  # a new channel must not inherit an old one's backoff
    ("grpc.enable_retries", 0),
)


class SocketId(NamedTuple):
    """Changes whenever the kubelet starts."""

    inode: int
    created: float


@dataclass
class Parsed:
    """The last replies' entries by their bytes, since few change and parsing them is most of a scan.

    Whole replies cannot be compared: the kubelet sends their entries in a new order each time.
    """

    pods: dict[bytes, tuple[PodKey, ListedPod]] = field(default_factory=dict)
    device_entries: frozenset[bytes] = frozenset()
    devices: frozenset[Device] = frozenset()


class PodResources:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._channel: grpc.aio.Channel | None = None
        self._connected_to: SocketId | None = None
        self._parsed = Parsed()

    def socket_id(self) -> SocketId | None:
        with suppress(OSError):
            stat = self.path.stat()
            return SocketId(stat.st_ino, stat.st_mtime)
        return None

    async def read(self) -> Reading:
        socket_id = self.socket_id()
        if socket_id != self._connected_to:
            await self.close()
        if not self._channel:
            self._channel = grpc.aio.insecure_channel(f"unix:{self.path}", _OPTIONS)
            self._connected_to = socket_id
        try:
            # Allocatable first: if it shows that the managers are up, they were up for List too.
            allocatable = await _call(self._channel, "GetAllocatableResources")
            listing = await _call(self._channel, "List")
        except grpc.aio.AioRpcError as error:
            await self.close()
            raise self._explain(error) from None
        try:
            return parse_reading(
                wire.AllocatableResourcesResponse.FromString(allocatable),
                wire.ListPodResourcesResponse.FromString(listing),
                self._parsed,
            )
        except DecodeError:
            raise Problem(
                f"the pod-resources socket {self.path} sent a reply that cannot be decoded",
                "check that -podresources-socket names the kubelet's own socket",
            ) from None

    async def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            await channel.close()

    def _explain(self, error: grpc.aio.AioRpcError) -> Problem:
        details = (error.details() or "").lower()
        where = f"the pod-resources socket {self.path}"
        if "permission denied" in details:
            return Problem(
                f"permission denied on {where}", "run as UID 0, and under SELinux with a type that may use it"
            )
        if "no such file" in details:
            return Problem(
                f"{where} does not exist",
                "start the kubelet, or mount that directory and point -podresources-socket there",
            )
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return Problem(f"{where} gave no answer in {_TIMEOUT:.0f} s", "check the kubelet's log and load")
        if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            if "rate limit" in details:
                return Problem(f"{where} is rate-limited", "slow down the other clients that poll it")
            return Problem(
                f"{where} sent a reply over {_MAX_REPLY >> 20} MiB", "offer fewer device ids on this node"
            )
        return Problem(f"{where} failed: {error.code().name}", "check that the kubelet is running")


async def _call(channel: grpc.aio.Channel, method: str) -> bytes:
    call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_SERVICE + method)
    return await call(b"", timeout=_TIMEOUT)


def parse_reading(
    allocatable: wire.AllocatableResourcesResponse,
    listing: wire.ListPodResourcesResponse,
    parsed: Parsed | None = None,
) -> Reading:
    """Reuses what it can of `parsed`, and leaves these replies in it."""
    parsed = parsed or Parsed()
    known, parsed.pods = parsed.pods, {}
    pods: dict[PodKey, ListedPod] = {}
    for entry in listing.pod_resources:
        raw = entry.SerializeToString()
        key, pod = parsed.pods[raw] = known.get(raw) or (PodKey(entry.namespace, entry.name), _pod(entry))
        if twin := pods.get(key):
            # A pod and its successor of the same name: replies carry no UID, so both are counted as one.
            names = twin.containers.keys() | pod.containers.keys()
            both = {name: combine(p.containers.get(name, NOTHING) for p in (twin, pod)) for name in names}
            pod = ListedPod(both, combine((twin.total, pod.total)))
        pods[key] = pod
    offered = frozenset(entry.SerializeToString() for entry in allocatable.devices)
    if offered != parsed.device_entries:
        parsed.device_entries, parsed.devices = offered, _devices(allocatable.devices)
    supply = Allocation(frozenset(allocatable.cpu_ids), parsed.devices, _memory(allocatable.memory))
    return Reading(supply, pods)


def _pod(pod: wire.PodResources) -> ListedPod:
    containers = {container.name: _container(container) for container in pod.containers}
    total = combine(containers.values())
    if pod.cpu_ids or pod.memory:  # pod-level pinning includes the containers' shares
        memory = _memory(pod.memory) or total.memory
        total = Allocation(total.cpus.union(pod.cpu_ids), total.devices, memory, total.claims)
    return ListedPod(containers, total)


def _container(container: wire.ContainerResources) -> Allocation:
    if not (container.cpu_ids or container.devices or container.memory or container.dynamic_resources):
        return NOTHING
    claims = frozenset(
        ClaimedDevice(device.driver_name, device.pool_name, device.device_name)
        for claim in container.dynamic_resources
        for device in claim.claim_resources
    )
    return Allocation(
        frozenset(container.cpu_ids), _devices(container.devices), _memory(container.memory), claims
    )


def _nodes(topology: wire.TopologyInfo) -> tuple[int, ...]:
    return tuple(sorted({node.ID for node in topology.nodes if node.ID >= 0}))


def _devices(entries: Iterable[wire.ContainerDevices]) -> frozenset[Device]:
    return frozenset(
        Device(entry.resource_name, device_id, node)
        for entry in entries
        for node in _nodes(entry.topology) or (None,)
        for device_id in entry.device_ids
    )


def _memory(entries: Iterable[wire.ContainerMemory]) -> tuple[MemoryBlock, ...]:
    return tuple(
        sorted(MemoryBlock(entry.memory_type, _nodes(entry.topology), entry.size) for entry in entries)
    )
