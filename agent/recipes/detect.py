"""Works out a recipe's criteria from what the cluster's NRTs and Nodes say."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from agent.core.affinity.identity import os_of, service_of
from agent.core.affinity.published import GPU_COUNT, GPU_MODEL, SERVICE
from agent.core.errors import InputError
from agent.core.types import Json
from agent.recipes.resolver import Criteria, Version, os_matters, overlays, parse_version

_MODEL_LABELS = ("nvidia.com/gpu.product", "cloud.google.com/gke-accelerator")
_UNKNOWN = "unknown"
_NAMES_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Finding:
    value: str
    basis: str


@dataclass(frozen=True, slots=True)
class NodeFacts:
    name: str
    service: Finding
    accelerator: Finding | None  # None on a node without GPUs
    os: Finding
    kubelet: Version | None


def node_facts(node: Json, attributes: Mapping[str, str]) -> NodeFacts:
    """`attributes` are those of the node's NRT, if it has one."""
    info = node.get("status", {}).get("nodeInfo", {})
    service = Finding(service_of(node) or _UNKNOWN, "the Node's providerID or labels")
    if SERVICE in attributes:
        service = Finding(attributes[SERVICE], f"the NRT's {SERVICE}")
    # Its kubelet is set up differently from Amazon Linux 2023's.
    system = "amazonlinux2" if info.get("osImage") == "Amazon Linux 2" else os_of(node)
    return NodeFacts(
        node["metadata"]["name"],
        service,
        _accelerator(node, attributes),
        Finding(system or _UNKNOWN, "the Node's osImage"),
        parse_version(info.get("kubeletVersion", "")),
    )


def _accelerator(node: Json, attributes: Mapping[str, str]) -> Finding | None:
    labels = node["metadata"].get("labels") or {}
    sources = {f"the NRT's {GPU_MODEL}": attributes.get(GPU_MODEL)}
    sources |= {f"the label {label}": labels.get(label) for label in _MODEL_LABELS}
    for source, models in sources.items():
        if models:
            names = sorted({accelerator_of(model) for model in models.split(",")})
            return Finding("+".join(names), f'{source}, "{models}"')
    counts = attributes.get(GPU_COUNT), node.get("status", {}).get("capacity", {}).get("nvidia.com/gpu")
    return Finding(_UNKNOWN, "") if set(counts) - {None, "0"} else None


def accelerator_of(model: str) -> str:
    """By whole words, so that a GH100 is no H100. A model that has no recipe keeps its name."""
    words = "-".join(re.findall(r"[a-z0-9]+", model.lower()))
    return next((str(name) for name in overlays()["accelerators"] if f"-{name}-" in f"-{words}-"), words)


def detect(
    nodes: Sequence[NodeFacts],
    given: Mapping[str, str | None],
    intent: str,
    *,
    server: Version | None,
    stated: Version | None,
) -> tuple[Criteria, list[str]]:
    """What is not `given` comes from the nodes. Also returns what each such answer rests on.

    A version that the user `stated` overrides both the server's and the kubelets'.
    """
    basis: list[str] = []

    def settle(option: str, among: Sequence[NodeFacts], read: Callable[[NodeFacts], Finding | None]) -> str:
        if chosen := given[option]:
            return chosen
        found = {node.name: finding for node in among if (finding := read(node))}
        value = _agreed(option, found)
        reasons = " and ".join(sorted({finding.basis for finding in found.values()}))
        basis.append(f"{option} {value}: from {reasons}, on {_some(list(found))}")
        return value

    accelerator = settle("accelerator", nodes, lambda node: node.accelerator)
    service = settle("service", [node for node in nodes if node.accelerator] or nodes, lambda n: n.service)
    kubelet = stated or min((node.kubelet for node in nodes if node.kubelet), default=server)
    # The file is mounted on every node, so all of them count.
    system = (
        settle("os", nodes, lambda node: node.os) if nodes and os_matters(service, kubelet) else given["os"]
    )
    return Criteria(service, accelerator, intent, system, stated or server, kubelet), basis


def _agreed(option: str, found: Mapping[str, Finding]) -> str:
    groups = defaultdict(list)
    for node, finding in found.items():
        groups[finding.value].append(node)
    if len(groups) > 1:
        listed = "; ".join(f"{value} on {_some(names)}" for value, names in sorted(groups.items()))
        raise InputError(f"the cluster is mixed: {listed}", f"choose with --{option}")
    if set(groups) <= {_UNKNOWN}:
        raise InputError(f"no Node or NodeResourceTopology tells the {option}", f"pass --{option}")
    return next(iter(groups))


def _some(names: Sequence[str]) -> str:
    shown = [*sorted(names)[:_NAMES_SHOWN], *(["..."] if len(names) > _NAMES_SHOWN else [])]
    return f"{len(names)} node{'s' if len(names) > 1 else ''} ({', '.join(shown)})"
