"""Reads the cables out of what `ibnetdiscover` prints."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import translate

from agent.core.errors import InputError

# A record's first line, or a switch's link. An adapter's links have `(guid)` before the peer and do not
# match: they only repeat the switch's.
_LINE = re.compile(
    r'^[ \t]*(?:(Switch|Ca|Rt)[ \t]+\d+|\[\d+\](?:\[ext \d+\])?)[ \t]*"([SHR]-\w+)"[^#\n]*(?:#[ \t]*"(.*)")?',
    re.MULTILINE,
)
_SHARP = "Aggregation Node"  # an adapter inside each switch
_AGAIN = "run `ibnetdiscover > FILE` again and pass the whole file"


@dataclass(frozen=True, slots=True)
class Cabling:
    links: dict[str, set[str]]  # each switch's neighbouring switches
    hosts: dict[str, set[str]]  # each switch's hosts
    adapters: Counter[str]  # how many each switch has, counting nameless and excluded ones
    nameless: int


def parse_ibnetdiscover(text: str, exclude: Sequence[str] = ()) -> Cabling:
    """`exclude` holds shell patterns for a host, a device or `host device`."""
    links: dict[str, set[str]] = {}
    plugged: list[tuple[str, str, str]] = []
    described: dict[str, str] = {}
    switch = None
    for kind, name, description in _LINE.findall(text):
        if kind == "Switch":
            links.setdefault(switch := name, set())
        elif kind:
            switch, described[name] = None, description
        elif switch and name[0] == "S":
            links[switch].add(name)
        elif switch and name[0] == "H" and _SHARP not in description:
            plugged.append((switch, name, description))
    if not links:
        raise InputError("it has no Switch record, so it is not the output of ibnetdiscover", _AGAIN)

    missing = set().union(*links.values()) - links.keys()
    missing |= {name for _, name, about in plugged if name not in described and len(about.split()) == 2}
    if missing:
        raise InputError(
            f"it is cut short: {len(missing)} linked devices, such as {min(missing)}, have no record", _AGAIN
        )
    for name, neighbours in links.items():
        for neighbour in neighbours - {name}:
            links[neighbour].add(name)

    excluded = re.compile("|".join(map(translate, exclude)), re.IGNORECASE).match
    hosts = defaultdict(set)
    nameless = 0
    for switch, name, description in plugged:
        words = (described.get(name) or description).split()
        if len(words) != 2:
            nameless += 1
        elif not (exclude and any(map(excluded, (*words, " ".join(words))))):
            hosts[switch].add(words[0])
    if not hosts:
        raise InputError(
            "no adapter is described as `HOST DEVICE`" + (", but for excluded ones" if exclude else ""),
            "run rdma-ndd on the hosts, which names their adapters, and take a new dump",
        )
    return Cabling(links, dict(hosts), Counter(switch for switch, _, _ in plugged), nameless)
