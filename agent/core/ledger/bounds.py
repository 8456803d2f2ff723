"""The most that a pod can hold unseen, whatever state the node was in when it was admitted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from agent.core.admission.cpus import CpuLayout, Place
from agent.core.admission.hints import Hint
from agent.core.admission.managers import CpuManager
from agent.core.allocation import NOTHING, Allocation, ListedPod
from agent.core.ledger.hold import Hold, add_holds, amounts_of, at_most, totals_of
from agent.core.ledger.node import Node
from agent.core.pods import Container, peak_wants
from agent.core.quantity import CPU, is_device, is_memory


def init_resources(containers: Sequence[Container]) -> set[str]:
    return {name for container in containers if container.role == "init" for name in container.wants}


def leftover(containers: Sequence[Container], resource: str) -> int:
    """What init containers took and later ones did not reuse, if they reuse all they can."""
    pool = 0
    for container in containers:
        wanted = container.wants.get(resource, 0)
        pool = max(pool, wanted) if container.role == "init" else max(0, pool - wanted)
    return pool


def last_init(containers: Sequence[Container], resource: str) -> int:
    """The position of the init container beside whose share the leftover of `resource` is."""
    return max(i for i, c in enumerate(containers) if c.role == "init" and resource in c.wants)


def nodes_tied_to(containers: Sequence[Container], position: int, listed: ListedPod, node: Node) -> set[int]:
    """Where List shows an init container to have been, if each container gets a single node.

    Its spare CPUs and devices pull the next container that wants their kind onto the same node.
    """
    for container in containers[position + 1 :]:
        shown = amounts_of(listed.containers.get(container.name, NOTHING), node.layout.node_of)
        if nodes := {at for name, at in shown if name in containers[position].wants and not is_memory(name)}:
            return nodes
    return set()


def bound_hidden(containers: Sequence[Container], listed: ListedPod | None, node: Node) -> Hold:
    return add_holds(_bound(containers, resource, listed, node) for resource in init_resources(containers))


def bound_unlisted(containers: Sequence[Container], shown: Allocation, node: Node) -> Hold:
    """For a pod that List does not show in full yet: all the rest, on every node."""
    wanted: Counter[str] = Counter()
    for container in containers:
        if container.role != "init":
            wanted.update(container.wants)
    missing = wanted - totals_of(shown)
    rest = (at_most(resource, amount, node.ids) for resource, amount in missing.items())
    return add_holds([*rest, bound_hidden(containers, None, node)])


def _bound(containers: Sequence[Container], resource: str, listed: ListedPod | None, node: Node) -> Hold:
    inits = [container.wants.get(resource, 0) for container in containers if container.role == "init"]
    together = stays_on_one_node(containers, resource, node)
    amount = leftover(containers, resource)
    if resource == CPU:
        amount = most_cpus_on_one_node(containers, node) if together else sum(inits)
    elif is_memory(resource) and not together:
        # Memory is reused only by a container that gets the very same nodes.
        amount = max(inits) if node.policy.topology == "single-numa-node" else sum(inits)
    nodes = shown_on(containers, resource, listed, node) if listed else set()
    hold = at_most(resource, amount, nodes or node.ids)
    return replace(hold, doubt=frozenset()) if is_device(resource) and len(hold.amounts) == 1 else hold


def most_cpus_on_one_node(containers: Sequence[Container], node: Node) -> int:
    """What init containers can leave if all of the pod's CPUs come from a single node."""
    taken = sum(container.wants.get(CPU, 0) for container in containers if container.role == "init")
    modelled = node.layout.regular and node.cpus_are_modelled
    return min(taken, _leftover_cpus(containers, node.layout)) if modelled else taken


def _leftover_cpus(containers: Sequence[Container], layout: CpuLayout) -> int:
    """Whole cores are always reused. A request for part of a core may strand the rest of one."""
    threads = layout.threads_per_core
    requests = tuple((c.role == "init", c.wants[CPU]) for c in containers if CPU in c.wants)
    odd = sum(count % threads > 0 for _, count in requests)
    if odd and threads == 2 and sum(count for _, count in requests) <= 2 * len(layout.node_of):
        return _worst_with_two_threads(requests)
    cores = [replace(c, wants={CPU: c.wants.get(CPU, 0) // threads}) for c in containers]
    return leftover(cores, CPU) * threads + odd * (threads - 1)


@lru_cache(maxsize=64)
def _worst_with_two_threads(requests: tuple[tuple[bool, int], ...]) -> int:
    """All that matters of the node is how many half-used cores it had, so each number is tried."""
    half_used = sum(count % 2 for _, count in requests)
    cpus = range(2 * (half_used + sum((count + 1) // 2 for _, count in requests) + 1))
    layout = CpuLayout({cpu: Place(0, 0, cpu // 2) for cpu in cpus})
    worst = 0
    for used in range(half_used + 1):
        manager = CpuManager(layout, frozenset(cpus) - {2 * core for core in range(used)})
        for is_init, count in requests:
            manager.allocate(count, Hint(None, False), keep_spare=is_init)
        worst = max(worst, len(manager.spare))
    return worst


def stays_on_one_node(containers: Sequence[Container], resource: str, node: Node) -> bool:
    """Whether what an init container leaves, and what later containers get, share a single node."""
    if len(node.ids) == 1:
        return True
    if is_memory(resource):
        # In pod scope all containers get one node, unless the pod states no preference at all.
        wants = peak_wants(containers)
        tied = any(not is_memory(name) for name in wants)
        return node.policy.topology == "single-numa-node" and node.policy.scope == "pod" and tied
    if node.policy.topology == "restricted":
        return any(size >= peak_wants(containers)[resource] for size in node.sizes(resource))
    return node.policy.topology == "single-numa-node"


def shown_on(containers: Sequence[Container], resource: str, listed: ListedPod, node: Node) -> set[int]:
    """Where List alone proves the leftover of `resource` to be, if it does."""
    if not stays_on_one_node(containers, resource, node):
        return set()
    if node.policy.scope == "pod":
        return {where for _, where in amounts_of(listed.total, node.layout.node_of)}
    return nodes_tied_to(containers, last_init(containers, resource), listed, node)
