"""The names under which a place is published: topograph's first set, or its newer one."""

from dataclasses import dataclass

from agent.core.fabric.graph import MAX_TIERS, Place
from agent.core.fabric.names import label_value


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """Names for the parts of a place. A part that has none is left out."""

    domain: str
    sub_domain: str
    tiers: tuple[str, ...] = ()
    numbered_tiers: str = ""  # the prefix, where `tiers` is empty

    def tier(self, number: int) -> str:
        if self.tiers:
            return self.tiers[number] if number < len(self.tiers) else ""
        return f"{self.numbered_tiers}{number}"

    def names(self) -> frozenset[str]:
        return frozenset({self.domain, self.sub_domain, *map(self.tier, range(MAX_TIERS))} - {""})

    def describe(self, place: Place) -> dict[str, str]:
        parts = [(self.domain, place.domain), (self.sub_domain, place.sub_domain)]
        parts += [(self.tier(number), switch) for number, switch in enumerate(place.tiers)]
        return {name: label_value(value) for name, value in parts if name and value}


_TIERS = ("leaf", "spine", "core")
_PREFIX = "network.topology.nvidia.com/"

ATTRIBUTES = {
    "named": Vocabulary("accelerator", "", _TIERS),
    "numbered": Vocabulary("accelerator-domain", "accelerator-sub-domain", numbered_tiers="fabric-tier-"),
}
NODE_LABELS = {
    "named": Vocabulary(_PREFIX + "accelerator", "", tuple(_PREFIX + tier for tier in _TIERS)),
    "numbered": Vocabulary(
        "accelerator.topograph.run/domain",
        "accelerator.topograph.run/sub-domain",
        numbered_tiers="fabric.topograph.run/tier-",
    ),
}
