"""What a lab is made of, and the kubelet configuration that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from testbed.hardware import GPU_RESOURCE, HostSpec
from testbed.lab.device_plugin import Devices
from testbed.lab.pods import RDMA_RESOURCE

POLICIES = ("single-numa-node", "restricted", "best-effort", "none")
SCOPES = ("container", "pod")


@dataclass(frozen=True)
class KubeletSpec:
    """Everything that a restart of the kubelet can change."""

    policy: str = "single-numa-node"
    scope: str = "container"
    cpu_manager: bool = True
    memory_manager: bool = True
    max_pods: int = 110
    feature_gates: Mapping[str, bool] = field(default_factory=dict)
    # KubeletConfiguration fields, which replace the lab's own.
    extra_config: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LabSpec:
    host: HostSpec = field(default_factory=HostSpec)
    kubelet: KubeletSpec = field(default_factory=KubeletSpec)
    # Resource name → its devices, beside or in place of the host's GPUs and NICs.
    devices: Mapping[str, Devices] = field(default_factory=dict)
    install_crd: bool = True

    def all_devices(self) -> dict[str, Devices]:
        of_host: dict[str, Devices] = {
            GPU_RESOURCE: {gpu.id: gpu.node for gpu in self.host.gpus},
            RDMA_RESOURCE: {nic.id: nic.node for nic in self.host.nics},
        }
        return {resource: devices for resource, devices in (of_host | dict(self.devices)).items() if devices}


def kubelet_config(
    spec: KubeletSpec, host: HostSpec, *, runtime_endpoint: str, client_ca: Path, static_pods: Path
) -> dict[str, Any]:
    first_node = host.node_ids[0]
    config: dict[str, Any] = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": runtime_endpoint,
        "authentication": {"x509": {"clientCAFile": str(client_ca)}},
        "staticPodPath": str(static_pods),
        "fileCheckFrequency": "1s",
        "containerLogMonitorInterval": "24h",  # in-memory containers have no log to rotate
        # Leave the real machine alone.
        "cgroupDriver": "cgroupfs",
        "enforceNodeAllocatable": [],
        "protectKernelDefaults": True,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": False,
        "failSwapOn": False,
        "resolvConf": "",
        "imageGCHighThresholdPercent": 100,
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        # A full disk on the real machine evicts nothing.
        "evictionHard": {"memory.available": "100Mi"},
        # Node status follows a change sooner than by default, and is as quiet otherwise.
        "nodeStatusUpdateFrequency": "1s",
        "nodeStatusReportFrequency": "5m",
        # What is under test.
        "topologyManagerPolicy": spec.policy,
        "topologyManagerScope": spec.scope,
        "maxPods": spec.max_pods,
        "featureGates": dict(spec.feature_gates),
        "reservedSystemCPUs": ",".join(map(str, host.cores(first_node)[0])),
        "systemReserved": {"memory": "1Gi"},
        "cpuManagerPolicy": "static" if spec.cpu_manager else "none",
        "memoryManagerPolicy": "Static" if spec.memory_manager else "None",
    }
    if spec.memory_manager:
        # It must equal the reserved memory plus the eviction threshold.
        config["reservedMemory"] = [{"numaNode": first_node, "limits": {"memory": "1124Mi"}}]
    return config | dict(spec.extra_config)
