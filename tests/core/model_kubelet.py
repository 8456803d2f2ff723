"""A kubelet made of the admission model, which takes any of equal devices as the real one does."""

from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from agent.core.admission.model import admit
from agent.core.allocation import Allocation, ListedPod, combine, count_devices
from agent.core.ledger.hold import NO_HOLD
from agent.core.pods import keep_resources
from agent.core.quantity import is_device
from agent.core.zones import count_resources, take_ascending
from testbed.churn.score import differences
from tests.core.memory_counters import MemoryCounters
from tests.core.support import Bench


class ModelKubelet:
    """It tells a ledger what the API and List would, and knows the truth."""

    def __init__(self, node, rng):
        self.node, self.rng = node, rng
        self._healthy = node
        self.bench = Bench(node)
        self.pods = {}
        self._listed = {}
        self.hidden = {}
        self.memory = MemoryCounters(node.supply.memory)

    def add(self, pod, *, watched=True, before_report=lambda: None):
        """Unless `watched`, the ledger first hears of it once it runs."""
        self.memory.drop_ended()
        state = self.node.state(self._held(), NO_HOLD)
        state = replace(state, free=state.free | self.memory.free(), memory_groups=self.memory.groups)
        with patch("agent.core.admission.managers.take_ascending", self._take):
            run = admit(keep_resources(pod.containers, self.node.supply.aligned), state, self.node.policy)
        if run.refusal:
            return False
        free = sorted(self.node.supply.allocatable.devices - self._held().devices)
        self.rng.shuffle(free)

        def devices(amounts):
            picked = [d for slot, n in amounts.items() for d in [d for d in free if (d[0], d[2]) == slot][:n]]
            free[:] = [device for device in free if device not in picked]
            return frozenset(picked)

        shown = {
            each.container.name: Allocation(each.cpus, devices(each.devices), each.memory)
            for each in run.placements
            if each.container.role != "init"
        }
        self._listed[pod.key] = ListedPod(shown, combine(shown.values()))
        self.hidden[pod.key] = Allocation(run.spare_cpus, devices(run.spare_devices), run.spare_memory)
        self.memory.admit(run)
        if watched:
            self.bench.see(pod)
        before_report()
        self._report(replace(pod, admitted=True))
        return True

    def add_while_ending(self, pod, key, *, ends_first):
        """The watch shows the new pod and then the other's end, whichever came first on the node."""
        ended = replace(self.pods.pop(key), phase="Succeeded")
        if ends_first:
            self._release(key)

        def end():
            if not ends_first:
                self._release(key)
            self.bench.see(ended)
            self.bench.delete(ended)

        if not self.add(pod, before_report=end):
            end()
            self.scan()

    def start(self, key):
        """Its init containers end."""
        self.memory.release(self.hidden[key].memory)
        self.hidden[key] = replace(self.hidden[key], memory=())
        self._report(replace(self.pods[key], phase="Running"))

    def delete(self, key, *, scan=True):
        self._release(key)
        self.bench.delete(self.pods.pop(key))
        if scan:
            self.scan()

    def change_health(self, device=None, *, dropped=False):
        """One device fails, or the failed one recovers. A `dropped` one leaves the capacity too."""
        allocatable = self._healthy.supply.allocatable
        failed = (
            {device or self.rng.choice(sorted(allocatable.devices))} if self.node == self._healthy else set()
        )
        supply = replace(
            self._healthy.supply,
            allocatable=replace(allocatable, devices=allocatable.devices - failed),
            unhealthy=frozenset(() if dropped else failed),
        )
        self.node = replace(self.node, supply=supply) if failed else self._healthy
        self.bench.ledger.see_node(self.node)
        self.scan()

    def restart_agent(self, *, remembering):
        remembering |= self.has_drifted()  # nothing else tells a new agent of the drift
        supply = self.node.supply
        unseen = count_devices(supply.unhealthy) + Counter(supply.unseen)
        self.node = replace(self.node, supply=replace(supply, unhealthy=frozenset(), unseen=unseen))
        self.bench = Bench(self.node, self.bench.ledger.holds_to_save() if remembering else None)
        for pod in self.pods.values():
            self.bench.see(pod)
        self.scan()

    def gaps(self, *, drift=True):
        """What the ledger has free, less the truth. Without `drift`, memory is just what pods hold."""
        groups = {block.nodes for block in self._held().memory if len(block.nodes) > 1}
        truth = self._unheld() | (self.memory.free() if drift else {})
        return differences(_by_node(_available(self.bench.ledger.counts())), _by_node(truth), groups)

    def has_drifted(self):
        return not self.memory.free().items() <= self._unheld().items()

    def _release(self, key):
        self.memory.end([*self._listed.pop(key).total.memory, *self.hidden.pop(key).memory])

    def _unheld(self):
        return _available(count_resources(self.node.supply, self._held(), {}))

    def _held(self):
        return combine([*(entry.total for entry in self._listed.values()), *self.hidden.values()])

    def _report(self, pod):
        self.pods[pod.key] = pod
        self.bench.see(pod)
        self.scan()

    def scan(self):
        self.bench.now += 1
        self.bench.ledger.see_list(self._listed, self.bench.ledger.admitted(), self.bench.now, young=False)

    def _take(self, stock, resource, nodes, amount):
        if not is_device(resource):
            return take_ascending(stock, resource, nodes, amount)
        slots = [(resource, node) for node in nodes for _ in range(stock[resource, node])]
        taken = Counter(self.rng.sample(slots, min(amount, len(slots))))
        stock.subtract(taken)
        return taken


def _available(counts):
    return {slot: each.available for slot, each in counts.items()}


def _by_node(free):
    nodes = {node for _, node in free}
    return {node: {name: amount for (name, at), amount in free.items() if at == node} for node in nodes}
