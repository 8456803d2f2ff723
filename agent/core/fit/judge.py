"""One pod against every node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from agent.core.admission.hints import TooManyNodes
from agent.core.admission.model import Admission, admit
from agent.core.fit.refusal import Inquest, taken_by
from agent.core.fit.site import Listing, Site
from agent.core.fit.verdict import Shortage, Verdict
from agent.core.fit.workloads import Workload
from agent.core.pods import Container, keep_resources
from agent.core.quantity import HUGEPAGES, MEMORY, is_device, parse_count
from agent.core.types import Json

_NO_POLICY = "its NRT names no topology manager policy, so alignment was not checked"


class NodeFacts(NamedTuple):
    """From the Node object."""

    labels: Mapping[str, str]
    devices: Mapping[str, int] | None  # allocatable; None if the status was not read or is empty


def read_node(node: Json) -> NodeFacts:
    allocatable = (node.get("status") or {}).get("allocatable") or {}
    devices = {name: parse_count(amount) for name, amount in allocatable.items() if is_device(name)}
    return NodeFacts(dict(node["metadata"].get("labels") or {}), devices if allocatable else None)


@dataclass(frozen=True)
class Fleet:
    listings: Mapping[str, Listing | str]  # by node; text says why its NRT is of no use
    nodes: Mapping[str, NodeFacts]
    asked: frozenset[str] = frozenset()  # the nodes to answer for; empty: all

    def only(self, names: Iterable[str]) -> "Fleet":
        return replace(self, asked=frozenset(names))

    def covers(self, name: str) -> bool:
        return not self.asked or name in self.asked

    @cached_property
    def listed_somewhere(self) -> frozenset[str]:
        usable = (each for each in self.listings.values() if isinstance(each, Listing))
        return frozenset(name for each in usable for name in each.rows)


class Group(NamedTuple):
    verdict: Verdict
    nodes: list[str]


def judge(workload: Workload, fleet: Fleet) -> list[Group]:
    kubelets = _Kubelets(workload)

    def on_node(name: str, listing: Listing | str) -> Verdict:
        facts = fleet.nodes.get(name)
        if objection := workload.selection.objection(name, facts.labels if facts else None):
            return Verdict(False, reason="NodeAffinity", remarks=(objection,))
        if isinstance(listing, str):
            return Verdict(None, remarks=(f"its NRT cannot be used: {listing}",))
        if lacking := _lacking(workload, listing, facts, fleet):
            return lacking
        site = listing.site(workload.ceilings)
        return _with_node_totals(kubelets.verdict(site), workload, listing, site)

    verdicts = {name: on_node(name, each) for name, each in fleet.listings.items() if fleet.covers(name)}
    if workload.holds_share and fleet.covers(workload.bound_to):
        remark = "the pod is admitted here and holds its share, which the NRT no longer shows as available"
        verdicts[workload.bound_to] = Verdict(True, remarks=(remark,))
    return fold(verdicts, workload.bound_to)


def fold(verdicts: Mapping[str, Verdict], own_node: str) -> list[Group]:
    """Nodes with the same answer, together: the pod's own node, those that fit, then the nearest misses."""
    folded: defaultdict[Verdict, list[str]] = defaultdict(list)
    for name in sorted(verdicts.keys() - {own_node}):
        folded[verdicts[name]].append(name)
    own = [Group(verdicts[own_node], [own_node])] if own_node in verdicts else []
    return own + sorted((Group(*each) for each in folded.items()), key=_rank)


def _rank(group: Group) -> tuple[bool, bool, float, int]:
    verdict = group.verdict
    cut = dict(verdict.largest)
    kept = min((cut.get(each.resource, 0) / each.wanted for each in verdict.shortages), default=bool(cut))
    return not verdict.fits, verdict.reason == "NodeAffinity", -kept, -len(group.nodes)


