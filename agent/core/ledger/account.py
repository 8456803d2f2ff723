"""What is known of one pod."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent.core.allocation import NOTHING, Allocation, ListedPod
from agent.core.ledger.hold import NO_HOLD, Hold, totals_of
from agent.core.pods import Container, Pod


@dataclass(slots=True, eq=False)
class Account:
    pod: Pod | None = None  # None: only List knows it
    containers: Sequence[Container] = ()  # wanting only what this kubelet aligns
    listed: ListedPod | None = None  # the last complete entry, kept while a restarting kubelet omits it
    partial: Allocation = NOTHING  # what List shows while the kubelet is still allocating
    hold: Hold = NO_HOLD  # before `listed` is known: all that it may get; afterwards: what List hides
    basis: str = ""  # where `hold` comes from: "pending", "predicted", "replayed" or "bounded"
    arrived: float | None = None  # None: it was admitted before we saw it
    alone: bool = True  # nothing else changed on the node while it was being admitted
    shadowed: bool = False  # List may still show an earlier pod of the same name
    unsure_until: float = 0  # a pod admitted before this time may or may not have found it there

    @property
    def shown(self) -> Allocation:
        return self.listed.total if self.listed else self.partial

    @property
    def pending(self) -> bool:
        return self.listed is None and any(container.wants for container in self.containers)

    def is_covered_by(self, entry: ListedPod) -> bool:
        """Whether the entry proves that allocation is over. Init containers are allocated first."""
        if not any(container.wants for container in self.containers):
            return True
        wanting = [container for container in self.containers if container.wants]
        return wanting[-1].role != "init" and all(
            totals_of(entry.containers.get(container.name, NOTHING))[name] >= amount
            for container in wanting
            if container.role != "init"
            for name, amount in container.wants.items()
        )
