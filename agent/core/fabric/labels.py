"""What labels say about a node's place: a cloud's, the user's own, and the clique that our agent reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent.core.fabric.graph import NOWHERE, Place

Labels = Mapping[str, str]

GPU_CLIQUE = "nvidia.com/gpu.clique"
# On a NodeResourceTopology.
AGENT_CLIQUE = "topology-agent/clique"
AGENT_STATE = "topology-agent/fabric-state"

_PLACEHOLDERS = ("no-imds-data", "no-topology")
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"


@dataclass(frozen=True, slots=True)
class Scheme:
    tiers: tuple[str, ...] = ()  # label keys, nearest first
    domains: tuple[str, ...] = ()  # the first that is set counts


def _under(prefix: str, *names: str) -> tuple[str, ...]:
    return tuple(prefix + name for name in names)


_EKS_LAYERS = _under("topology.k8s.aws/network-node-layer-", "4", "3", "2", "1")
_EKS_DOMAINS = _under("topology.k8s.aws/", "ultraserver-id", "capacity-block-id")
_GKE_TIERS = _under("cloud.google.com/gce-topology-", "subblock", "block", "cluster")
_OTHER_CLOUDS = (
    Scheme(
        _under("oci.oraclecloud.com/rdma.", "local_block_id", "network_block_id", "hpc_island_id"),
        ("oci.oraclecloud.com/host.gpu_memory_fabric_id",),
    ),
    Scheme(
        _under("topology.nebius.com/", "tier-1", "tier-2", "gpu-cluster-id"), ("topology.nebius.com/tier-0",)
    ),
    Scheme(
        _under("ib.coreweave.cloud/", "leafgroup", "superpod", "fabric"), ("ds.coreweave.com/nvlink.domain",)
    ),
    Scheme(_under("crusoe.ai/", "pod.id", "ib.partition.id")),
)
_CLOUD_KEYS = frozenset(_EKS_LAYERS + _EKS_DOMAINS + _GKE_TIERS).union(
    *(scheme.tiers + scheme.domains for scheme in _OTHER_CLOUDS)
)


def input_keys(own: Scheme) -> frozenset[str]:
    """Every Node label that is read."""
    return _CLOUD_KEYS.union(own.tiers, own.domains, (GPU_CLIQUE, _INSTANCE_TYPE))


def _clouds(labels: Labels) -> tuple[Scheme, ...]:
    machine = labels.get(_INSTANCE_TYPE, "")
    # A reservation or a sub-block is an NVLink domain only on rack-scale machines.
    ultraserver = not machine or "-gb" in machine
    return (
        Scheme(
            _EKS_LAYERS if _EKS_LAYERS[0] in labels else _EKS_LAYERS[1:],
            _EKS_DOMAINS if ultraserver else _EKS_DOMAINS[:1],
        ),
        Scheme(_GKE_TIERS, _GKE_TIERS[:1] if machine.startswith("a4x") else ()),
        *_OTHER_CLOUDS,
    )


def _value(labels: Labels, key: str) -> str:
    value = labels.get(key, "").strip()
    return "" if value in _PLACEHOLDERS else value


def _read(labels: Labels, scheme: Scheme) -> Place:
    tiers = [_value(labels, key) for key in scheme.tiers]
    while tiers and not tiers[-1]:
        tiers.pop()
    source = next((key for key in scheme.domains if _value(labels, key)), "")
    return Place(tuple(tiers), _value(labels, source), domain_source=source)


def overlay(places: Sequence[Place]) -> Place:
    """The switches of the first that has any, and the domain of the first that has one."""
    switched = next((place for place in places if place.tiers), NOWHERE)
    joined = next((place for place in places if place.domain), NOWHERE)
    return switched if switched is joined else switched.with_domain_of(joined)


def labelled_place(labels: Labels, own: Scheme) -> Place:
    """The user's list of tiers replaces the clouds', so that one cluster never mixes the two."""
    cloud = next(filter(None, (_read(labels, s) for s in _clouds(labels) if _mentions(labels, s))), NOWHERE)
    if own.tiers:
        cloud = NOWHERE.with_domain_of(cloud)
    return overlay([_read(labels, Scheme(own.tiers, (GPU_CLIQUE, *own.domains))), cloud])


def _mentions(labels: Labels, scheme: Scheme) -> bool:
    return not labels.keys().isdisjoint(scheme.tiers + scheme.domains)


def reported_clique(nrt_labels: Labels) -> Place:
    ready = nrt_labels.get(AGENT_STATE, "ready") == "ready"
    return _read(nrt_labels, Scheme(domains=(AGENT_CLIQUE,))) if ready else NOWHERE
