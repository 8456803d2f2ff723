"""What is really free on each NUMA node, by the kubelet's own checkpoint files.

This is the yardstick for the agent, so it shares no code with it. The files keep a finished pod's
entries until the next admission, which begins by dropping them; they are dropped here in the same way.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

CPU_CHECKPOINT = "cpu_manager_state"
MEMORY_CHECKPOINT = "memory_manager_state"
DEVICE_CHECKPOINT = "device-plugins/kubelet_internal_checkpoint"
CHECKPOINTS = (CPU_CHECKPOINT, MEMORY_CHECKPOINT, DEVICE_CHECKPOINT)

Json = Mapping[str, Any]
# NUMA node → resource name → CPUs, bytes or devices.
Free = dict[int, dict[str, int]]


def free_by_node(
    checkpoints: Json,
    live_uids: Collection[str],
    allocatable: Json,
    cpus_by_node: Mapping[int, Iterable[int]],
) -> Free:
    """`checkpoints` is by file name; `allocatable` is GetAllocatableResources as JSON with proto field names.

    CPU or memory whose manager is off is left out, and so are devices without topology. Every other
    resource is on every node.
    """
    free: Free = {node: {} for node in cpus_by_node}

    if cpus := {int(cpu) for cpu in allocatable.get("cpu_ids", ())}:
        cpus -= _held_cpus(checkpoints[CPU_CHECKPOINT], live_uids)
        for node, own in cpus_by_node.items():
            free[node]["cpu"] = len(cpus.intersection(own))

    for (node, resource), size in _free_memory(checkpoints.get(MEMORY_CHECKPOINT, {}), live_uids).items():
        free[node][resource] = size

    held = _held_devices(checkpoints.get(DEVICE_CHECKPOINT, {}), live_uids)
    for (node, resource), ids in _allocatable_devices(allocatable).items():
        free[node][resource] = len(ids - held[resource])

    resources = sorted({resource for amounts in free.values() for resource in amounts})
    return {node: {name: amounts.get(name, 0) for name in resources} for node, amounts in free.items()}


def _held_cpus(checkpoint: Json, live_uids: Collection[str]) -> set[int]:
    return {
        cpu
        for uid, containers in checkpoint.get("entries", {}).items()
        if uid in live_uids
        for cpu_list in containers.values()
        for cpu in _expand(cpu_list)
    }


def _expand(cpu_list: str) -> Iterator[int]:
    for span in filter(None, cpu_list.split(",")):
        first, _, last = span.partition("-")
        yield from range(int(first), int(last or first) + 1)


def _free_memory(checkpoint: Json, live_uids: Collection[str]) -> dict[tuple[int, str], int]:
    tables = {
        (int(node), resource): table
        for node, state in (checkpoint.get("machineState") or {}).items()
        for resource, table in state["memoryMap"].items()
    }
    reserved = {key: table["reserved"] for key, table in tables.items()}
    stale_blocks = [
        block
        for uid, containers in checkpoint.get("entries", {}).items()
        if uid not in live_uids
        for blocks in containers.values()
        for block in blocks
    ]
    # A block that spans nodes does not record its split. The kubelet gives it back first node first.
    for block in stale_blocks:
        left = block["size"]
        for node in block["numaAffinity"]:
            released = min(left, reserved[node, block["type"]])
            reserved[node, block["type"]] -= released
            left -= released
    return {key: table["allocatable"] - reserved[key] for key, table in tables.items()}


def _held_devices(checkpoint: Json, live_uids: Collection[str]) -> defaultdict[str, set[str]]:
    held = defaultdict[str, set[str]](set)
    for entry in checkpoint.get("Data", {}).get("PodDeviceEntries") or ():
        if entry["PodUID"] in live_uids:
            held[entry["ResourceName"]].update(*entry["DeviceIDs"].values())
    return held


def _allocatable_devices(allocatable: Json) -> dict[tuple[int, str], set[str]]:
    ids = defaultdict[tuple[int, str], set[str]](set)
    for devices in allocatable.get("devices", ()):
        for node in devices.get("topology", {}).get("nodes", ()):
            ids[int(node.get("ID", 0)), devices["resource_name"]].update(devices["device_ids"])
    return ids
