"""What the ledger charges although the kubelet does not list it, for the metrics and the debug page."""

from collections import Counter

from agent.core.ledger.account import Account
from agent.core.ledger.hold import amounts_of
from agent.core.ledger.ledger import Ledger
from agent.core.types import Json
from agent.core.zones import Slot


def _amounts(account: Account, ledger: Ledger) -> Counter[Slot]:
    if not (ledger.node and account.hold):
        return Counter()
    hold = account.charge(ledger.node.supply.allocatable)
    return amounts_of(hold.allocation, ledger.node.layout.node_of) + Counter(hold.amounts)


def inferred_amounts(ledger: Ledger) -> Counter[Slot]:
    return sum((_amounts(account, ledger) for _, account in ledger.accounts()), Counter())


def describe_inferred(ledger: Ledger) -> list[Json]:
    return [
        {
            "pod": str(key),
            "uid": account.pod.uid if account.pod else None,
            "basis": account.basis,
            "charges": [
                {"resource": name, "numa_node": node, "amount": n, "upper_bound": name in account.hold.doubt}
                for (name, node), n in sorted(amounts.items())
            ],
        }
        for key, account in sorted(ledger.accounts(), key=lambda entry: entry[0])
        if (amounts := _amounts(account, ledger))
    ]
