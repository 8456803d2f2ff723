"""Holds one NRT updater to the benchmark's run, on a real kubelet. It is watched only from outside."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from testbed.agent_process import RUN
from testbed.apiserver import rule
from testbed.client import Json
from testbed.crds import NRTS
from testbed.hardware import GPU_RESOURCE
from testbed.lab import pods
from testbed.lab.agent import AGENT_RULES, NAMESPACE, NRT, LabAgent, published_free
from testbed.lab.lab import Lab
from testbed.lab.namespaces import program_behind
from testbed.lab.recorder import Recorder, Seen
from testbed.lab.truth import Free
from testbed.processes import wait_for

Samples = dict[str, list[float]]

RESIDENTS = 110
BURST = 100
ENDINGS = ("finished", "deleted", "force-deleted")
_PATIENCE = 75.0  # longer than any updater's default timer
_QUIET = 2.5  # seconds between steps: each is measured alone, and a peer's rate limiter has refilled
_PEER_RULES = (*AGENT_RULES, rule("", "namespaces nodes/configz nodes/proxy", "get"))
_STAMP = 'date +%s.%N > "$0"; exec "$@"'


class Trial:
    def __init__(self, lab: Lab, peer: Path | None) -> None:
        self.samples: Samples = defaultdict(list)
        self._lab = lab
        self._peer = peer
        self._nrts = Recorder(lab.client, NRTS)
        self._pods = Recorder(lab.client, "/api/v1/namespaces/default/pods")

    def run(self, lifetimes: int, idle: float) -> None:
        self._lab.reset()
        self._fill(range(RESIDENTS - BURST))
        with self._started() as agent:
            self._burst(agent)
            for number in range(lifetimes):
                self._lifetime(agent, number)
            self._idle(agent, idle)
        # A peer may wait a minute for its timer, so it starts once more. Ours is quick enough to repeat.
        self.samples["healthz"], self.samples["first NRT"] = [], []
        for _ in range(1 if self._peer else 7):
            with self._started():
                pass

    @contextmanager
    def _started(self) -> Iterator[LabAgent]:
        lab, stamp = self._lab, self._lab.workdir / "started"
        if lab.client.find(NRT):
            lab.client.delete(NRT)
        time.sleep(_QUIET)
        first = len(self._nrts.events)
        prefix = ["sh", "-c", _STAMP, str(stamp)]
        if self._peer:
            account = lab.api.service_account("peer", _PEER_RULES, NAMESPACE)
            flags = {"kubelet-state-dir": "/var/lib/kubelet"}
            agent = LabAgent(lab, flags, command=[self._peer], account=account, prefix=prefix)
        else:
            agent = LabAgent(lab, command=RUN, prefix=prefix)
        with agent:
            wait_for(lambda: agent.status("/healthz") == 200, "/healthz", interval=0.004)
            healthy = time.monotonic()
            started = float(stamp.read_text()) - time.time() + time.monotonic()
            self.samples["healthz"].append(healthy - started)
            self.samples["first NRT"].append(self._see(self._nrts, first, lambda _: True).at - started)
            yield agent

    def _fill(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._lab.create_pod(pods.pod(f"resident-{number}"))
        wait_for(
            lambda: all(pods.phase(pod) == "Running" for pod in self._lab.pods()), "pods", 300, interval=1
        )

    def _burst(self, agent: LabAgent) -> None:
        before = self._writes(agent)
        self._fill(range(RESIDENTS - BURST, RESIDENTS))
        wait_for(lambda: self._matches(self._lab.client.get(NRT), self._lab.truth()), "the NRT", _PATIENCE)
        time.sleep(2 * _QUIET)
        self.samples["burst writes"].append(self._writes(agent) - before)
        self.samples["burst errors"].append(agent.metric("nfd_topology_updater_scan_errors_total") or 0)

    def _lifetime(self, agent: LabAgent, number: int) -> None:
        lab, name, ending = self._lab, f"trainer-{number}", ENDINGS[number % len(ENDINGS)]
        writes, empty = self._writes(agent), lab.truth()

        def pod_event(first: int, matches: Callable[[Seen], bool]) -> Seen:
            return self._see(self._pods, first, lambda e: e.object["metadata"]["name"] == name and matches(e))

        nrts, events = len(self._nrts.events), len(self._pods.events)
        pod = lab.create_pod(pods.pod(name, pods.Container(cpu=8, memory="16Gi", gpus=1 + number % 4)))
        # Waiting on the watch alone, so that the benchmark takes no CPU from what it measures.
        bound = pod_event(events, lambda _: True)
        pod_event(events, lambda event: pods.phase(event.object) == "Running")
        full = lab.truth()
        safe = self._see(self._nrts, nrts, lambda event: self._matches(event.object, full, or_fuller=True))
        self.samples["bound"].append(safe.at - bound.at)
        time.sleep(_QUIET)

        nrts, events = len(self._nrts.events), len(self._pods.events)
        if ending == "finished":
            lab.exit_containers(pod)
        else:
            lab.delete_pod(pod, force=ending == "force-deleted", wait=False)
        ended = pod_event(events, lambda event: event.type == "DELETED" or pods.is_finished(event.object))
        freed = self._see(self._nrts, nrts, lambda event: self._matches(event.object, empty))
        self.samples[ending].append(freed.at - ended.at)
        time.sleep(_QUIET)
        if ending == "finished":
            lab.delete_pod(pod)
            time.sleep(_QUIET)
        self.samples["writes"].append(self._writes(agent) - writes)

    def _idle(self, agent: LabAgent, seconds: float) -> None:
        process = program_behind(agent.process)
        assert process
        time.sleep(15)  # the kubelet's own checkpoints settle
        requests, cpu = self._requests(agent), _cpu_seconds(process)
        time.sleep(seconds)
        self.samples["idle CPU"].append((_cpu_seconds(process) - cpu) * 60 / seconds)
        verbs = self._requests(agent)[len(requests) :]
        self.samples["idle requests"].append(sum(verb != "watch" for verb in verbs) * 60 / seconds)
        self.samples["idle watches"].append(verbs.count("watch") * 60 / seconds)
        anonymous = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        assert anonymous
        self.samples["memory"].append(int(anonymous[1]) / 1024)

    def bare_writes(self, count: int) -> list[float]:
        """The floor for any updater: from sending a patch of the NRT to a watcher seeing it."""
        zones, times = self._lab.client.get(NRT)["zones"], []
        for number in range(count):
            zones[0]["resources"][0]["available"] = str(-1 - number)  # never what it was
            first, began = len(self._nrts.events), time.monotonic()
            self._lab.client.patch(NRT, {"zones": zones})
            times.append(self._see(self._nrts, first, lambda _: True).at - began)
            time.sleep(0.2)
        return times

    def _requests(self, agent: LabAgent) -> list[str]:
        return [request.verb for request in self._lab.api.requests_by(agent.account.user)]

    def _writes(self, agent: LabAgent) -> int:
        requests = self._lab.api.requests_by(agent.account.user)
        return sum(request.is_write and request.resource == "noderesourcetopologies" for request in requests)

    @staticmethod
    def _see(recorder: Recorder, first: int, matches: Callable[[Seen], bool]) -> Seen:
        if event := recorder.first(first, matches, _PATIENCE):
            return event
        raise TimeoutError(f"no matching event in {_PATIENCE:.0f} s")

    @staticmethod
    def _matches(nrt: Json, truth: Free, *, or_fuller: bool = False) -> bool:
        free = published_free(nrt)
        gaps = [truth[node][name] - free[node][name] for node in truth for name in ("cpu", GPU_RESOURCE)]
        return min(gaps) >= 0 if or_fuller else not any(gaps)


def _cpu_seconds(process: psutil.Process) -> float:
    """From the scheduler's nanoseconds, since clock ticks are too coarse for an idle process."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(stat.read_text().split()[0]) for stat in threads) / 1e9
