"""One configuration's churn: do something, let the kubelet settle, and score the NRT."""

import json
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from testbed.churn.plan import SINGLE, Setup
from testbed.churn.score import Tally, devices_aside, differences, memory_groups, verdict
from testbed.churn.workload import probe_pod, probe_wants, random_pod
from testbed.client import Json
from testbed.crds import NRTS
from testbed.hardware import GPU_RESOURCE
from testbed.lab import pods, truth
from testbed.lab.agent import NRT, LabAgent, published_free
from testbed.lab.lab import Lab
from testbed.lab.recorder import Recorder
from testbed.processes import wait_for

_GRACE = 2.0  # seconds that the NRT gets to become exact, after the kubelet has settled


class Churn:
    def __init__(self, lab: Lab, setup: Setup, seed: str, *, verbose: bool = False) -> None:
        self.lab = lab
        self.tally = Tally()
        self._setup = setup
        self._rng = random.Random(seed)
        self._verbose = verbose
        self._names = (f"pod-{number}" for number in count())
        self._writes = Recorder(lab.client, NRTS)
        self._last_gaps: dict[str, int] = {}
        self.agent = LabAgent(lab)
        self.agent.wait_for_line("created NRT")

    def run(self, operations: int, kubelet_restarts: int = 0) -> None:
        restart_at = {operations * (n + 1) // (kubelet_restarts + 1) for n in range(kubelet_restarts)}
        for step in range(operations):
            operation = self.restart_kubelet if step in restart_at else self._choose()
            operation()
            self.tally[operation.__name__] += 1
            self._score(operation.__name__)
            if self._setup.policy == SINGLE and self._rng.random() < 0.4:
                self._probe()

    def _choose(self) -> Callable[[], None]:
        crowding = len(self._live())
        weights = {
            self.create: 9,
            self.create_burst: 1,
            self.delete: 0.6 * crowding,
            self.force_delete: 0.4 * crowding,
            self.finish: 0.6 * crowding,
            self.recreate: 0.15 * crowding,
            self.change_health: 0.7,
            self.restart_agent: 0.6,
        }
        return self._rng.choices(list(weights), list(weights.values()))[0]

    def _live(self) -> list[Json]:
        return [pod for pod in self.lab.pods() if not pods.is_finished(pod)]

    def create(self) -> None:
        self.lab.create_pod(random_pod(next(self._names), self._rng, self._setup))

    def create_burst(self) -> None:
        for _ in range(3):
            self.create()

    def delete(self) -> None:
        self.lab.delete_pod(self._rng.choice(self._live()))

    def force_delete(self) -> None:
        self.lab.delete_pod(self._rng.choice(self._live()), force=True)

    def finish(self) -> None:
        """The pod's object stays. Old ones are deleted, as a Job's history limit would."""
        pod = self._rng.choice(self._live())
        if pods.phase(pod) == "Running":
            self.lab.finish_pod(pod, self._rng.choice((0, 0, 1)))
        else:
            self.lab.exit_containers(pod, 1, name="init-0")
            self.lab.wait_for_phase(pod, "Failed")
        for old in [each for each in self.lab.pods() if pods.is_finished(each)][:-5]:
            self.lab.delete_pod(old, force=True)

    def recreate(self) -> None:
        pod = self._rng.choice(self._live())
        self.lab.delete_pod(pod, force=True)
        self.lab.create_pod(random_pod(pod["metadata"]["name"], self._rng, self._setup))

    def change_health(self) -> None:
        gpus = [gpu.id for gpu in self.lab.spec.host.gpus]
        plugin = self.lab.plugins[GPU_RESOURCE]
        plugin.set_unhealthy(*([self._rng.choice(gpus)] if len(plugin.offered) == len(gpus) else []))
        self.lab.wait_for_kubelet()

    def restart_agent(self) -> None:
        self.agent.stop()
        self.agent.close()
        self.agent = LabAgent(self.lab)
        self.agent.wait_for(lambda: self.agent.lines("up to date") or self.agent.lines("took over"), "a scan")

    def restart_kubelet(self) -> None:
        """No write may show more than was free before. What is free afterwards is scored as any state is."""
        before, groups, first = self.lab.truth(), self._memory_groups(), len(self._writes.events)
        self.lab.stop_kubelet(kill=self._rng.random() < 0.5)
        try:
            self.lab.start_kubelet()
        except RuntimeError as error:
            if "please drain node" not in str(error):
                raise
            # It leaked memory at its last start, and now rejects its own checkpoint. Do as it says.
            self.tally["drains"] += 1
            self.lab.reset()
            self.create_burst()
            self._score("a drain")
            self.restart_kubelet()
            return
        time.sleep(5)  # for as long as the agent treats a kubelet as new
        writes = self._writes.events[first:]
        after = self._truth_once_reported()
        # A restarted kubelet may refuse a pod that it had admitted, which does free its share.
        most = {
            node: {name: max(n, after[node][name]) for name, n in free.items()}
            for node, free in before.items()
        }
        self.tally["kubelet restarts"] += 1
        for write in writes:
            self.tally["restart writes"] += 1
            if verdict(gaps := differences(published_free(write.object), most, groups)) == "too free":
                self.tally["restart writes too free"] += 1
                self._report("a write across a kubelet restart", gaps)

    def _truth_once_reported(self) -> truth.Free:
        """List drops a refused pod before the API hears of it. A new pod's status queues behind that news."""
        marker = self.lab.create_pod(pods.pod(next(self._names), pods.Container("1m"), guaranteed=False))
        self.lab.wait_for_phase(marker, "Running", "Failed")
        self.lab.delete_pod(marker, force=True)
        return self.lab.truth()

    def _kubelet_has_settled(self) -> bool:
        live = self._live()
        for pod in live:
            states = [each["state"] for each in pod["status"].get("initContainerStatuses", [])]
            stuck = states and "running" in states[0] and _runs_for_ever(pod["spec"]["initContainers"][0])
            if not (pods.phase(pod) == "Running" or stuck):
                return False
        names = {pod["metadata"]["name"] for pod in self.lab.pods()}
        return {pod["metadata"]["name"] for pod in live} <= {e["name"] for e in self.lab.listed()} <= names

    def _memory_groups(self) -> set[tuple[int, ...]]:
        return memory_groups(self.lab.checkpoints(), [pods.kubelet_uid(pod) for pod in self._live()])

    def _score(self, operation: str) -> None:
        wait_for(self._kubelet_has_settled, f"the kubelet to settle after {operation}", 120, interval=0.1)
        real, groups = self.lab.truth(), self._memory_groups()

        def gaps() -> dict[str, int]:
            return differences(published_free(self.lab.client.find(NRT)), real, groups)

        with suppress(TimeoutError):
            self.agent.wait_for(lambda: not gaps(), "an exact NRT", _GRACE)
        time.sleep(0.1)  # it must also stay so
        found = gaps()
        self.tally.update(
            ["states", verdict(found), f"List {verdict(differences(self._by_list(), real, groups))}"]
        )
        self.tally["exact, devices aside"] += not devices_aside(found)
        if verdict(found) == "too free" or (self._verbose and found and found != self._last_gaps):
            self._report(f"{verdict(found)} after {operation}", found)
        self._last_gaps = found
        for pod in self.lab.pods():
            if pods.rejection(pod):
                self.lab.delete_pod(pod, force=True)

    def _by_list(self) -> truth.Free:
        """What an updater that reads only List would publish."""
        free = truth.free_by_node(self.lab.checkpoints(), (), self.lab.allocatable(), self._cpus())
        healthy = {id_ for entry in self.lab.allocatable().get("devices", []) for id_ in entry["device_ids"]}
        for container in (each for pod in self.lab.listed() for each in pod.get("containers", [])):
            for node, cpus in self._cpus().items():
                if held := sum(int(cpu) in cpus for cpu in container.get("cpu_ids", [])):
                    free[node]["cpu"] -= held
            for entry in container.get("devices", []):
                free[_first_node(entry)][entry["resource_name"]] -= len(
                    healthy.intersection(entry["device_ids"])
                )
            for entry in container.get("memory", []):
                free[_first_node(entry)][entry["memory_type"]] -= int(entry.get("size", 0))
        return free

    def _cpus(self) -> dict[int, tuple[int, ...]]:
        return {node: self.lab.spec.host.node_cpus(node) for node in self.lab.spec.host.node_ids}

    def _probe(self) -> None:
        """Ask the kubelet itself whether a pod fits that the NRT only just takes, or only just refuses."""
        if not (self._setup.cpu_manager and self._setup.memory_manager):
            return
        zones = list(published_free(self.lab.client.find(NRT)).values())
        wants = probe_wants(self._rng.choice(zones), self._rng)
        fits = any(all(zone[name] >= amount for name, amount in wants.items()) for zone in zones)
        probe = self.lab.run_pod(probe_pod(next(self._names), wants))
        reason = pods.rejection(probe)
        self.lab.delete_pod(probe, force=True)
        self.tally["probes"] += 1
        if fits and reason in ("TopologyAffinityError", "UnexpectedAdmissionError"):
            self.tally["false fit"] += 1
            self._report(f"a probe was refused with {reason}", wants)
        self.tally["false refusal"] += not fits and reason is None

    def _report(self, what: str, gaps: dict[str, int]) -> None:
        lines = [f"{self._setup}: {what}: {gaps}"]
        if self._verbose:
            lines += [f"  {_describe(pod)}" for pod in self._live()]
            answer = self.agent.probe("/debug/holds")
            lines += [f"  inferred: {hold}" for hold in json.loads(answer[1] if answer else "[]")]
            entries = {name: file.get("entries") for name, file in self.lab.checkpoints().items()}
            lines.append(f"  checkpoints: {json.dumps(entries)}")
        print("\n".join(lines), file=sys.stderr, flush=True)


def _runs_for_ever(container: Json) -> bool:
    return str(pods.FOREVER) in container["command"][-1] and "restartPolicy" not in container


def _first_node(entry: Json) -> int:
    return int(entry["topology"]["nodes"][0].get("ID", 0))


def _describe(pod: Json) -> str:
    containers = [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]
    wants = [
        f"{'sidecar' if 'restartPolicy' in c else c['name']} {c['resources']['requests']}" for c in containers
    ]
    meta = pod["metadata"]
    return f"{meta['name']} {meta['uid'][:8]} {pod['status']['qosClass']} {pods.phase(pod)} {wants}"


def churn(
    setup: Setup, seed: int, operations: int, kubelet_restarts: int = 0, *, verbose: bool = False
) -> Tally:
    with Lab(setup.lab) as lab:
        run = Churn(lab, setup, f"{seed} {setup}", verbose=verbose)
        try:
            run.run(operations, kubelet_restarts)
        finally:
            run.agent.close()
        return run.tally
