"""A pod's answer with its caveats, and its JSON form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agent.core.fit.judge import Fleet, Group, judge
from agent.core.fit.room import MOST_NODES
from agent.core.fit.workloads import Workload
from agent.core.quantity import CPU, MEMORY
from agent.core.types import Json

NOT_CONSIDERED = (
    "taints, cordons, pod affinity, spread, volumes and quotas",
    f"what other pods request without pinning it, unless pods were read (at most {MOST_NODES} nodes fit)",
    "defaults from a LimitRange, a RuntimeClass or a webhook",
    "replicas: each pod is judged alone",
    "nodes without an NRT",
    "memory that spans zones, unless it has drained one",
)


@dataclass(frozen=True, slots=True)
class Answer:
    workload: Workload
    groups: list[Group]
    notes: tuple[str, ...]

    def count(self, fits: bool | None) -> int:
        return sum(len(group.nodes) for group in self.groups if group.verdict.fits is fits)


def answer(workload: Workload, fleet: Fleet) -> Answer:
    return Answer(workload, judge(workload, fleet), tuple(_notes(workload, fleet)))


def _notes(workload: Workload, fleet: Fleet) -> Iterator[str]:
    node = workload.bound_to
    if workload.refused_as:
        yield f"the kubelet on {node} refused this pod with {workload.refused_as}; counts are those of now"
    elif workload.holds_share:
        yield f"it is already admitted on {node}; other nodes are judged for a copy of it"
    elif node:
        yield f"it is bound to {node}, whose NRT may already count it"
    if not workload.pinned[MEMORY]:
        yield (
            "its CPU and memory are not aligned: that takes limits equal to requests for both, "
            "in every container, and no pod-level resources"
        )
    elif shared := [container.name for container in workload.containers if CPU not in container.wants]:
        yield f"the CPU of {', '.join(shared)} is not aligned: it is not a whole number"
    if workload.claims:
        yield "its DRA claims are not considered"
    if workload.selection.needs_labels and (blind := len(fleet.listings.keys() - fleet.nodes.keys())):
        yield f"its nodeSelector and affinity are not considered where the Node was not read ({blind} in all)"


def as_json(answers: Sequence[Answer]) -> Json:
    return {
        "fits": all(each.count(True) for each in answers),
        "pods": [
            {
                "name": each.workload.name,
                "fits": bool(each.count(True)),
                "requests": each.workload.requests,
                "bound_to": each.workload.bound_to or None,
                "notes": each.notes,
                "groups": list(map(_group, each.groups)),
            }
            for each in answers
        ],
        "not_considered": NOT_CONSIDERED,
    }


def _group(group: Group) -> Json:
    verdict = group.verdict
    return {
        "nodes": group.nodes,
        "fits": verdict.fits,
        "policy": verdict.policy,
        "scope": verdict.scope,
        "placements": [{"container": name, "zones": zones} for name, zones in verdict.placements],
        "reason": verdict.reason,
        "container": verdict.container,
        "shortages": [each._asdict() | {"short_by": each.wanted - each.free} for each in verdict.shortages],
        "largest": dict(verdict.largest) or None,
        "remarks": verdict.remarks,
        "not_aligned": dict(verdict.not_aligned),
    }
