"""A container runtime that runs nothing: the kubelet allocates as ever, and 110 pods cost almost no CPU.

A container whose command ends in `sleep N; exit CODE` does that. Any other runs until it is stopped.
Every image is present, unless its name contains `missing`.
"""

import itertools
import re
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Protocol, TypeVar

import grpc

from testbed.lab import cri_pb2 as cri
from testbed.lab import rpc
from testbed.lab.namespaces import Namespaces

_SCRIPT = re.compile(r"sleep ([\d.]+); exit (\d+)")
_NANOSECONDS = 10**9
_Context = grpc.ServicerContext
_Found = TypeVar("_Found")


class Runtime(Protocol):
    """What a lab needs from a container runtime."""

    def start(self, namespaces: Namespaces) -> str:
        """Start, and return the endpoint as the kubelet sees it."""

    def stop(self) -> None: ...

    def exit_containers(self, pod_uid: str, code: int, after: float, name: str | None) -> int:
        """Make a pod's running containers, or the named one, exit in `after` seconds. Returns how many."""


@dataclass
class _Container:
    sandbox_id: str
    command: str
    _status: cri.ContainerStatus
    # When it will exit, and with what code.
    end: tuple[int, int] | None = None

    def status(self) -> cri.ContainerStatus:
        status = self._status
        if self.end and status.state != cri.CONTAINER_EXITED and self.end[0] <= time.time_ns():
            status.finished_at, status.exit_code = self.end
            status.reason = "Error" if status.exit_code else "Completed"
            status.state = cri.CONTAINER_EXITED
        return status

    def exit(self, code: int, after: float = 0) -> None:
        if self.status().state != cri.CONTAINER_EXITED:
            self.end = (time.time_ns() + int(after * _NANOSECONDS), code)


