"""Which nodes a pod's name, selector and required affinity leave it. The kubelet enforces all three."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from agent.core.types import Json

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")


class Requirement(NamedTuple):
    label: str | None  # None: the node's name
    operator: str
    values: tuple[str, ...]

    def met(self, name: str, labels: Mapping[str, str]) -> bool:
        value = name if self.label is None else labels.get(self.label)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        try:
            excess = int(value or "") - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return excess > 0 if self.operator == "Gt" else excess < 0


@dataclass(frozen=True, slots=True)
class Selection:
    node_name: str = ""
    selector: tuple[Requirement, ...] = ()
    terms: tuple[tuple[Requirement, ...], ...] = ()  # one of them must be met whole

    @property
    def needs_labels(self) -> bool:
        return bool(self.selector or self.terms)

    def objection(self, name: str, labels: Mapping[str, str] | None) -> str | None:
        """Why the pod may not go to this node. Without its labels, only the name is checked."""
        if self.node_name and name != self.node_name:
            return f"the pod's nodeName is {self.node_name}"
        if labels is None:
            return None
        if unmet := [each for each in self.selector if not each.met(name, labels)]:
            return f"the nodeSelector wants {unmet[0].label}={unmet[0].values[0]}"
        if self.terms and not any(t and all(each.met(name, labels) for each in t) for t in self.terms):
            return "the required node affinity does not match"
        return None


def parse_selection(spec: Json, node_name: str) -> Selection:
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}
    selector = spec.get("nodeSelector") or {}
    return Selection(
        node_name,
        tuple(Requirement(key, "In", (str(value or ""),)) for key, value in selector.items()),
        tuple(
            (
                *(_requirement(str(each["key"]), each) for each in term.get("matchExpressions") or ()),
                *(_requirement(None, each) for each in term.get("matchFields") or ()),
            )
            for term in required.get("nodeSelectorTerms") or ()
        ),
    )


def _requirement(label: str | None, entry: Json) -> Requirement:
    if (operator := entry.get("operator")) not in _OPERATORS:
        raise ValueError(f"the affinity operator {operator!r} is not one of {', '.join(_OPERATORS)}")
    if not isinstance(values := entry.get("values") or [], list):
        raise ValueError("the affinity's values are not a list")
    return Requirement(label, operator, tuple(map(str, values)))
