"""The states that the node may have been in when the kubelet admitted a pod."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod

from agent.core.admission.managers import NodeState
from agent.core.allocation import Allocation, combine
from agent.core.ledger.account import Account, charge_all
from agent.core.ledger.hold import Hold, add_holds
from agent.core.ledger.node import Node
from agent.core.ledger.replay import Replay
from agent.core.ledger.spans import Spans
from agent.core.quantity import CPU
from agent.core.zones import Supply

_MOST_WORLDS = 8


def replay_admission(
    account: Account,
    others: Sequence[Account],
    node: Node,
    leaks: Iterable[Hold],
    spans: Spans,
    *,
    case_by_case: bool = False,
) -> Replay:
    """`others` are the accounts that held, or may have held, something at the time."""
    leaked, worlds = add_holds(leaks), list(_worlds(others, account.arrived or 0))
    ranges = []
    for accounts in worlds:
        listed = combine(other.shown for other in accounts)
        most = charge_all(accounts, node.supply)
        # Bounds may overstate, and an init container's memory is returned before the API says so.
        least = add_holds(_certain(other, node.supply) for other in accounts if other.hold or other.retaken)
        ends = [node.state(listed, most, leaked, spans)]
        if most != least or leaked.doubt or spans.robbed:
            ends.append(_emptiest(node, listed, least, leaked, spans))
        ranges.append(ends)
    guesses = (other.hold for accounts in worlds for other in accounts if CPU in other.hold.doubt)
    blurred = {where for hold in guesses for name, where in hold.amounts if name == CPU}
    return Replay(account.containers, node, ranges, blurred, case_by_case=case_by_case)


def _worlds(others: Sequence[Account], arrived: float) -> Iterator[list[Account]]:
    """Each way that the others may have stood: there or gone, and with each set of CPUs they may hide."""
    ways: list[list[Account | None]] = [
        [other, None] if other.unsure_until > arrived else [other] for other in others
    ]
    for each, other in zip(ways, others, strict=True):
        if other.cpu_choices and prod(map(len, ways)) * len(other.cpu_choices) <= _MOST_WORLDS:
            each[:1] = (replace(other, hold=other.given(Hold(cpus))) for cpus in other.cpu_choices)
    if prod(map(len, ways)) <= _MOST_WORLDS:
        yield from (list(filter(None, world)) for world in product(*ways))


def _emptiest(node: Node, listed: Allocation, least: Hold, leaked: Hold, spans: Spans) -> NodeState:
    state = node.state(listed, least, leaked.without(leaked.doubt), spans.without_leaks())
    robbed = spans.robbed
    free = {slot: min(state.size[slot], amount + robbed[slot[0]]) for slot, amount in state.free.items()}
    return replace(state, free=free)


def _certain(account: Account, supply: Supply) -> Hold:
    hold = account.hold.without(account.hold.doubt)
    retaken = account.retaken.without(account.retaken.doubt)
    if not account.listed:
        return add_holds((hold, retaken))
    # A hidden device that has failed, or that its plugin has dropped, takes nothing from the healthy ones.
    missing = supply.unhealthy | (account.offered - supply.allocatable.devices)
    failed = Counter((device.resource, device.node) for device in missing - account.ruled_out)
    amounts = {slot: n - failed[slot] - supply.unseen.get(slot[0], 0) for slot, n in hold.amounts.items()}
    return add_holds((replace(hold, amounts=+Counter(amounts)).without_memory(), retaken))
