"""The node configurations that a churn run goes through."""

from dataclasses import dataclass

from testbed.hardware import GIB, MIB, HostSpec
from testbed.lab.spec import POLICIES, SCOPES, KubeletSpec, LabSpec

SINGLE = "single-numa-node"


@dataclass(frozen=True)
class Setup:
    policy: str = SINGLE
    scope: str = "container"
    zones: int = 2
    init: bool = True  # whether pods have ordinary init containers
    cpu_manager: bool = True
    memory_manager: bool = True
    active_pods_only: bool = True  # the KubeletPodResourcesListUseActivePods gate
    weight: int = 1  # its share of the operations

    def __str__(self) -> str:
        notes = {
            "no init containers": not self.init,
            "CPU manager off": not self.cpu_manager,
            "memory manager off": not self.memory_manager,
            "finished pods listed": not self.active_pods_only,
        }
        parts = [self.policy, f"{self.scope} scope", f"{self.zones} zones"]
        return ", ".join(parts + [note for note, applies in notes.items() if applies])

    @property
    def lab(self) -> LabSpec:
        host = HostSpec(
            node_ids=tuple(range(self.zones)),
            cores_per_node=48 // self.zones,
            memory_per_node=256 // self.zones * GIB,
            hugepages={2 * MIB: 512, GIB: 4},
        )
        kubelet = KubeletSpec(
            self.policy,
            self.scope,
            self.cpu_manager,
            self.memory_manager,
            feature_gates={"KubeletPodResourcesListUseActivePods": self.active_pods_only},
        )
        return LabSpec(host, kubelet)


def full_plan() -> list[Setup]:
    plan = [Setup(SINGLE, scope, zones, weight=2) for scope in SCOPES for zones in (2, 4)]
    plan += [
        Setup(active_pods_only=False),
        Setup(scope="pod", memory_manager=False),
        Setup(cpu_manager=False, memory_manager=False),
        Setup(init=False),
        Setup(scope="pod", zones=4, init=False, active_pods_only=False),
    ]
    for policy in POLICIES[1:]:
        plan += [
            Setup(policy, "container", 2),
            Setup(policy, "pod", 4, active_pods_only=False),
            Setup(policy, "container", 4, init=False),
        ]
    return plan
