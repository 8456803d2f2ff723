"""The checks of one node. A cause never names the node, so that nodes with the same trouble fold."""

from collections import Counter
from collections.abc import Iterable, Iterator

from agent.core.affinity.audit import is_gpu_resource
from agent.core.affinity.devices import Devices, Gpu, Nic
from agent.core.affinity.driver import FAILED, PENDING
from agent.core.affinity.ids import DeviceIndex
from agent.core.affinity.paths import SYS
from agent.core.allocation import Allocation
from agent.core.diagnosis.finding import FAULT, WARNING, Finding
from agent.core.diagnosis.view import NodeView, gpus_in
from agent.core.quantity import CPU, MEMORY

_LEAST_USEFUL = {CPU: 1, MEMORY: 1 << 30}  # for a pod to do anything with a GPU
_RESTART = "drain the node, delete /var/lib/kubelet/{}_manager_state and restart the kubelet"
_NEW_PLUGIN = "restart the device plugin, and upgrade it if this stays"


def check_node(view: NodeView) -> Iterator[Finding]:
    if view.devices:
        yield from _links(view.devices)
        yield from _nearest_nics(view.devices)
    yield from _nvlink(view.fabric_state)
    if len(view.zones) > 1:
        yield from _kubelet_policy(view)
        yield from _plugin_without_numa(view)
        yield from _plugin_counts(view)
        yield from _stranded(view)


def _named(devices: Iterable[Gpu | Nic]) -> str:
    return ", ".join(f"NIC {each.name}" if isinstance(each, Nic) else f"GPU {each.pci}" for each in devices)


def _links(devices: Devices) -> Iterator[Finding]:
    """Width only: an idle GPU lowers its link's speed."""
    gpus = devices.gpus
    nics = [nic for nic in devices.nics if gpus and nic.rdma and not nic.is_dead]
    for peers in (gpus, nics):
        narrowed: dict[str, list[Gpu | Nic]] = {}
        for device in peers:
            link = device.link
            if link.narrow_bridge:
                how = f"{link.width} lanes, behind a bridge that has {link.bridge_width}"
            elif link.is_narrowed:
                how = f"{link.width} of {link.max_width} lanes"
            else:
                continue
            narrowed.setdefault(how, []).append(device)
        for how, members in narrowed.items():
            if len(members) == len(peers) > 1:
                severity, fix = WARNING, "all are alike, so compare with the server's specification"
            else:
                severity, fix = FAULT, "reseat the card and its riser, and check the slot's BIOS bifurcation"
            yield Finding(severity, "pcie-width", f"narrow PCIe link at {_named(members)}: {how}", fix)


def _nearest_nics(devices: Devices) -> Iterator[Finding]:
    """RDMA NICs only: an unplugged Ethernet port beside a GPU carries none of its traffic."""
    rdma = {nic.pci: nic for nic in devices.nics if nic.rdma}
    far, cut_off = [], []
    dead: dict[str, Nic] = {}
    for gpu in devices.gpus:
        nearest = [rdma[address] for address in gpu.nearest_nics if address in rdma]
        if nearest and all(nic.is_dead for nic in nearest):
            cut_off.append(gpu)
            dead |= {nic.pci: nic for nic in nearest}
        elif nearest and gpu.nic_path == SYS:
            far.append(gpu)
    if dead:
        waiting = all(nic.state == "init" for nic in dead.values())
        yield Finding(
            FAULT,
            "nic-down",
            f"{_named(dead.values())}, nearest to {_named(cut_off)}: "
            + ("waiting for a subnet manager" if waiting else "link down"),
            "start the InfiniBand subnet manager"
            if waiting
            else "check the cable and the switch port (ibstat)",
        )
    if far:
        yield Finding(
            WARNING,
            "nic-far",
            f"the nearest RDMA NIC of {_named(far)} is in another NUMA node, which slows GPUDirect",
            "fit a NIC beside those GPUs, or look for a missing one with lspci",
        )


def _nvlink(state: str) -> Iterator[Finding]:
    if state == FAILED:
        yield Finding(
            FAULT,
            "nvlink-fabric",
            "the GPUs failed to join the NVLink fabric, or are in different cliques",
            "see Fabric in `nvidia-smi -q` and the fabric manager's log, then reset the GPUs",
        )
    elif state == PENDING:
        cause = "the GPUs have not joined the NVLink fabric yet"
        yield Finding(WARNING, "nvlink-fabric", cause, "if it lasts, check that the fabric manager runs")


