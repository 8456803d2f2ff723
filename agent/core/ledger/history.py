"""The states that the node may have been in when the kubelet admitted a pod."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from agent.core.allocation import combine
from agent.core.ledger.account import Account
from agent.core.ledger.hold import Hold, add_holds
from agent.core.ledger.node import Node
from agent.core.ledger.replay import Replay
from agent.core.quantity import CPU
from agent.core.zones import Supply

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
            least = add_holds(
                _certain(other, node.supply) for other in accounts if other.hold or other.retaken
            )
            holds = [most] if most == least else [most, least]
            spans.append([node.state(listed, add_holds((hold, leaked))) for hold in holds])
    guesses = (other.hold for other in others if CPU in other.hold.doubt)
    blurred = {where for hold in guesses for name, where in hold.amounts if name == CPU}
    return Replay(account.containers, node, spans, blurred)


def _certain(account: Account, supply: Supply) -> Hold:
    hold = account.hold.without(account.hold.doubt)
    retaken = account.retaken.without(account.retaken.doubt)
    if not account.listed:
        return add_holds((hold, retaken))
    # A hidden device that has failed takes nothing from the healthy ones.
    failed = Counter((device.resource, device.node) for device in supply.unhealthy - account.ruled_out)
    amounts = {slot: n - failed[slot] - supply.unseen.count(slot[0]) for slot, n in hold.amounts.items()}
    return add_holds((replace(hold, amounts=+Counter(amounts)).without_memory(), retaken))
