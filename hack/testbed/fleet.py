"""Many made-up nodes for a real API server, as the agent would publish them."""

import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from uuid import NAMESPACE_DNS, uuid5

from agent.core.affinity.devices import Devices, GpuDetails
from agent.core.affinity.locate import locate
from agent.core.affinity.published import build_facts
from agent.core.nrt import build_nrt
from agent.core.policy import Policy
from agent.core.zones import Counts, build_zones
from agent.hardware.machine import SysfsScanner
from agent.hardware.sysfs import Sysfs
from testbed.apiserver import ApiServer
from testbed.client import Json
from testbed.crds import NRTS
from testbed.fabrics import NODES, node_object
from testbed.hardware import GPU_RESOURCE, HostSpec, make_sysfs

ALIGNING = Policy("single-numa-node", cpu_manager="static", memory_manager="Static")


class Model:
    """One type of server. `found` is what sysfs shows of it."""

    def __init__(self, host: HostSpec, gpu: str = "NVIDIA H100 80GB HBM3") -> None:
        self.host, self._gpu = host, gpu
        with tempfile.TemporaryDirectory() as folder:
            self._machine, self.found = SysfsScanner(Sysfs(make_sysfs(Path(folder), host))).scan()

    def nrt(
        self,
        name: str,
        used: tuple[int, ...] = (),
        *,
        found: Devices | None = None,
        policy: Policy = ALIGNING,
        fabric: str = "unsupported",
    ) -> Json:
        """`used` is the GPUs in use in each zone."""
        found = found or self.found
        told = GpuDetails(model=self._gpu, memory_mib=81559, switch_links=18, fabric_state=fabric)
        details = {
            gpu.pci: replace(told, uuid=f"GPU-{uuid5(NAMESPACE_DNS, name + gpu.pci)}", minor=minor)
            for minor, gpu in enumerate(found.gpus)
        }
        counts = {}
        for position, node in enumerate(self._machine.zone_nodes):
            gpus, taken = sum(gpu.numa_node == node.id for gpu in found.gpus), sum(used[position:][:1])
            for resource, total in (("cpu", len(node.cpus)), ("memory", node.memory_bytes)):
                counts[resource, node.id] = Counts(total, total, total - total * taken // (gpus + 1))
            if found.gpus:
                counts[GPU_RESOURCE, node.id] = Counts(gpus, gpus, gpus - taken)
        facts = build_facts(self._machine, locate(self._machine, found, details, {}), None)
        return build_nrt(name, build_zones(self._machine, counts), policy, {}, facts)

    def node(self, name: str, labels: dict[str, str] | None = None) -> Json:
        gpus = {GPU_RESOURCE: str(len(self.host.gpus))}
        return node_object(name, labels or {}) | {"status": {"capacity": gpus, "allocatable": gpus}}


def agent_pod(api: ApiServer, node: str, *, ready: bool = True) -> None:
    pods = "/api/v1/namespaces/default/pods"
    metadata = {"name": f"agent-{node}", "labels": {"role": "topology-updater"}}
    spec = {"nodeName": node, "containers": [{"name": "agent", "image": "agent"}]}
    api.client.create(pods, {"metadata": metadata, "spec": spec})
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
    api.client.patch(f"{pods}/agent-{node}/status", {"status": status})


def publish(api: ApiServer, objects: Iterable[Json]) -> None:
    """Nodes and NRTs."""

    def create(each: Json) -> None:
        api.client.create(NRTS if "zones" in each else NODES, each, fieldManager="topology-agent")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, objects))