class _Kubelets:
    """The model's verdicts on one pod. An admission takes long, so each is shared among like nodes."""

    def __init__(self, workload: Workload) -> None:
        self._steps = workload.steps
        self._containers = cache(lambda names: keep_resources(workload.containers, names))
        self._admission = cache(self._admit)
        self.verdict = cache(self._verdict)

    def _aligned(self, site: Site) -> tuple[Container, ...]:
        return self._containers(tuple(name for name, _ in site.rows))

    def _admit(self, site: Site) -> Verdict | Admission:
        """The verdict if the pod is admitted, and else the failed admission."""
        state, policy = site.state(), site.shape.policy
        admission = admit(self._aligned(site), state, policy)
        if admission.refusal:
            return admission
        placements = []
        for each in admission.placements:
            if each.nodes and each.container.wants:
                # Under best-effort a container can get more than its hint.
                used = {zone for _, zone in taken_by(each, state)}.union(*(b.nodes for b in each.memory))
                zones = tuple(site.shape.zones[zone] for zone in sorted(used.union(each.nodes)))
                placements.append((each.container.name, zones))
        if not policy.topology:
            return Verdict(True, remarks=(_NO_POLICY,))
        return Verdict(True, policy.topology, policy.scope, tuple(placements))

    def _verdict(self, site: Site) -> Verdict:
        try:
            outcome = self._admission(site.coarse(self._steps))
            if isinstance(outcome, Verdict):
                return outcome
            return Inquest(self._aligned(site), site.state(), site.shape, outcome).verdict()
        except TooManyNodes:
            return Verdict(None, remarks=("the request spans too many zones to search",))


def _lacking(workload: Workload, listing: Listing, facts: NodeFacts | None, fleet: Fleet) -> Verdict | None:
    """A device in no zone either has no NUMA node or is not there at all, and the NRT does not say which."""
    for name, wanted in sorted(workload.requests.items()):
        if name.startswith(HUGEPAGES) and listing.size(MEMORY) and not listing.size(name):
            return Verdict(False, reason=f"OutOf{name}", remarks=(f"no zone has {name}",))
        if name in listing.rows or not is_device(name):
            continue
        if facts and facts.devices is not None:
            if (has := facts.devices.get(name, 0)) >= wanted:
                continue
            remark = f"the Node has {has or 'no'} allocatable {name}"
        elif listing.has_gpus is False and name == "nvidia.com/gpu":
            remark = "the node has no NVIDIA GPU"
        elif name in fleet.listed_somewhere:
            remark = f"no zone lists {name}, as other nodes' zones do, so it is taken to have none"
        else:
            continue
        return Verdict(False, reason=f"OutOf{name}", remarks=(remark,))
    return None


def _with_node_totals(verdict: Verdict, workload: Workload, listing: Listing, site: Site) -> Verdict:
    """What is not pinned must still fit the node. Pinned shares are the only use that an NRT shows."""
    totals = {name: sum(counts.available for counts in row) for name, row in site.rows}
    not_aligned = tuple(
        (name, "its manager is off" if name in listing.unmanaged else "no zone lists it")
        for name in workload.ceilings
        if name not in totals and workload.pinned[name]
    )
    if verdict.fits:
        for name in listing.unmanaged.intersection(listing.rows, workload.requests):
            if size := listing.size(name):
                totals[name] = size
        if listing.has_other_memory:
            totals.pop(MEMORY, None)
        verdict = out_of(verdict, workload, {name: 1000 * total for name, total in totals.items()})
    return replace(verdict, not_aligned=not_aligned) if not_aligned else verdict


def out_of(verdict: Verdict, workload: Workload, free_milli: Mapping[str, int]) -> Verdict:
    """The verdict, or a refusal if the whole node has less than the pod requests."""
    wants = {name: workload.requests[name] for name in sorted(free_milli)}
    free = {name: amount // 1000 for name, amount in free_milli.items()}
    short = tuple(Shortage((), n, wants[n], free[n]) for n in wants if free_milli[n] < workload.milli[n])
    if not short:
        return verdict
    cut = tuple((wants | {each.resource: each.free for each in short}).items())
    return replace(
        verdict,
        fits=False,
        placements=(),
        reason=f"OutOf{short[0].resource}",
        shortages=short,
        largest=cut if all(amount for _, amount in cut) else (),
    )