def _kubelet_policy(view: NodeView) -> Iterator[Finding]:
    if view.policy.topology is None:
        yield Finding(
            FAULT,
            "kubelet-config",
            "the Topology Manager policy is unknown, so the scheduler's NUMA filter is off",
            "let the agent read the kubelet's configuration; `doctor` in its pod says why it cannot",
        )
    if not view.has_gpus:
        return
    if view.policy.topology == "none":
        yield Finding(
            FAULT,
            "topology-policy",
            "topologyManagerPolicy is none on a GPU node with several NUMA nodes, so nothing is aligned",
            "set it to restricted, single-numa-node or best-effort in the kubelet's configuration",
        )
    if CPU in view.unmanaged:
        yield Finding(
            FAULT,
            "cpu-manager",
            "the CPU manager is off, so no pod's CPUs stay beside its GPUs",
            f"set cpuManagerPolicy: static and reserve CPUs, {_RESTART.format(CPU)}",
        )
    if MEMORY in view.unmanaged:
        yield Finding(
            WARNING,
            "memory-manager",
            "the memory manager is off, so a pod's memory may come from any NUMA node",
            f"set memoryManagerPolicy: Static and reservedMemory, {_RESTART.format(MEMORY)}",
        )


def _plugin_without_numa(view: NodeView) -> Iterator[Finding]:
    if not view.devices:
        return
    hidden = bool(view.devices.gpus) and all(gpu.numa_node is None for gpu in view.devices.gpus)
    for resource in view.offered_gpus:
        if not any(resource in zone.resources for zone in view.zones):
            cause = f"the device plugin gives no NUMA node for {resource}, so the kubelet cannot align it"
            if hidden:
                fix = "sysfs has none either: enable NUMA for PCIe in the BIOS, or expose it to the VM"
                yield Finding(WARNING, "plugin-numa", cause, fix)
            else:
                yield Finding(FAULT, "plugin-numa", cause, _NEW_PLUGIN)


def _plugin_counts(view: NodeView) -> Iterator[Finding]:
    """Without ids, only a surplus proves anything: a plugin may withhold GPUs, and multiply the rest."""
    gpus = view.devices.gpus if view.devices else ()
    if not gpus or any(gpu.numa_node is None for gpu in gpus):
        return
    present = [sum(gpu.numa_node == zone.numa_id for gpu in gpus) for zone in view.zones]
    for resource in sorted({name for zone in view.zones for name in zone.resources if is_gpu_resource(name)}):
        offered = [
            zone.resources[resource].capacity if resource in zone.resources else 0 for zone in view.zones
        ]
        one_to_one = sum(offered) == len(gpus) and resource.endswith("/gpu")
        if any(n > there and (one_to_one or not there) for n, there in zip(offered, present, strict=True)):
            cause = f"the device plugin spreads {resource} over the zones as {_sum(offered)}"
            yield Finding(FAULT, "plugin-mismatch", f"{cause}, but sysfs has {_sum(present)}", _NEW_PLUGIN)


def check_device_ids(allocatable: Allocation, devices: Devices) -> Iterator[Finding]:
    """On a node with several zones, where the kubelet's ids can be compared with sysfs one by one."""
    index = DeviceIndex(devices)
    told: dict[tuple[str, str], set[int | None]] = {}
    for resource, id_, node in allocatable.devices:
        told.setdefault((resource, id_), set()).add(node)
    wrong: dict[str, dict[str, Gpu | Nic]] = {}
    silent: Counter[str] = Counter()
    for (resource, id_), nodes in sorted(told.items()):
        if (device := index.resolve(id_)) and device.numa_node not in (None, *nodes):
            if nodes == {None}:
                silent[resource] += 1
            else:
                wrong.setdefault(resource, {})[device.pci] = device
    for resource, members in wrong.items():
        cause = (
            f"the device plugin of {resource} and sysfs differ on the NUMA node of {_named(members.values())}"
        )
        yield Finding(FAULT, "plugin-mismatch", cause, _NEW_PLUGIN)
    for resource, count in silent.items():
        cause = f"the device plugin gives no NUMA node for {count} of {resource}, though sysfs has one"
        yield Finding(FAULT, "plugin-numa", cause, _NEW_PLUGIN)


def _sum(counts: Iterable[int]) -> str:
    return "+".join(map(str, counts))


def _stranded(view: NodeView) -> Iterator[Finding]:
    """Only these policies refuse a pod that would have to be split."""
    if view.policy.topology not in ("single-numa-node", "restricted"):
        return
    gpus = [gpus_in(zone) for zone in view.zones]
    for resource, least in _LEAST_USEFUL.items():
        if resource not in view.unmanaged and any(
            counts.available and resource in zone.resources and zone.resources[resource].available < least
            for zone, counts in zip(view.zones, gpus, strict=True)
        ):
            yield Finding(
                WARNING,
                "stranded-gpus",
                f"a zone has free GPUs but no {resource} left, so no Guaranteed pod can use them",
                f"move a pod that holds much {resource} for its GPUs, or keep pods without GPUs off the node",
            )
    free, size = [counts.available for counts in gpus], max(counts.allocatable for counts in gpus)
    if max(free) < size <= sum(free):
        yield Finding(
            WARNING,
            "stranded-gpus",
            f"at least {size} GPUs are free, but no zone has {size}, so a pod that wants them is refused",
            "restart the emptiest zone's pods, so that they may pack into another",
        )
