"""The real agent on a busy simulated node, with each of its writes checked against what is held."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from uuid import uuid4

from testbed.agent_process import AgentProcess
from testbed.apiserver import ApiServer
from testbed.client import Json
from testbed.fake_kubelet import device
from testbed.faults.proxy import Exchange, FaultProxy
from testbed.hardware import GPU_RESOURCE, HostSpec
from testbed.lab.agent import AGENT_RULES
from testbed.lab.pods import Container, pod
from testbed.nrt import amounts, attributes
from testbed.simulated_node import SimulatedNode

HOST = HostSpec(cores_per_node=8)
WATCHES = 3
# Root, like the chart's pod, without the capability that overrides file modes.
_UNPRIVILEGED = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()

Free = dict[str, list[int]]  # per resource, by zone


class WrongBehaviour(AssertionError):
    pass


def require(condition: object, what: str) -> None:
    if not condition:
        raise WrongBehaviour(f"expected {what}")


@dataclass(frozen=True)
class Scenario:
    """`run` causes the fault, ends it, and returns the seconds from then until the NRT was right."""

    run: Callable[["Rig"], float]
    bound: float
    slow: bool = False  # it waits out one of the agent's longer time limits
    alone: bool = False  # it disturbs the API server's other clients
    flags: Mapping[str, object] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.run.__name__


class Rig:
    """Use as a context manager. Leaving it raises if the agent has exited or written anything wrong.

    The safety poll is off unless `flags` bring it back, so that it cannot hide a missed event.
    """

    def __init__(
        self, api: ApiServer, folder: Path, flags: Mapping[str, object] | None = None, linger: float = 0
    ) -> None:
        name = f"gpu-{uuid4().hex[:8]}"
        self.api = api
        self.node = SimulatedNode(api, name, folder / name, HOST, namespace=name)
        self.proxy = FaultProxy(api, self._check)
        self.free: Free = {GPU_RESOURCE: [4, 4], "cpu": [14, 16]}
        self.policy = "single-numa-node"
        self.has_rival = False
        self.writes: list[Json] = []
        self.wrong: list[str] = []
        self._flags = flags or {}
        self._linger = linger
        self._pods: dict[str, int] = {}  # name -> GPUs
        # A write may lag a change, but never go back behind what the agent was seen to know.
        self._known: list[tuple[Free, str]] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            node = stack.enter_context(self.node)
            stack.enter_context(self.proxy)
            self.account = self.api.service_account("agent", AGENT_RULES, node.namespace)
            self.kubeconfig = self.proxy.write_kubeconfig(node.folder / "kubeconfig", self.account.token)
            # List shows one of its three GPUs, so an agent that forgets the other two is caught.
            hider = pod(
                "hider", Container(gpus=1), init=[Container(gpus=3)], guaranteed=False, namespace=node.name
            )
            node.run_pod(hider, {"devices": [device("GPU-0", 0)]})
            self.change(GPU_RESOURCE, 0, -3)
            self.add_pod("first")
            self.forget_the_past()
            flags = {**node.agent_flags(), "kubeconfig": self.kubeconfig, "sleep-interval": 0, **self._flags}
            self.agent = stack.enter_context(AgentProcess(node.name, flags, prefix=_UNPRIVILEGED))
            self.until_right(timeout=120)
            self.until(lambda: self.agent.lines("created NRT"), "the answer to the first write")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._stack:
            if not failure:
                self._check_conduct()

    def add_pod(self, name: str, gpus: int = 1) -> None:
        """A pod in the second zone."""
        self._count(gpus, -1)
        self._pods[name] = gpus
        self.node.add_pod(name, numa=1, gpus=gpus, cpus=2)

    def delete_pod(self, name: str) -> None:
        self._count(self._pods.pop(name), 1)
        self.node.delete_pod(name)

    def change(self, resource: str, zone: int, by: int) -> None:
        """Call it just before the truth changes."""
        changed = [amount + by * (index == zone) for index, amount in enumerate(self.free[resource])]
        self.free = self.free | {resource: changed}
        self._known.append((self.free, self.policy))

    def linger(self) -> None:
        """In a benchmark a fault lasts until the agent's retries are as slow as they get."""
        time.sleep(self._linger)

    def until(self, condition: Callable[[], object], what: str, timeout: float = 40) -> float:
        """Seconds until it holds. The default limit is below the agent's own fallbacks of 60 and 90 s."""
        began = time.monotonic()
        self.agent.wait_for(condition, what, timeout)
        return time.monotonic() - began

    def until_right(self, timeout: float = 40) -> float:
        took = self.until(self.is_right, f"{self.free} under {self.policy}", timeout)
        self.forget_the_past()
        return took

    def forget_the_past(self) -> None:
        """From now on a write is wrong if it is freer than the present truth."""
        self._known = [(self.free, self.policy)]

    def until_failing(self, part: str, *words: str) -> None:
        """The log and the metrics tell of it, and the liveness probe asks for no restart."""
        self.agent.wait_for_line(f"{part}:", *words, "fix:", timeout=40)
        self.until(lambda: self.agent.metric("topology_agent_failing", part=part), f"{part} to be failing")
        require(self.agent.status("/healthz") == 200, "/healthz to pass")

    def until_watching(self, timeout: float = 40) -> float:
        return self.until(lambda: self.proxy.open_watches == WATCHES, "all watches", timeout)

    def is_right(self) -> bool:
        if not (nrt := self.node.nrt()):
            return False
        owners = [owner["uid"] for owner in nrt["metadata"].get("ownerReferences", [])]
        return (
            all(amounts(nrt, resource) == free for resource, free in self.free.items())
            and attributes(nrt).get("topologyManagerPolicy") == self.policy
            and owners == [self.api.client.get(self.node.path)["metadata"]["uid"]]
        )

    def requests_since(self, moment: float) -> list[Exchange]:
        return [exchange for exchange in self.proxy.exchanges if exchange.at >= moment]

    def _count(self, gpus: int, sign: int) -> None:
        self.change(GPU_RESOURCE, 1, sign * gpus)
        self.change("cpu", 1, sign * 2)

    def _check(self, stored: Json) -> None:
        if stored["kind"] != "NodeResourceTopology":
            return
        self.writes.append(stored)
        known = [*self._known, (self.free, self.policy)]
        for resource in self.free:
            most = [max(zone) for zone in zip(*(free[resource] for free, _ in known), strict=True)]
            written = amounts(stored, resource)
            if len(written) != len(most) or any(map(int.__gt__, written, most)):
                self.wrong.append(f"{resource} {written} with at most {most} free")
        if (policy := attributes(stored).get("topologyManagerPolicy")) not in {each for _, each in known}:
            self.wrong.append(f"policy {policy}")
        if [owner["kind"] for owner in stored["metadata"].get("ownerReferences", [])] != ["Node"]:
            self.wrong.append("no Node as its owner")

    def _check_conduct(self) -> None:
        agent = self.agent
        self.until(lambda: not agent.metric("topology_agent_failing"), "nothing to be failing", timeout=100)
        require(agent.is_running and "Traceback" not in agent.log, f"no crash:\n{agent.log}")
        require(self.writes and not self.wrong, f"only right writes, not {self.wrong}:\n{agent.log}")
        require(self.has_rival or not agent.lines("another writer"), f"no talk of a rival:\n{agent.log}")
        require(agent.status("/readyz") == 200, "/readyz to pass")
