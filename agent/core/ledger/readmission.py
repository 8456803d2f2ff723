"""The memory that a restarted kubelet takes for init containers which finished long ago.

On start the kubelet admits every pod anew. Its memory manager has no record of finished init containers,
so it reserves their memory again, and keeps it until a container of that pod next starts.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set

from agent.core.allocation import NOTHING, ListedPod
from agent.core.ledger.account import Account
from agent.core.ledger.bounds import nodes_tied_to, stays_on_one_node
from agent.core.ledger.hold import NO_HOLD, Hold, amounts_of
from agent.core.ledger.node import Node
from agent.core.pods import Container, peak_wants
from agent.core.quantity import MEMORY, is_memory
from agent.core.zones import Counts, Slot


class Readmission:
    def __init__(self, kubelet_started: float, leaked: Mapping[str, Hold]) -> None:
        self.kubelet_started = kubelet_started  # in seconds since the epoch
        # By pod UID. With a sidecar between two init containers, the kubelet reserves more than it notes
        # down, and never returns the difference. It does not start again until that state is wiped.
        self.leaked = dict(leaked)

    def update(self, account: Account, node: Node, roomy: Set[int] = frozenset()) -> None:
        """`roomy` has the nodes known to have had room for whatever was reserved on them."""
        done = self._done(account)
        if account.pod and done != account.retaken_for:
            account.retaken_for = done
            account.retaken, leaked = _retake(account, done, node, roomy)
            if leaked:
                self.leaked[account.pod.uid] = leaked

    def roomy_nodes(self, accounts: Iterable[Account], node: Node, counts: Mapping[Slot, Counts]) -> set[int]:
        """Call it as the kubelet starts, while `counts` are those that it will find."""
        accounts = list(accounts)
        groups = (
            block.nodes for account in accounts for block in account.shown.memory if len(block.nodes) > 1
        )
        nodes = set(node.ids).difference(*groups)
        wanted: Counter[Slot] = Counter()
        for account in accounts:
            for hold in _retake(account, self._done(account) - account.retaken_for, node, nodes):
                wanted.update(hold.amounts)
        # What does not fit where it would like to be can land anywhere, and displace others in turn.
        return nodes if all(counts[slot].available >= size for slot, size in wanted.items()) else set()

    def _done(self, account: Account) -> frozenset[str]:
        pod = account.pod
        return (
            pod.inits_done
            if account.listed and pod and pod.last_start < self.kubelet_started
            else frozenset()
        )


def _retake(account: Account, done: Set[str], node: Node, roomy: Set[int]) -> tuple[Hold, Hold]:
    """What the kubelet reserves for the named init containers: the part that it notes down, and the rest."""
    if not (done and account.listed):
        return NO_HOLD, NO_HOLD
    reserved, reusable, noted, scattered = (Counter[Slot]() for _ in range(4))
    doubt: set[str] = set()
    for position, container in enumerate(account.containers):
        memory = {name: size for name, size in container.wants.items() if is_memory(name)}
        if container.role != "init":
            reusable -= amounts_of(account.listed.containers.get(container.name, NOTHING), {})
        elif memory and container.name in done:
            home = _home(account.containers, position, account.listed, account.hold, node, roomy)
            taken = Counter({(name, at): size for name, size in memory.items() for at in home or node.ids})
            doubt.update(() if home else memory)
            if home or node.policy.topology == "single-numa-node":
                reserved += taken - reusable
                reusable |= taken
                noted |= taken
            else:  # each may get another set of nodes, and then reuses nothing
                scattered += taken
    unsure = frozenset(doubt)
    return Hold(amounts=noted + scattered, doubt=unsure), Hold(amounts=reserved - noted, doubt=unsure)


def _home(
    containers: Sequence[Container],
    position: int,
    listed: ListedPod,
    hidden: Hold,
    node: Node,
    roomy: Set[int],
) -> Set[int]:
    """The one node on which an init container's memory lands, or none if that is not sure."""
    policy = node.policy
    if len(node.ids) == 1:
        return set(node.ids)
    in_pod_scope = policy.scope == "pod" and policy.topology != "none"
    wants = peak_wants(containers) if in_pod_scope else containers[position].wants
    ties = [name for name in wants if not is_memory(name)]
    if in_pod_scope:
        sure = ties or set(wants) == {MEMORY}
        nodes = {where for block in listed.total.memory for where in block.nodes} if sure else set()
    elif policy.topology == "none" or not ties:
        return {node.ids[0]} & roomy  # the lowest node that fits
    else:
        nodes = _where_it_holds(containers, position, ties[0], listed, hidden, node)
    refuses_others = policy.topology in ("single-numa-node", "restricted")
    return nodes if len(nodes) == 1 and (refuses_others or nodes <= roomy) else set()


def _where_it_holds(
    containers: Sequence[Container], position: int, resource: str, listed: ListedPod, hidden: Hold, node: Node
) -> set[int]:
    node_of = node.layout.node_of
    slots = [*amounts_of(hidden.allocation, node_of), *hidden.amounts]
    if not stays_on_one_node(containers, resource, node):
        slots += amounts_of(listed.total, node_of)
    elif tied := nodes_tied_to(containers, position, listed, node):
        return tied
    return {where for name, where in slots if name == resource}
