"""How the topology manager merges what each resource would like into one set of NUMA nodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

from agent.core.policy import Policy

Nodes = tuple[int, ...]  # ascending
Options = tuple[tuple[Nodes, ...], ...]  # for each demand, the sets that it fits
Distances = Mapping[int, Mapping[int, int]]

_MOST_SETS = 2000  # of one width; enough for every set of 13 nodes


class TooManyNodes(Exception):
    """The answer needs a search over more sets of NUMA nodes than is worth the time."""


class Demand(NamedTuple):
    """One manager's view of one request."""

    resources: tuple[str, ...]  # memory and huge pages are placed together
    fits: Callable[[Nodes], bool]  # now
    width: int  # the fewest nodes that could hold it on an empty machine; only such sets are preferred


class Hint(NamedTuple):
    nodes: Nodes | None  # None: anywhere
    preferred: bool
    compromise: Options = ()  # what best-effort had to choose from, if nothing was preferred


def sets_of(nodes: Nodes, width: int | None = None) -> Iterator[Nodes]:
    """Sets of nodes from the narrowest on, or those of one width."""
    for size in [width] if width else range(1, len(nodes) + 1):
        if comb(len(nodes), size) > _MOST_SETS:
            raise TooManyNodes
        yield from combinations(nodes, size)


def narrowest_width(nodes: Nodes, sizes: Sequence[tuple[Mapping[int, int], int]]) -> int:
    """The fewest nodes that have each wanted amount, given each resource's size per node."""
    enough = (
        len(subset)
        for subset in sets_of(nodes)
        if all(sum(size.get(node, 0) for node in subset) >= wanted for size, wanted in sizes)
    )
    possible = all(sum(size.values()) >= wanted for size, wanted in sizes)
    return next(enough, len(nodes)) if possible else len(nodes)


def merge(demands: Sequence[Demand], nodes: Nodes, policy: Policy, distances: Distances) -> Hint | None:
    """The hint that the managers are given, or None if the policy refuses the pod."""
    if policy.topology in (None, "none"):
        return Hint(None, False)
    single = policy.topology == "single-numa-node"
    if not demands:
        return Hint(None if single else nodes, True)

    def rank(subset: Nodes) -> tuple[int, Nodes]:
        spread = (
            sum(distances[a][b] for a in subset for b in subset)
            if policy.prefer_closest and not single
            else 0
        )
        return spread, subset[::-1]  # the kubelet compares bit masks, so the highest node counts first

    width = demands[0].width
    if all(demand.width == width for demand in demands) and (width == 1 or not single):
        shared = [
            subset for subset in sets_of(nodes, width) if all(demand.fits(subset) for demand in demands)
        ]
        if shared:
            return Hint(min(shared, key=rank), True)
    if policy.topology != "best-effort":
        return None
    options = tuple(tuple(filter(demand.fits, sets_of(nodes))) for demand in demands)
    return Hint(min(_compromises(demands, options, nodes), key=rank), False, options)


def _compromises(demands: Sequence[Demand], options: Options, nodes: Nodes) -> list[Nodes]:
    """Overlaps of one fitting set per resource, as wide as the hardest resource needs and no wider."""
    overlaps, target = {frozenset(nodes)}, 0
    for demand, fitting in zip(demands, options, strict=True):
        if fitting:
            target = max(target, len(fitting[0]))
            for _ in demand.resources:
                if len(overlaps) * len(fitting) > 256**2:
                    raise TooManyNodes
                overlaps = {overlap.intersection(subset) for overlap in overlaps for subset in fitting}
    widths = {len(overlap) for overlap in overlaps if overlap}
    if not widths:
        return [nodes]
    width = max((width for width in widths if width <= target), default=min(widths))
    return [tuple(sorted(overlap)) for overlap in overlaps if len(overlap) == width]
