"""A stream of GPU pods through the real NodeResourceTopologyMatch scheduler, onto the real kubelet."""

import json
import random
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from testbed.client import Json
from testbed.hardware import GPU_RESOURCE
from testbed.lab import pods
from testbed.lab.agent import LabAgent
from testbed.lab.lab import Lab
from testbed.lab.namespaces import LabDaemon
from testbed.lab.recorder import Recorder

_COLLECTION = "/api/v1/namespaces/default/pods"
_PLUGIN = "NodeResourceTopologyMatch"
_SIZES = (1, 1, 2, 2, 3, 4)
_LIFETIME = (2.0, 8.0)
_LOAD = 1.13  # of the node's GPUs, so that some pods must wait
_PATIENCE = 40.0  # seconds with nothing running, after which waiting pods count as never bound


@dataclass(frozen=True)
class Mode:
    name: str
    plugin_args: Json
    agent_flags: Mapping[str, str] = field(default_factory=dict)


MODES = (
    Mode(
        "cache 1 s, --scheduler-cache-resync=1s",
        {"cacheResyncPeriodSeconds": 1},
        {"scheduler-cache-resync": "1s"},
    ),
    Mode("cache 1 s", {"cacheResyncPeriodSeconds": 1}),
    Mode("cache off", {"cacheResyncPeriodSeconds": 0}),
    Mode("discardReservedNodes", {"discardReservedNodes": True}),
)


@dataclass
class Outcome:
    rejected: list[str] = field(default_factory=list)  # the kubelet's reasons
    never_bound: int = 0
    waits: list[float] = field(default_factory=list)  # per pod, the longest that it waited while it fitted


def stream(scheduler: Path, mode: Mode, seed: int, count: int) -> Outcome:
    with Lab() as lab, LabAgent(lab, mode.agent_flags) as agent:
        # As on any real node. The cache never resyncs a node that has no pod.
        lab.run_pod(pods.pod("resident", guaranteed=False, namespace="default"))
        agent.wait_for_line("NRT")
        daemon = _start_scheduler(lab, scheduler, mode)
        try:
            return _Stream(lab, random.Random(seed), count).run()
        finally:
            daemon.kill()


def _start_scheduler(lab: Lab, program: Path, mode: Mode) -> LabDaemon:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(lab.api.inside(lab.kubeconfig))},
        "leaderElection": {"leaderElect": False},
        "profiles": [
            {
                "schedulerName": "default-scheduler",
                "plugins": {"multiPoint": {"enabled": [{"name": _PLUGIN}]}},
                "pluginConfig": [{"name": _PLUGIN, "args": mode.plugin_args}],
            }
        ],
    }
    file = lab.workdir / "scheduler.json"
    file.write_text(json.dumps(config))
    daemon = LabDaemon([program, f"--config={file}", "--secure-port=0"], lab.namespaces)
    canary = lab.client.create(_COLLECTION, pods.pod("canary", guaranteed=False))
    daemon.wait_until(lambda: "nodeName" in lab.client.get(f"{_COLLECTION}/canary")["spec"])
    lab.delete_pod(canary)
    return daemon


class _Stream:
    def __init__(self, lab: Lab, rng: random.Random, count: int) -> None:
        self._lab = lab
        self._recorder = Recorder(lab.client, _COLLECTION)
        gap = sum(_SIZES) / len(_SIZES) * sum(_LIFETIME) / 2 / (_LOAD * len(lab.spec.host.gpus))
        self._plan = [
            (rng.expovariate(1 / gap), rng.choice(_SIZES), rng.uniform(*_LIFETIME)) for _ in range(count)
        ]
        self._fitting_since: dict[str, float] = {}
        self._waits: dict[str, float] = {}
        self._cleared: set[str] = set()

    def run(self) -> Outcome:
        due = busy_at = time.monotonic()
        upcoming = list(enumerate(self._plan))
        while True:
            now = time.monotonic()
            while upcoming and now >= due:
                number, (gap, gpus, lifetime) = upcoming.pop(0)
                container = pods.Container(cpu=8 * gpus, memory="16Gi", gpus=gpus, run_for=round(lifetime, 1))
                self._lab.client.create(_COLLECTION, pods.pod(f"job-{number}", container))
                due += gap
            seen = {event.object["metadata"]["name"]: event.object for event in self._recorder.events[:]}
            jobs = {name: pod for name, pod in seen.items() if name.startswith("job-")}
            waiting = {name: pod for name, pod in jobs.items() if "nodeName" not in pod["spec"]}
            running = [pod for name, pod in jobs.items() if name not in waiting and not pods.is_finished(pod)]
            self._time_waits(waiting, now)
            self._delete_half_of_the_finished(jobs)
            busy_at = now if running or upcoming else busy_at
            if len(jobs) == len(self._plan) and (not (waiting or running) or now - busy_at > _PATIENCE):
                rejected = list(filter(None, map(pods.rejection, jobs.values())))
                return Outcome(rejected, len(waiting), [self._waits.get(name, 0) for name in jobs])
            time.sleep(0.1)

    def _time_waits(self, waiting: Mapping[str, Json], now: float) -> None:
        """A pod fits while some zone has its GPUs, by the kubelet's checkpoint."""
        room = max(zone[GPU_RESOURCE] for zone in self._lab.truth().values()) if waiting else 0
        fitting = (name for name, pod in waiting.items() if _gpus(pod) <= room)
        self._fitting_since = {name: self._fitting_since.get(name, now) for name in fitting}
        for name, since in self._fitting_since.items():
            self._waits[name] = max(self._waits.get(name, 0), now - since)

    def _delete_half_of_the_finished(self, jobs: Mapping[str, Json]) -> None:
        for name, pod in jobs.items():
            if pods.is_finished(pod) and int(name.removeprefix("job-")) % 2 and name not in self._cleared:
                self._cleared.add(name)
                self._lab.delete_pod(pod, wait=False)


def _gpus(pod: Json) -> int:
    return int(pod["spec"]["containers"][0]["resources"]["limits"][GPU_RESOURCE])


def table(results: Mapping[str, list[Outcome]]) -> str:
    lines = [f"{'Scheduler':<40} pods  rejected  never bound  waited over 5 s  longest wait while fitting"]
    for name, outcomes in results.items():
        waits = [wait for outcome in outcomes for wait in outcome.waits]
        reasons = Counter(reason for outcome in outcomes for reason in outcome.rejected)
        unbound, late = sum(outcome.never_bound for outcome in outcomes), sum(wait > 5 for wait in waits)
        lines.append(
            f"{name:<40} {len(waits):>4} {reasons.total():>9} {unbound:>12} {late:>16} {max(waits):>25.1f} s"
        )
        lines += (f"  {count} rejected with {reason}" for reason, count in reasons.most_common())
    return "\n".join(lines)
