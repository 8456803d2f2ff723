"""Every way that an admission can go when the kubelet picks among equal devices at random."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from agent.core.admission.managers import NodeState
from agent.core.admission.model import Admission, admit
from agent.core.pods import Container
from agent.core.policy import Policy
from agent.core.zones import Amounts, Slot

Script = tuple[int, ...]  # which split each draw takes


def outcomes(containers: Sequence[Container], state: NodeState, policy: Policy, most: int) -> list[Admission]:
    """All of them, or none if there are more than `most`."""
    found: list[Admission] = []
    scripts: list[Script] = [()]
    while scripts:
        if len(found) + len(scripts) > most:
            return []
        draws = _Draws(scripts.pop(), most)
        found.append(admit(containers, state, policy, draws.draw))
        scripts += draws.untried
    return found


class _Draws:
    """Follows a script, then takes the first split of each draw and notes the others."""

    def __init__(self, script: Script, most: int) -> None:
        self._script = script
        self._most = most
        self._made: Script = ()
        self.untried: list[Script] = []

    def draw(self, stock: Amounts, count: int) -> Counter[Slot]:
        splits = list(islice(_splits(list(stock.items()), count), self._most + 1))
        if len(self._made) < len(self._script):
            choice = self._script[len(self._made)]
        else:
            choice = 0
            self.untried += [(*self._made, other) for other in range(1, len(splits))]
        self._made += (choice,)
        return splits[choice]


def _splits(stock: Sequence[tuple[Slot, int]], count: int) -> Iterator[Counter[Slot]]:
    if not stock:
        yield Counter()
        return
    (slot, here), *rest = stock
    elsewhere = sum(free for _, free in rest)
    for share in range(max(0, count - elsewhere), min(here, count) + 1):
        yield from (split + Counter({slot: share}) for split in _splits(rest, count - share))
