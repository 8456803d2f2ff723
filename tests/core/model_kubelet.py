"""A kubelet made of the admission model, which takes any of equal devices as the real one does."""

from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from agent.core.admission.model import admit
from agent.core.allocation import Allocation, ListedPod, combine
from agent.core.ledger.hold import NO_HOLD
from agent.core.pods import keep_resources
from agent.core.quantity import is_device
from agent.core.zones import count_resources, take_ascending
from testbed.churn.score import differences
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

    def add(self, pod, *, watched=True):
        """Unless `watched`, the ledger first hears of it once it runs."""
        state = self.node.state(self._held(), NO_HOLD)
        with patch("agent.core.admission.managers.take_ascending", self._take):
            run = admit(keep_resources(pod.containers, self.node.supply.aligned), state, self.node.policy)
        if run.refusal:
            return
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
        if watched:
            self.bench.see(pod)
        self._report(replace(pod, admitted=True))

    def start(self, key):
        """Its init containers end."""
        self.hidden[key] = replace(self.hidden[key], memory=())
        self._report(replace(self.pods[key], phase="Running"))

    def delete(self, key):
        del self._listed[key], self.hidden[key]
        self.bench.delete(self.pods.pop(key))
        self._scan()

    def change_health(self, device=None):
        """One device fails, or the failed one recovers."""
        allocatable = self._healthy.supply.allocatable
        failed = (
            {device or self.rng.choice(sorted(allocatable.devices))} if self.node == self._healthy else set()
        )
        supply = replace(
            self._healthy.supply,
            allocatable=replace(allocatable, devices=allocatable.devices - failed),
            unhealthy=frozenset(failed),
        )
        self.node = replace(self.node, supply=supply) if failed else self._healthy
        self.bench.ledger.see_node(self.node)
        self._scan()

    def restart_agent(self, *, remembering):
        supply = self.node.supply
        unseen = supply.unseen + tuple(device.resource for device in supply.unhealthy)
        self.node = replace(self.node, supply=replace(supply, unhealthy=frozenset(), unseen=unseen))
        self.bench = Bench(self.node, self.bench.ledger.holds_to_save() if remembering else None)
        for pod in self.pods.values():
            self.bench.see(pod)
        self._scan()

    def gaps(self):
        """What the ledger has free, less the truth."""
        held = self._held()
        truth = count_resources(self.node.supply, held, {})
        groups = {block.nodes for block in held.memory if len(block.nodes) > 1}
        return differences(_by_node(self.bench.ledger.counts()), _by_node(truth), groups)

    def _held(self):
        return combine([*(entry.total for entry in self._listed.values()), *self.hidden.values()])

    def _report(self, pod):
        self.pods[pod.key] = pod
        self.bench.see(pod)
        self._scan()

    def _scan(self):
        self.bench.now += 1
        self.bench.ledger.see_list(self._listed, self.bench.ledger.admitted(), self.bench.now, young=False)

    def _take(self, stock, resource, nodes, amount):
        if not is_device(resource):
            return take_ascending(stock, resource, nodes, amount)
        slots = [(resource, node) for node in nodes for _ in range(stock[resource, node])]
        taken = Counter(self.rng.sample(slots, min(amount, len(slots))))
        stock.subtract(taken)
        return taken


def _by_node(counts):
    nodes = {node for _, node in counts}
    return {node: {name: c.available for (name, at), c in counts.items() if at == node} for node in nodes}
