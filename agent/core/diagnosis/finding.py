"""One thing that is wrong, with its cause and its fix, and the nodes that it is true of."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

FAULT, WARNING = "fault", "warning"  # a warning may be by design, or pass by itself


@dataclass(frozen=True, slots=True)
class Finding:
    severity: str
    check: str
    cause: str
    fix: str
    nodes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Diagnosis:
    nodes: int
    findings: tuple[Finding, ...]
    not_checked: tuple[str, ...] = ()

    @property
    def faults(self) -> int:
        return sum(finding.severity == FAULT for finding in self.findings)


def fold(findings: Iterable[tuple[str, Finding]]) -> tuple[Finding, ...]:
    """Each finding once, with all of its nodes. Faults come first, and then what is true of most nodes."""
    nodes = defaultdict(set)
    for node, finding in findings:
        nodes[finding].add(node)
    folded = (replace(finding, nodes=tuple(sorted(names))) for finding, names in nodes.items())
    return tuple(
        sorted(folded, key=lambda f: (f.severity != FAULT, -len(f.nodes), f.check, f.nodes, f.cause))
    )
