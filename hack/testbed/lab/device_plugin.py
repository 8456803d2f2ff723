"""A device plugin for made-up devices, which registers again with each new kubelet as real ones do."""

import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import grpc

from testbed.lab import deviceplugin_pb2 as api
from testbed.lab import rpc

# Device id → its NUMA node, or None for a device without topology.
Devices = Mapping[str, int | None]

_POLL_SECONDS = 0.05


class DevicePlugin:
    """Offers the devices of one resource to the kubelet whose device-plugins folder is `folder`."""

    def __init__(self, folder: Path, resource: str, devices: Devices) -> None:
        self.resource = resource
        self.devices = dict(devices)
        self._kubelet_socket = folder / "kubelet.sock"
        self._socket = folder / f"{resource.replace('/', '_')}.sock"
        self._unhealthy: frozenset[str] = frozenset()
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def offered(self) -> set[str]:
        """The ids that the kubelet should count as allocatable."""
        return set(self.devices) - self._unhealthy if self._thread else set()

    def start(self) -> None:
        if not self._thread:
            self._stopping.clear()
            self._thread = threading.Thread(target=self._stay_registered, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self._stopping.set()
            self._thread.join()
            self._thread = None

    def set_unhealthy(self, *ids: str) -> None:
        """Make exactly these devices unhealthy; with none, all are healthy again."""
        if unknown := set(ids) - set(self.devices):
            raise ValueError(
                f"{self.resource} has no device {sorted(unknown)}; it has {sorted(self.devices)}"
            )
        with self._changed:
            self._unhealthy = frozenset(ids)
            self._changed.notify_all()

    def _stay_registered(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            if not self._kubelet_socket.exists():
                continue
            server = rpc.serve(self._socket, self, api.DESCRIPTOR.services_by_name["DevicePlugin"])
            try:
                if self._register():
                    # A starting kubelet deletes every socket in the folder.
                    while self._socket.exists() and not self._stopping.wait(_POLL_SECONDS):
                        pass
            finally:
                server.stop(grace=None).wait()

    def _register(self) -> bool:
        request = api.RegisterRequest(
            version="v1beta1", endpoint=self._socket.name, resource_name=self.resource
        )
        try:
            rpc.call(
                self._kubelet_socket, api.DESCRIPTOR.services_by_name["Registration"], "Register", request
            )
        except grpc.RpcError:
            return False
        return True

    def get_device_plugin_options(self, request: api.Empty, context: grpc.ServicerContext) -> api.Empty:
        return api.Empty()

    def allocate(self, request: api.AllocateRequest, context: grpc.ServicerContext) -> api.AllocateResponse:
        return api.AllocateResponse(container_responses=[api.Empty() for _ in request.container_requests])

    def list_and_watch(
        self, request: api.Empty, context: grpc.ServicerContext
    ) -> Iterator[api.ListAndWatchResponse]:
        sent = None
        while context.is_active():
            with self._changed:
                if self._unhealthy == sent:
                    self._changed.wait(timeout=0.5)
                    continue
                sent = self._unhealthy
            yield api.ListAndWatchResponse(
                devices=[
                    api.Device(
                        ID=name,
                        health="Unhealthy" if name in sent else "Healthy",
                        topology=None if node is None else api.TopologyInfo(nodes=[api.NUMANode(ID=node)]),
                    )
                    for name, node in self.devices.items()
                ]
            )
