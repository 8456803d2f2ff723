"""The states that the node may have been in when the kubelet admitted a pod."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

from agent.core.allocation import combine
from agent.core.ledger.account import Account, charge_all
from agent.core.ledger.hold import Hold, add_holds
from agent.core.ledger.node import Node
from agent.core.ledger.replay import Replay
from agent.core.ledger.spans import Spans
from agent.core.quantity import CPU
from agent.core.zones import Supply

_MOST_UNSURE = 3  # each doubles the work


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
    arrived = account.arrived or 0
    sure = [other for other in others if other.unsure_until <= arrived]
    unsure = [other for other in others if other.unsure_until > arrived]
    leaked = add_holds(leaks)
    ranges = []
    for count in range(len(unsure) + 1 if len(unsure) <= _MOST_UNSURE else 0):
        for present in combinations(unsure, count):
            accounts = [*sure, *present]
            listed = combine(other.shown for other in accounts)
            most = charge_all(accounts, node.supply)
            # Bounds may overstate, and an init container's memory is returned before the API says so.
            least = add_holds(
                _certain(other, node.supply) for other in accounts if other.hold or other.retaken
            )
            ends = [node.state(listed, most, leaked, spans)]
            emptiest = (least, leaked.without(leaked.doubt), spans.without_leaks())
            if emptiest != (most, leaked, spans):
                ends.append(node.state(listed, *emptiest))
            ranges.append(ends)
    guesses = (other.hold for other in others if CPU in other.hold.doubt)
    blurred = {where for hold in guesses for name, where in hold.amounts if name == CPU}
    return Replay(account.containers, node, ranges, blurred, case_by_case=case_by_case)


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
