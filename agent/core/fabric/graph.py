"""The one form that every source is turned into: each host's path up the switches, and its domain."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

MAX_TIERS = 32


@dataclass(frozen=True, slots=True)
class Place:
    tiers: tuple[str, ...] = ()  # switch IDs, nearest first; "" for an unknown one below a known one
    domain: str = ""
    sub_domain: str = ""
    domain_source: str = ""  # the label that gave the domain; "" for a file

    def __bool__(self) -> bool:
        return bool(self.tiers or self.domain)

    def with_domain_of(self, other: "Place") -> "Place":
        return Place(self.tiers, other.domain, other.sub_domain, other.domain_source)


NOWHERE = Place()


@dataclass(frozen=True, slots=True)
class Fabric:
    hosts: Mapping[str, Place] = field(default_factory=dict)  # only those that have a place
    notes: tuple[str, ...] = ()  # what the operator should hear about
    maybe_truncated: bool = False  # so a host's absence proves nothing


@dataclass(slots=True)
class Switch:
    name: str
    tier: int
    switches: dict[str, "Switch"] = field(default_factory=dict)
    hosts: list[str] = field(default_factory=list)

    def descendants(self) -> Iterator["Switch"]:
        """Every switch below this one, tier by tier from the top."""
        level = [self]
        while level := [child for switch in level for child in switch.switches.values()]:
            yield from level


def switch_tree(fabric: Fabric) -> Switch:
    """The sorted tree under a nameless root. The root's own hosts have a domain but no switch."""
    root = Switch("", MAX_TIERS)
    for host, place in sorted(fabric.hosts.items(), key=lambda item: (item[1].tiers[::-1], item[0])):
        switch = root
        for tier, name in reversed(list(enumerate(place.tiers))):
            if name:
                switch = switch.switches.get(name) or switch.switches.setdefault(name, Switch(name, tier))
        switch.hosts.append(host)
    return root


def domains(fabric: Fabric) -> dict[str, list[str]]:
    """The hosts of each accelerator domain. Domains that are near each other in the tree come together."""
    members = defaultdict(list)
    for host, place in sorted(
        fabric.hosts.items(), key=lambda item: (item[1].tiers[::-1], item[1].domain, item[0])
    ):
        if place.domain:
            members[place.domain].append(host)
    return dict(members)


def qualify(hosts: Mapping[str, Place]) -> dict[str, Place]:
    """Leaf `1` of spine `a` is not leaf `1` of spine `b`: IDs that repeat become `a.1` and `b.1`."""
    places = set(hosts.values())
    tiers = _qualify_paths({place.tiers for place in places})
    subs = _qualify_paths({(place.sub_domain, place.domain) for place in places})
    renamed = {
        place: replace(place, tiers=tiers[place.tiers], sub_domain=subs[place.sub_domain, place.domain][0])
        for place in places
    }
    return {host: renamed[place] for host, place in hosts.items()}


def _qualify_paths(paths: set[tuple[str, ...]]) -> dict[tuple[str, ...], tuple[str, ...]]:
    names = {path: list(path) for path in paths}
    for tier in reversed(range(max(map(len, paths), default=0) - 1)):
        linked = [path for path in names.values() if len(path) > tier + 1 and path[tier] and path[tier + 1]]
        parents = defaultdict(set)
        for path in linked:
            parents[path[tier]].add(path[tier + 1])
        for path in linked:
            if len(parents.get(path[tier], ())) > 1:
                path[tier] = f"{path[tier + 1]}.{path[tier]}"
                while path[tier] in parents:  # another switch really has that name
                    path[tier] += ".0"
    return {path: tuple(qualified) for path, qualified in names.items()}
