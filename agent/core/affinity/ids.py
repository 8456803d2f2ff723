"""From the ids that device plugins give the kubelet to the hardware behind them."""

from agent.core.affinity.devices import Devices, Gpu, Nic, pci_address


class DeviceIndex:
    """Built on a published NRT, it lacks what is not published: MIG UUIDs, VFs and sub-functions."""

    def __init__(self, devices: Devices) -> None:
        self._by_name: dict[str, Gpu | Nic] = {}
        for device in devices.all:
            names: list[str | None] = [device.pci, *device.children]
            if isinstance(device, Nic):
                names += [device.rdma, *device.netdevs]
            elif details := device.details:
                names += [details.uuid, *(mig.uuid for mig in details.mig)]
                names += [] if details.minor is None else [f"nvidia{details.minor}"]
            self._by_name |= {name.lower(): device for name in names if name}

    def resolve(self, device_id: str) -> Gpu | Nic | None:
        """The whole GPU or physical NIC. None for an unknown form, which the zones count all the same."""
        # `::2` marks a shared replica. `/gi1` and `/vgpu2` are GKE's parts of a GPU.
        name = device_id.partition("::")[0].partition("/")[0].lower()
        if name.startswith("mig-gpu-"):  # old drivers: MIG-<the parent's UUID>/<instance>/<instance>
            name = name.removeprefix("mig-")
        return self._by_name.get(pci_address(name) or name)
