"""What the ledger charges although the kubelet does not list it, for the metrics and the debug page."""

from collections import Counter
from collections.abc import Iterator

from agent.core.ledger.account import charge_all
from agent.core.ledger.hold import Hold, amounts_of
from agent.core.ledger.ledger import Ledger
from agent.core.types import Json
from agent.core.zones import Slot


def _charges(ledger: Ledger) -> Iterator[tuple[Json, Hold, Counter[Slot]]]:
    if not (node := ledger.node):
        return
    holds: list[tuple[Json, Hold]] = [
        (
            {"pod": str(key), "uid": account.pod.uid, "basis": account.basis},
            charge_all([account], node.supply),
        )
        for key, account in ledger.accounts()
        if account.pod
    ]
    holds += [
        ({"pod": None, "uid": uid, "basis": "leaked"}, hold) for uid, hold in ledger.estimator.leaked.items()
    ]
    stranded = ledger.estimator.spans.stranded
    doubt = frozenset(name for name, _ in stranded)
    holds.append(({"pod": None, "uid": None, "basis": "leaked"}, Hold(amounts=stranded, doubt=doubt)))
    for owner, hold in holds:
        if hold:
            yield owner, hold, amounts_of(hold.allocation, node.layout.node_of) + Counter(hold.amounts)


def inferred_amounts(ledger: Ledger) -> Counter[Slot]:
    return sum((amounts for _, _, amounts in _charges(ledger)), Counter())


def describe_inferred(ledger: Ledger) -> list[Json]:
    return [
        owner
        | {
            "charges": [
                {"resource": name, "numa_node": node, "amount": amount, "upper_bound": name in hold.doubt}
                for (name, node), amount in sorted(amounts.items())
            ]
        }
        for owner, hold, amounts in _charges(ledger)
    ]
