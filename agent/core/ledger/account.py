"""What is known of one pod."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from agent.core.allocation import NOTHING, Allocation, Device, ListedPod
from agent.core.ledger.hold import NO_HOLD, Hold, add_holds, totals_of
from agent.core.pods import Container, Pod
from agent.core.quantity import CPU, is_device
from agent.core.zones import Slot, Supply


@dataclass(slots=True, eq=False)
class Account:
    pod: Pod | None = None  # None: only List knows it
    containers: Sequence[Container] = ()  # wanting only what this kubelet aligns
    listed: ListedPod | None = None  # the last complete entry, kept while a restarting kubelet omits it
    partial: Allocation = NOTHING  # what List shows while the kubelet is still allocating
    hold: Hold = NO_HOLD  # before `listed` is known: all that it may get; afterwards: what List hides
    retaken: Hold = NO_HOLD  # init memory that a restarted kubelet has reserved again
    retaken_for: frozenset[str] = frozenset()  # the names of those init containers
    basis: str = ""  # where `hold` comes from: "pending", "predicted", "replayed" or "bounded"
    arrived: float | None = None  # None: it was admitted before we saw it
    followed: bool = True  # we saw every change on the node while it was being admitted
    shadowed: bool = False  # List may still show an earlier pod of the same name
    unsure_until: float = 0  # a pod admitted before this time may or may not have found it there
    deleted: float = math.inf  # when the API let go of it. The kubelet hears of that in the same order
    cpu_choices: Collection[frozenset[int]] = ()  # if its hidden CPUs are known to be one of these sets
    offered: frozenset[Device] = frozenset()  # the healthy devices when it was first listed
    ruled_out: frozenset[Device] = frozenset()  # not its hidden ones: listed in its life, or failed before

    def given(self, cpus: Hold) -> Hold:
        """Its hold, with other hidden CPUs."""
        return add_holds((self.hold.without({CPU}), cpus))

    @property
    def shown(self) -> Allocation:
        return self.listed.total if self.listed else self.partial

    @property
    def holds_anything(self) -> bool:
        return bool(self.hold or self.retaken) or self.shown != NOTHING

    @property
    def pending(self) -> bool:
        return self.listed is None and any(container.wants for container in self.containers)

    @property
    def awaited(self) -> bool:
        """We saw it arrive, and List has yet to show what it gets."""
        return self.pending and self.arrived is not None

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


def charge_all(accounts: Iterable[Account], supply: Supply) -> Hold:
    """All that List does not show of them. Guesses are cut down to the devices that they can still hide.

    No two pods hide the same device, so those with the least choice share what is left to them.
    """
    holders = [account for account in accounts if account.hold or account.retaken]
    total = add_holds(hold for account in holders for hold in (account.hold, account.retaken))
    devices: dict[Slot, int] = {}
    possible: defaultdict[Slot, set[Device]] = defaultdict(set)
    for account in sorted(holders, key=lambda account: -len(account.ruled_out)):
        for slot, count in account.hold.amounts.items():
            if is_device(slot[0]):
                own = supply.healthy[slot] - account.ruled_out
                possible[slot] |= own
                devices[slot] = min(devices.get(slot, 0) + min(count, len(own)), len(possible[slot]))
    return replace(total, amounts={**total.amounts, **devices})
