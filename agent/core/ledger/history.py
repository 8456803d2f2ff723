"""The states that the node may have been in when the kubelet admitted a pod."""

from collections.abc import Sequence
from itertools import combinations

from agent.core.allocation import combine
from agent.core.ledger.account import Account
from agent.core.ledger.hold import Hold, add_holds
from agent.core.ledger.node import Node
from agent.core.ledger.replay import Replay
from agent.core.quantity import CPU

_MOST_UNSURE = 3  # each doubles the work


def replay_admission(account: Account, others: Sequence[Account], node: Node, leaked: Hold) -> Replay:
    """`others` are the accounts that held, or may have held, something at the time."""
    arrived = account.arrived or 0
    sure = [other for other in others if other.unsure_until <= arrived]
    unsure = [other for other in others if other.unsure_until > arrived]
    spans = []
    for count in range(len(unsure) + 1 if len(unsure) <= _MOST_UNSURE else 0):
        for present in combinations(unsure, count):
            accounts = [*sure, *present]
            listed = combine(other.shown for other in accounts)
            most = add_holds(other.charge(node.supply.allocatable) for other in accounts)
            # Bounds may overstate, and an init container's memory is returned before the API says so.
            least = add_holds(_certain(other) for other in accounts if other.hold or other.retaken)
            holds = [most] if most == least else [most, least]
            spans.append([node.state(listed, add_holds((hold, leaked))) for hold in holds])
    guesses = (other.hold for other in others if CPU in other.hold.doubt)
    blurred = {where for hold in guesses for name, where in hold.amounts if name == CPU}
    return Replay(account.containers, node, spans, blurred)


def _certain(account: Account) -> Hold:
    hold = account.hold.without(account.hold.doubt)
    retaken = account.retaken.without(account.retaken.doubt)
    return add_holds((hold.without_memory() if account.listed else hold, retaken))
