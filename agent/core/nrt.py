"""The NodeResourceTopology object: building it in one canonical form, and reading it back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from agent.core.machine import Machine
from agent.core.policy import SCOPES, TOPOLOGY_POLICIES, Policy
from agent.core.quantity import format_amount, parse_count
from agent.core.types import Json
from agent.core.zones import Counts, Zone

GROUP = "topology.node.k8s.io"
API_VERSION = f"{GROUP}/v1alpha2"
KIND = "NodeResourceTopology"
PLURAL = "noderesourcetopologies"

PREFIX = "topology-agent/"
NUMA_ID = PREFIX + "numa-id"
UNMANAGED = PREFIX + "unmanaged"
OTHER_NODES = PREFIX + "other-numa-nodes"
THREADS_PER_CORE = PREFIX + "threads-per-core"
FINGERPRINT = "nodeTopologyPodsFingerprint"

_LEGACY_POLICIES = {
    "single-numa-node": "SingleNUMANode",
    "restricted": "Restricted",
    "best-effort": "BestEffort",
}


@dataclass(frozen=True, slots=True)
class Facts:
    """What is published about a host beside its counts. None of it changes when pods do."""

    attributes: Mapping[str, str] = field(default_factory=dict)
    zone_attributes: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # by NUMA id
    labels: Mapping[str, str] = field(default_factory=dict)  # keys start with PREFIX


def build_nrt(
    name: str, zones: Iterable[Zone], policy: Policy, attributes: Mapping[str, str], facts: Facts
) -> Json:
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": name, "labels": dict(facts.labels)},
        "attributes": _pairs({**facts.attributes, **_policy_attributes(policy), **attributes}),
        "topologyPolicies": _legacy_policies(policy),
        "zones": [_zone(zone, facts.zone_attributes.get(zone.numa_id, {})) for zone in zones],
    }


def _legacy_policies(policy: Policy) -> list[str]:
    """Deprecated, but Koordinator reads nothing else."""
    if policy.topology in _LEGACY_POLICIES:
        return [f"{_LEGACY_POLICIES[policy.topology]}{policy.scope.title()}Level"]
    return ["None"] if policy.topology else []


def machine_attributes(machine: Machine) -> dict[str, str]:
    zone_ids = {node.id for node in machine.zone_nodes}
    others = ",".join(str(node.id) for node in machine.nodes if node.id not in zone_ids)
    attributes = {**dict(machine.core_types), THREADS_PER_CORE: str(machine.threads_per_core)}
    return attributes | ({OTHER_NODES: others} if others else {})


def fingerprint_attributes(value: str) -> dict[str, str]:
    return {FINGERPRINT: value, FINGERPRINT + "Method": "all"}


def _policy_attributes(policy: Policy) -> dict[str, str]:
    attributes = {
        "cpuManagerPolicy": policy.cpu_manager,
        "cpuManagerPolicyOptions": ",".join(sorted(policy.cpu_options)),
        "memoryManagerPolicy": policy.memory_manager,
    }
    if policy.topology:
        attributes |= {
            "topologyManagerPolicy": policy.topology,
            "topologyManagerScope": policy.scope,
            "topologyManagerMaxNUMANodes": str(policy.max_numa_nodes),
            "topologyManagerPolicyOptions": "prefer-closest-numa-nodes" if policy.prefer_closest else "",
        }
    return {name: value for name, value in attributes.items() if value}


def _zone(zone: Zone, attributes: Mapping[str, str]) -> Json:
    return {
        "name": zone.name,
        "type": "Node",
        "attributes": _pairs({NUMA_ID: str(zone.numa_id), **attributes}),
        "costs": [{"name": name, "value": cost} for name, cost in zone.costs.items()],
        "resources": [
            {"name": name, "capacity": str(capacity), "allocatable": str(allocatable), "available": str(free)}
            for name, (capacity, allocatable, free) in zone.resources.items()
        ],
    }


def _pairs(values: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in sorted(values.items())]


def read_attributes(holder: Json) -> dict[str, str]:
    """The attributes of an NRT, or of one of its zones."""
    return {entry["name"]: entry["value"] for entry in holder.get("attributes") or ()}


def read_unmanaged(nrt: Json) -> frozenset[str]:
    return _names(read_attributes(nrt).get(UNMANAGED, ""))


def read_policy(nrt: Json) -> Policy:
    """The policy in an NRT, whoever wrote it. Attributes win over the deprecated list."""
    attributes = read_attributes(nrt)
    legacy = next(iter(nrt.get("topologyPolicies") or ()), "")
    spelled = {"none": "None", **_LEGACY_POLICIES}
    topology = attributes.get("topologyManagerPolicy") or next(
        (name for name, prefix in spelled.items() if legacy.startswith(prefix)), None
    )
    scope = attributes.get("topologyManagerScope") or ("pod" if legacy.endswith("PodLevel") else "")
    limit = attributes.get("topologyManagerMaxNUMANodes", "")
    return Policy(
        topology=topology if topology in TOPOLOGY_POLICIES else None,
        scope=scope if scope in SCOPES else "container",
        max_numa_nodes=int(limit) if limit.isdecimal() else Policy().max_numa_nodes,
        prefer_closest="prefer-closest-numa-nodes" in attributes.get("topologyManagerPolicyOptions", ""),
        cpu_manager=attributes.get("cpuManagerPolicy"),
        memory_manager=attributes.get("memoryManagerPolicy"),
        cpu_options=_names(attributes.get("cpuManagerPolicyOptions", "")),
    )


def read_zones(nrt: Json) -> tuple[Zone, ...]:
    """The zones that schedulers use, whoever wrote them. Raises ValueError on a bad quantity."""
    zones = []
    for zone in nrt.get("zones") or ():
        position = zone["name"].removeprefix("node-")
        if zone["type"] == "Node" and position.isdecimal():
            numa_id = read_attributes(zone).get(NUMA_ID, "")
            zones.append(
                Zone(
                    name=zone["name"],
                    numa_id=int(numa_id if numa_id.isdecimal() else position),
                    costs={cost["name"]: cost["value"] for cost in zone.get("costs") or ()},
                    resources={
                        entry["name"]: Counts(*(parse_count(entry[key]) for key in Counts._fields))
                        for entry in zone.get("resources") or ()
                    },
                )
            )
    return tuple(sorted(zones, key=lambda zone: zone.numa_id))


def _names(text: str) -> frozenset[str]:
    return frozenset(filter(None, text.split(",")))


def describe_change(before: Json, after: Json) -> list[str]:
    """What a person would want to know of a write, such as `node-0 nvidia.com/gpu 4→2`."""
    old, new = _counts(before), _counts(after)
    changes = []
    for zone, name in sorted(old.keys() | new.keys()):
        was, now = old.get((zone, name)), new.get((zone, name))
        if was != now:
            text = f"{zone} {name} {_figure(name, was, 'available')}→{_figure(name, now, 'available')}"
            for side in ("allocatable", "capacity"):
                if was and now and was[side] != now[side]:
                    text += f" ({side} {_figure(name, was, side)}→{_figure(name, now, side)})"
            changes.append(text)
    had, has = read_attributes(before), read_attributes(after)
    for name in sorted(had.keys() | has.keys()):
        values = had.get(name, "unset"), has.get(name, "unset")
        if values[0] != values[1] and not name.startswith(FINGERPRINT):
            changes.append(f"{name} {'→'.join(values) if max(map(len, values)) < 40 else 'changed'}")
    if not changes and had.get(FINGERPRINT) != has.get(FINGERPRINT):
        changes.append("pod fingerprint updated, counts unchanged")
    return changes or ["attributes or metadata updated, counts unchanged"]


def _counts(nrt: Json) -> dict[tuple[str, str], Json]:
    zones = nrt.get("zones") or ()
    return {(zone["name"], entry["name"]): entry for zone in zones for entry in zone.get("resources") or ()}


def _figure(resource: str, entry: Json | None, side: str) -> str:
    try:
        return format_amount(resource, parse_count(entry[side])) if entry else "none"
    except ValueError:  # the CRD lets another writer store a number of any length
        return "unreadable"
