"""What the ledger charges although the kubelet does not list it, for the metrics and the debug page."""

from collections import Counter

from agent.core.ledger.hold import Hold, add_holds, amounts_of
from agent.core.ledger.ledger import Ledger
from agent.core.types import Json
from agent.core.zones import Slot


def _amounts(hold: Hold, ledger: Ledger) -> Counter[Slot]:
    node_of = ledger.node.layout.node_of if ledger.node else {}
    return amounts_of(hold.allocation, node_of) + Counter(hold.amounts)


def inferred_amounts(ledger: Ledger) -> Counter[Slot]:
    return _amounts(add_holds(account.hold for _, account in ledger.accounts()), ledger)


def describe_inferred(ledger: Ledger) -> list[Json]:
    return [
        {
            "pod": str(key),
            "uid": account.pod.uid if account.pod else None,
            "basis": account.basis,
            "charges": [
                {
                    "resource": name,
                    "numa_node": node,
                    "amount": amount,
                    "upper_bound": name in account.hold.doubt,
                }
                for (name, node), amount in sorted(_amounts(account.hold, ledger).items())
            ],
        }
        for key, account in sorted(ledger.accounts(), key=lambda entry: entry[0])
        if account.hold
    ]