class InMemoryRuntime:
    """The methods after `exit_containers` are those of protos/cri.proto."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sandboxes: dict[str, cri.PodSandboxStatus] = {}
        self._containers: dict[str, _Container] = {}
        self._addresses = itertools.cycle(range(2, 2**16 - 1))
        self._server: grpc.Server | None = None

    def start(self, namespaces: Namespaces) -> str:
        socket = namespaces.workdir / "cri.sock"
        self._server = rpc.serve(socket, self, *cri.DESCRIPTOR.services_by_name.values())
        return f"unix://{socket}"

    def stop(self) -> None:
        if self._server:
            self._server.stop(grace=None).wait()

    def exit_containers(self, pod_uid: str, code: int, after: float, name: str | None) -> int:
        with self._lock:
            chosen = [
                container
                for container in self._containers.values()
                if (status := container.status()).state == cri.CONTAINER_RUNNING
                and status.labels["io.kubernetes.pod.uid"] == pod_uid
                and name in (None, status.metadata.name)
            ]
            for container in chosen:
                container.exit(code, after)
        return len(chosen)

    def version(self, request: cri.Empty, context: _Context) -> cri.VersionResponse:
        return cri.VersionResponse(
            version="0.1.0", runtime_name="lab", runtime_version="1.0.0", runtime_api_version="v1"
        )

    def status(self, request: cri.Empty, context: _Context) -> cri.StatusResponse:
        reply = cri.StatusResponse()
        for condition in ("RuntimeReady", "NetworkReady"):
            reply.status.conditions.add(type=condition, status=True)
        return reply

    def _nothing(self, request: cri.Empty, context: _Context) -> cri.Empty:
        return cri.Empty()

    update_runtime_config = update_container_resources = reopen_container_log = _nothing
    list_pod_sandbox_stats = list_container_stats = list_images = _nothing

    def run_pod_sandbox(self, request: cri.RunPodSandboxRequest, context: _Context) -> cri.Id:
        config = request.config
        sandbox = cri.PodSandboxStatus(
            id=uuid.uuid4().hex,
            metadata=config.metadata,
            created_at=time.time_ns(),
            labels=config.labels,
            annotations=config.annotations,
        )
        # The kubelet recreates a sandbox whose network mode is not the pod's.
        sandbox.linux.namespaces.options.CopyFrom(config.linux.security_context.namespace_options)
        with self._lock:
            sandbox.network.ip = "10.88.{}.{}".format(*divmod(next(self._addresses), 256))
            self._sandboxes[sandbox.id] = sandbox
        return cri.Id(id=sandbox.id)

    def stop_pod_sandbox(self, request: cri.Id, context: _Context) -> cri.Empty:
        with self._lock:
            if sandbox := self._sandboxes.get(request.id):
                sandbox.state = cri.SANDBOX_NOTREADY
            for container in self._containers.values():
                if container.sandbox_id == request.id:
                    container.exit(137)
        return cri.Empty()

    def remove_pod_sandbox(self, request: cri.Id, context: _Context) -> cri.Empty:
        with self._lock:
            self._sandboxes.pop(request.id, None)
            self._containers = {
                key: each for key, each in self._containers.items() if each.sandbox_id != request.id
            }
        return cri.Empty()

    def pod_sandbox_status(self, request: cri.Id, context: _Context) -> cri.PodSandboxStatusResponse:
        with self._lock:
            return cri.PodSandboxStatusResponse(status=_find(self._sandboxes, request.id, context))

    def list_pod_sandbox(
        self, request: cri.ListPodSandboxRequest, context: _Context
    ) -> cri.ListPodSandboxResponse:
        reply = cri.ListPodSandboxResponse()
        with self._lock:
            for each in _select(list(self._sandboxes.values()), request.filter):
                reply.items.add(**_summary(each))
        return reply

    def create_container(self, request: cri.CreateContainerRequest, context: _Context) -> cri.Id:
        config = request.config
        status = cri.ContainerStatus(
            id=uuid.uuid4().hex,
            metadata=config.metadata,
            created_at=time.time_ns(),
            image=config.image,
            image_ref=config.image.image,
            labels=config.labels,
            annotations=config.annotations,
            # Without one, the kubelet empties its working directory when it removes the container.
            log_path=str(PurePosixPath(request.sandbox_config.log_directory, config.log_path)),
        )
        with self._lock:
            _find(self._sandboxes, request.pod_sandbox_id, context)
            self._containers[status.id] = _Container(request.pod_sandbox_id, " ".join(config.command), status)
        return cri.Id(id=status.id)

    def start_container(self, request: cri.Id, context: _Context) -> cri.Empty:
        with self._lock:
            container = _find(self._containers, request.id, context)
            status = container.status()
            if status.state == cri.CONTAINER_CREATED:
                status.state, status.started_at = cri.CONTAINER_RUNNING, time.time_ns()
                if script := _SCRIPT.search(container.command):
                    container.exit(int(script[2]), after=float(script[1]))
        return cri.Empty()

    def stop_container(self, request: cri.Id, context: _Context) -> cri.Empty:
        with self._lock:
            if container := self._containers.get(request.id):
                container.exit(0)
        return cri.Empty()

    def remove_container(self, request: cri.Id, context: _Context) -> cri.Empty:
        with self._lock:
            self._containers.pop(request.id, None)
        return cri.Empty()

    def container_status(self, request: cri.Id, context: _Context) -> cri.ContainerStatusResponse:
        with self._lock:
            return cri.ContainerStatusResponse(status=_find(self._containers, request.id, context).status())

    def list_containers(
        self, request: cri.ListContainersRequest, context: _Context
    ) -> cri.ListContainersResponse:
        reply = cri.ListContainersResponse()
        sandbox_id = request.filter.pod_sandbox_id
        with self._lock:
            statuses = [
                each.status() for each in self._containers.values() if sandbox_id in ("", each.sandbox_id)
            ]
            for each in _select(statuses, request.filter):
                reply.containers.add(
                    pod_sandbox_id=self._containers[each.id].sandbox_id,
                    image=each.image,
                    image_ref=each.image_ref,
                    **_summary(each),
                )
        return reply

    def image_status(self, request: cri.ImageStatusRequest, context: _Context) -> cri.ImageStatusResponse:
        reply = cri.ImageStatusResponse()
        if "missing" not in request.image.image:
            reply.image.id, reply.image.size = request.image.image, 1
        return reply

    def image_fs_info(self, request: cri.Empty, context: _Context) -> cri.ImageFsInfoResponse:
        usage = cri.ImageFsInfoResponse.Usage(timestamp=time.time_ns())
        usage.fs_id.mountpoint = "/var/lib/kubelet"
        usage.used_bytes.value = usage.inodes_used.value = 1
        return cri.ImageFsInfoResponse(image_filesystems=[usage], container_filesystems=[usage])


_Status = TypeVar("_Status", cri.PodSandboxStatus, cri.ContainerStatus)


def _find(table: Mapping[str, _Found], key: str, context: _Context) -> _Found:
    if key not in table:
        context.abort(grpc.StatusCode.NOT_FOUND, f"{key} not found")
    return table[key]


def _select(
    statuses: list[_Status], wanted: cri.ListPodSandboxRequest.Filter | cri.ListContainersRequest.Filter
) -> list[_Status]:
    if wanted.id:
        statuses = [each for each in statuses if each.id == wanted.id]
    if wanted.HasField("state"):
        statuses = [each for each in statuses if each.state == wanted.state.state]
    for label, value in wanted.label_selector.items():
        statuses = [each for each in statuses if each.labels.get(label) == value]
    return statuses


def _summary(status: _Status) -> dict[str, object]:
    return {
        field: getattr(status, field)
        for field in ("id", "metadata", "state", "created_at", "labels", "annotations")
    }
