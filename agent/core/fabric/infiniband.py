"""Folds a cabled fabric, where a host has several leaves and a leaf many spines, into a tree."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from agent.core.fabric.graph import MAX_TIERS, Fabric, Place
from agent.core.fabric.hostlist import abridge
from agent.core.fabric.ibnetdiscover import Cabling

Members = Mapping[str, set[str]]  # what is below each switch: hosts, or groups of switches


def fold(cabling: Cabling) -> Fabric:
    """Switches that serve the same things form a group, which takes the lowest of their IDs."""
    leaves = _leaves(cabling)
    members = {leaf: hosts for leaf, hosts in cabling.hosts.items() if leaf in leaves}
    group_of = _group(members)
    leaves_of = _invert(members)
    paths = {host: [group] for host, group in _parents(members, group_of).items()}
    notes = [*_oddly_cabled(leaves_of, paths)]

    placed = set(leaves)
    for tier in range(1, MAX_TIERS):
        above = _invert(_uplinks(cabling, group_of, placed))
        placed.update(above)
        # An empty leaf hangs on the spines just as a core does, but only a core joins groups of them.
        members = {switch: below for switch, below in above.items() if tier == 1 or len(below) > 1}
        if not members:
            break
        group_of = _group(members)
        parents = _parents(members, group_of)
        for path in paths.values():
            if len(path) == tier and path[-1] in parents:
                path.append(parents[path[-1]])

    if stray := set().union(*cabling.hosts.values()) - paths.keys():
        notes.append(f"left out, as they are cabled to a spine and to no leaf: {abridge(stray)}")
    if cabling.nameless:
        notes.append(f"{cabling.nameless} adapter ports name no host and are left out; rdma-ndd names them")
    return Fabric({host: Place(tuple(path)) for host, path in paths.items()}, tuple(notes))


def _leaves(cabling: Cabling) -> set[str]:
    """Switches with adapters, but for spines that have a few, such as a subnet manager's."""
    peers = {switch: cabling.links[switch] & cabling.adapters.keys() for switch in cabling.adapters}
    return {
        switch
        for switch, near in peers.items()
        if len(near) <= cabling.adapters[switch] or any(len(peers[peer]) >= len(near) for peer in near)
    }


def _uplinks(cabling: Cabling, group_of: Mapping[str, str], placed: set[str]) -> Members:
    uplinks: dict[str, set[str]] = defaultdict(set)
    for switch, group in group_of.items():
        uplinks[group] |= cabling.links[switch] - placed
    return uplinks


def _invert(relation: Members) -> dict[str, set[str]]:
    inverse = defaultdict(set)
    for key, values in relation.items():
        for value in values:
            inverse[value].add(key)
    return dict(inverse)


def _group(members: Members) -> dict[str, str]:
    """Each switch's group. It takes a majority to join two, so that one stray cable joins nothing."""
    twins = defaultdict(list)
    for switch in sorted(members):
        twins[frozenset(members[switch])].append(switch)
    distinct = {switches[0]: members[switches[0]] for switches in twins.values()}
    serving = _invert(distinct)
    joined = defaultdict(set)
    for switch, *others in twins.values():
        own = distinct[switch]
        shared = Counter(chain.from_iterable(serving[member] for member in own))
        del shared[switch]
        covering = [other for other, count in shared.items() if 2 * count > len(own)]
        partners = [other for other in covering if 2 * shared[other] > len(distinct[other])]
        if covering and not partners and not others:  # a rail with most of its ports down
            partners = [min(covering, key=lambda other: (-shared[other], len(distinct[other]), other))]
        for other in (*partners, *others):
            joined[switch].add(other)
            joined[other].add(switch)

    group_of: dict[str, str] = {}
    for first in sorted(members):
        reached = [first]
        while reached:
            if (switch := reached.pop()) not in group_of:
                group_of[switch] = first
                reached += joined[switch]
    return group_of


def _parents(members: Members, group_of: Mapping[str, str]) -> dict[str, str]:
    """For each member, the group that holds most of its switches; in a tie, the one that serves fewest."""
    size: Counter[str] = Counter()
    for switch, below in members.items():
        size[group_of[switch]] = max(size[group_of[switch]], len(below))
    parents = {}
    for member, switches in _invert(members).items():
        votes = Counter(group_of[switch] for switch in switches)
        parents[member] = min((-count, size[group], group) for group, count in votes.items())[2]
    return parents


def _oddly_cabled(leaves_of: Members, paths: Mapping[str, list[str]]) -> Iterator[str]:
    patterns: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for host, leaves in leaves_of.items():
        patterns[paths[host][0]][tuple(sorted(leaves))].append(host)
    for group, hosts_by_leaves in sorted(patterns.items()):
        usual = max((len(hosts), len(leaves), leaves) for leaves, hosts in hosts_by_leaves.items())[2]
        for pattern, hosts in sorted(hosts_by_leaves.items()):
            faults = {"not on": set(usual) - set(pattern), "also on": set(pattern) - set(usual)}
            if told := "; ".join(f"{how} {', '.join(sorted(ids))}" for how, ids in faults.items() if ids):
                yield f"cabled unlike the rest of leaf group {group}: {abridge(hosts)} ({told})"
