"""How often `explain` agrees with the real kubelet.

Each pod goes to the command, which reads the agent's NRT from the API server, and then to the kubelet.
"""

import json
import sys
from collections import Counter
from contextlib import suppress
from itertools import product

import click
from click.testing import CliRunner

from agent.cli.explain import command as explain
from testbed.churn.plan import SINGLE, Setup
from testbed.churn.run import Churn
from testbed.churn.score import Tally, differences
from testbed.churn.workload import random_pod
from testbed.client import Json
from testbed.hardware import GPU_RESOURCE, MIB
from testbed.lab import pods, truth
from testbed.lab.agent import NRT, published_free
from testbed.lab.lab import Lab
from testbed.lab.pods import RDMA_RESOURCE, Container
from testbed.lab.spec import SCOPES
from testbed.processes import wait_for

PLAN = [Setup(*each) for each in product((SINGLE, "restricted"), SCOPES, (2, 4))]

_GRACE = 1.0  # seconds that the NRT gets to catch up. The pod is judged whether it has or not.
_UNITS = {"cpu": 1, "memory": MIB, GPU_RESOURCE: 1, RDMA_RESOURCE: 1}
_COLUMNS = ("pods", "at the edge", "admitted", "agreed", "false fit", "false refusal", "same reason")


class Agreement(Churn):
    def measure(self, total: int) -> None:
        """At least `total` pods, of which at least half are at the edge."""
        while self.tally["pods"] < total or 2 * self.tally["at the edge"] < self.tally["pods"]:
            if self.tally["pods"] > 3 * total:
                raise RuntimeError(f"{self._setup}: too few pairs of pods fell on both sides of the edge")
            while self._rng.random() < 0.025 * len(live := self._live()):
                self.lab.delete_pod(self._rng.choice(live), force=True)
            if 2 * self.tally["at the edge"] < self.tally["pods"]:
                self._straddle()
            else:
                self._try(random_pod(next(self._names), self._rng, self._setup), stays=True)

    def _straddle(self) -> None:
        """Two pods, one unit apart. They are at the edge only if the kubelet takes one and not the other."""
        self._settle()
        zones, rng = list(self.lab.truth().values()), self._rng
        name = rng.choice(("cpu", "cpu", "memory", GPU_RESOURCE, GPU_RESOURCE, RDMA_RESOURCE))
        guaranteed = name in ("cpu", "memory") or rng.random() < 0.6
        wants = {"cpu": rng.randint(2, 4), "memory": rng.randint(2, 4096)}
        roomy = [zone for zone in zones if all(zone[r] // _UNITS[r] >= n for r, n in wants.items())]
        free = sorted(zone[name] // _UNITS[name] for zone in (roomy if guaranteed else zones))
        wide = self._setup.policy != SINGLE and not guaranteed and rng.random() < 0.5
        if (most := sum(free[-2:] if wide else free[-1:])) < (2 if name in wants else 1):
            self.lab.delete_pod(rng.choice(self._live()), force=True)
            return
        shape = rng.choice(("one", "one", "init", "two" if self._setup.scope == "pod" else "one"))
        outcomes = [
            self._try(_edge_pod(next(self._names), wants | {name: amount}, shape, guaranteed))
            for amount in (most, most + 1)
        ]
        self.tally["at the edge"] += 2 * (outcomes == [True, False])

    def _settle(self) -> None:
        wait_for(self._kubelet_has_settled, "the kubelet to settle", 120)
        real, groups = self.lab.truth(), self._memory_groups()

        def gaps() -> dict[str, int]:
            return differences(published_free(self.lab.client.find(NRT)), real, groups)

        with suppress(TimeoutError):
            self.agent.wait_for(lambda: not gaps(), "an exact NRT", _GRACE)
        self._last_gaps = gaps()

    def _try(self, manifest: Json, *, stays: bool = False) -> bool:
        self._settle()
        arguments = ["-f", "-", "-o", "json", "--kubeconfig", str(self.lab.kubeconfig)]
        result = CliRunner().invoke(explain, arguments, json.dumps(manifest), catch_exceptions=False)
        (said,) = json.loads(result.stdout)["pods"][0]["groups"]
        before = self.lab.truth()
        created = self.lab.run_pod(manifest)
        reason = pods.rejection(created)
        fits, admitted = result.exit_code == 0, reason is None
        outcome = "agreed" if fits == admitted else "false fit" if fits else "false refusal"
        self.tally.update(["pods", outcome])
        self.tally["admitted"] += admitted
        self.tally["same reason"] += bool(reason) and said["reason"] == reason
        if fits and admitted and (got := self._memory_zones(created)):
            # The kubelet forgets an init container's memory once a later container starts.
            inits = {
                each["name"] for each in manifest["spec"]["initContainers"] if "restartPolicy" not in each
            }
            placed = {each["container"]: each["zones"] for each in said["placements"]}
            expected = {name: zones for name, zones in placed.items() if name in got or name not in inits}
            self.tally.update(["zones compared", *["same zones"] * (got == expected)])
        if outcome != "agreed":
            self.tally["NRT inexact"] += bool(self._last_gaps)
            what = f"{outcome}: kubelet {reason}, explain {said}, free {before}; NRT less truth"
            self._report(what, self._last_gaps)
        if not (stays and admitted):
            self.lab.delete_pod(created, force=True)
        return admitted

    def _memory_zones(self, pod: Json) -> dict[str, list[str]]:
        """Where the kubelet put each container of a Guaranteed pod."""
        entries = self.lab.checkpoints()[truth.MEMORY_CHECKPOINT].get("entries", {})
        return {
            name: [f"node-{node}" for node in blocks[0]["numaAffinity"]]
            for name, blocks in entries.get(pods.kubelet_uid(pod), {}).items()
        }


def _edge_pod(name: str, wants: dict[str, int], shape: str, guaranteed: bool) -> Json:
    def container(amounts: dict[str, int]) -> Container:
        nics = {RDMA_RESOURCE: amounts[RDMA_RESOURCE]} if amounts.get(RDMA_RESOURCE) else {}
        return Container(amounts["cpu"], f"{amounts['memory']}Mi", amounts.get(GPU_RESOURCE, 0), nics)

    half = {resource: amount // 2 for resource, amount in wants.items()}
    if shape == "two":
        rest = dict(Counter(wants) - Counter(half))
        return pods.pod(name, container(rest), container(half), guaranteed=guaranteed)
    init = [container(wants)] if shape == "init" else []
    return pods.pod(name, container(half if init else wants), init=init, guaranteed=guaranteed)


def agreement(setup: Setup, seed: int, total: int, *, verbose: bool = False) -> Tally:
    with Lab(setup.lab) as lab:
        run = Agreement(lab, setup, f"explain {seed} {setup}", verbose=verbose)
        try:
            run.measure(total)
        finally:
            run.agent.close()
        return run.tally


def _row(name: object, tally: Tally) -> str:
    return f"| {name} | " + " | ".join(str(tally[column]) for column in _COLUMNS) + " |"


@click.command()
@click.option("--seed", default=1, show_default=True)
@click.option("--pods", "total", default=500, show_default=True, help="At least, over all configurations.")
@click.option("--only", default="", help="Only configurations whose description holds this text.")
@click.option("--verbose", is_flag=True, help="With each disagreement, the node's pods and checkpoints.")
def main(seed: int, total: int, only: str, verbose: bool) -> None:
    """Compare `explain` with a real kubelet. Exits 1 below 99% agreement. Needs root."""
    if not (plan := [setup for setup in PLAN if only in str(setup)]):
        raise click.BadParameter(f"no configuration holds {only!r}", param_hint="--only")
    print("| | " + " | ".join(_COLUMNS) + " |\n" + "|---" * (len(_COLUMNS) + 1) + "|")
    everything = Tally()
    for setup in plan:
        everything += (tally := agreement(setup, seed, -(-total // len(plan)), verbose=verbose))
        print(_row(setup, tally), flush=True)
    share = everything["agreed"] / everything["pods"]
    print(_row("all", everything))
    print(f"\nAgreement {share:.1%}. Disagreements while the NRT was inexact: {everything['NRT inexact']}.")
    print(f"Same zones for {everything['same zones']} of {everything['zones compared']} Guaranteed pods.")
    sys.exit(0 if share >= 0.99 else 1)
