"""A source that has fallen silent is not one that says "nothing": what was published is then kept.

Each object carries the place that it was made from, so a restarted controller remembers too.
"""

import json
from collections.abc import Mapping
from functools import lru_cache

from agent.core.fabric.graph import NOWHERE, Fabric, Place
from agent.core.fabric.labels import AGENT_CLIQUE, GPU_CLIQUE

_CLIQUES = (GPU_CLIQUE, AGENT_CLIQUE)


@lru_cache(maxsize=1 << 13)
def write_place(place: Place) -> str:
    return json.dumps(
        [place.domain_source, place.domain, place.sub_domain, *place.tiers], separators=(",", ":")
    )


@lru_cache(maxsize=1 << 13)
def read_place(text: str) -> Place:
    try:
        source, domain, sub_domain, *tiers = map(str, json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return NOWHERE
    return Place(tuple(tiers), domain, sub_domain, source)


def settle(fabric: Fabric, published: Mapping[str, Place], states: Mapping[str, str]) -> dict[str, Place]:
    """The places to publish. `published` has only nodes that are still selected; `states` is by node."""
    hosts = dict(fabric.hosts)
    for name, last in published.items():
        place = hosts.get(name, NOWHERE)
        if fabric.maybe_truncated:
            place = Place(place.tiers or last.tiers).with_domain_of(place if place.domain else last)
        if last.domain_source in _CLIQUES and place.domain_source not in _CLIQUES:
            state = states.get(name, "")
            if state in ("unknown", "pending") or (not state and last.domain_source == AGENT_CLIQUE):
                place = place.with_domain_of(last)
        if place:
            hosts[name] = place
    return hosts
