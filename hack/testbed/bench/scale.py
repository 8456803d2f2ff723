"""How the agent's cost grows with its node and with the cluster, and what a cluster's agents cost."""

import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import click

from testbed.agent_process import AgentProcess
from testbed.apiserver import ApiServer, rule
from testbed.bench.scale_fleet import anonymous_mib, cpu_seconds, hold_watches
from testbed.bench.workload import Size, copy_node, fill, full_pod, running, sized_node, status_path
from testbed.client import Json
from testbed.crds import NRTS, install_crd
from testbed.fake_kubelet import device, listed_pod, memory_block
from testbed.hardware import GIB, GPU_RESOURCE
from testbed.lab.pods import Container
from testbed.nrt import amounts
from testbed.simulated_node import SimulatedNode

_SIZES = {"1x": Size(110, 200, 2), "5x": Size(550, 1000, 8), "10x": Size(1100, 2000, 16)}
_RULES = [
    rule("", "pods nodes", "list watch"),
    rule("topology.node.k8s.io", "noderesourcetopologies", "get list watch create patch"),
]
_REST = 0.35  # after each event, so that the agent is done with it and sees no burst

Figures = dict[str, float]


def _until(events: Iterator[Json], wanted: Callable[[list[int]], bool]) -> float:
    """When the NRT's free GPUs, by zone, were first as wanted."""
    for event in events:
        if wanted(amounts(event["object"], GPU_RESOURCE)):
            return time.perf_counter()
    raise TimeoutError("the NRT never showed the GPUs expected")


def _live_once(node: SimulatedNode, events: Iterator[Json], name: str, *, init: bool) -> tuple[float, float]:
    """A GPU pod is bound, runs and is deleted: three events. Returns the NRT's lag at either end."""
    manifest, others = (
        full_pod(name, Container(2, GIB, gpus=1), init=init, guaranteed=True),
        node.kubelet.pods,
    )
    held = {
        "devices": [device("GPU-0", 0)],
        "cpu_ids": node.host.cores(0)[1],
        "memory": [memory_block(GIB, 0)],
    }
    began = time.perf_counter()
    node.bind_pod(manifest)
    node.kubelet.pods = [*others, listed_pod(name, held | {"name": "app-0"})]
    bound = _until(events, lambda free: free[0] == 3) - began
    node.api.client.patch(status_path(manifest), running(manifest))
    time.sleep(_REST)
    began = time.perf_counter()
    node.delete_pod(name)
    deleted = _until(events, lambda free: set(free) == {4}) - began
    time.sleep(_REST)
    return bound, deleted


def _flap(node: SimulatedNode, count: int) -> None:
    """A pod's readiness changes, which is no news for the NRT."""
    manifest = node.api.client.get(f"/api/v1/namespaces/default/pods/{node.name}-0")
    for number in range(count):
        node.api.client.patch(status_path(manifest), running(manifest, ready=bool(number % 2)))
        time.sleep(_REST / 2)


def _measure(node: SimulatedNode, label: str, pods: int) -> Figures:
    api = node.api
    account = api.service_account(f"agent-{label}", _RULES)
    if node.nrt():
        api.client.delete(node.nrt_path)
    version = api.client.get(NRTS, limit="1")["metadata"]["resourceVersion"]
    watch = api.client.watch(NRTS, 300, fieldSelector=f"metadata.name={node.name}", resourceVersion=version)
    flags = node.agent_flags() | {"kubeconfig": account.kubeconfig}
    began = time.perf_counter()
    with closing(watch) as events, AgentProcess(node.name, flags) as agent:
        pid = agent.process.pid
        start = _until(events, lambda free: free == [4] * len(node.host.node_ids)) - began
        figures = {"Start to first NRT, ms": start * 1000, "… CPU, ms": cpu_seconds(pid) * 1000}
        if not pods:
            return figures
        time.sleep(1)
        cpu = cpu_seconds(pid)
        lags = [_live_once(node, events, f"{label}-job-{n}", init=n % 5 == 4) for n in range(pods)]
        figures["Pod bound to NRT, median ms"] = statistics.median(lag for lag, _ in lags) * 1000
        figures["Pod deleted to NRT, median ms"] = statistics.median(lag for _, lag in lags) * 1000
        figures["… CPU per pod event, ms"] = (cpu_seconds(pid) - cpu) * 1000 / (3 * pods)
        cpu = cpu_seconds(pid)
        _flap(node, 2 * pods)
        figures["CPU per change of readiness, ms"] = (cpu_seconds(pid) - cpu) * 1000 / (2 * pods)
        figures["Anonymous memory, MiB"] = anonymous_mib(pid)
    requests = api.requests_by(account.user)
    writes = sum(request.is_write for request in requests)
    return figures | {"API reads and watches": len(requests) - writes, "API writes": writes}


@click.command()
@click.option("--pods", type=click.IntRange(1), default=10, help="That come and go at each size.")
@click.option("--nodes", type=click.IntRange(0), default=5000, help="In the cluster; 0 leaves that part out.")
@click.option("--patience", type=click.FloatRange(1), default=180, help="Seconds to start idle agents in.")
@click.option("--window", type=click.FloatRange(1), default=60, help="Seconds; a bookmark is due every 60.")
def main(pods: int, nodes: int, patience: float, window: float) -> None:
    """Print the agent's cost on nodes of three sizes and in a large cluster, and the API server's load."""
    load = os.getloadavg()[0]
    columns: dict[str, Figures] = {}
    fleet: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as scratch, ApiServer(Path(scratch)) as api, ExitStack() as stack:
        install_crd(api.client)
        made: list[SimulatedNode] = []
        for label, size in _SIZES.items():
            made.append(node := stack.enter_context(sized_node(api, f"node-{label}", Path(scratch), size)))
            fill(node, size.pods)
            _measure(node, "warm-up", 0)
            columns[label] = _measure(node, label, pods)
        columns["10x / 1x"] = {row: value / columns["1x"][row] for row, value in columns["10x"].items()}
        if nodes:
            names = [node.name for node in made] + [f"gpu{n:05}" for n in range(len(made), nodes)]
            copy_node(api, api.client.get(made[0].nrt_path), names[len(made) :])
            columns[f"1x, {len(names):,} Nodes"] = _measure(made[0], "crowd", pods)
            account = api.service_account("fleet", _RULES)
            fleet = asyncio.run(hold_watches(api, account, names, patience, window))
    click.echo("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for row in columns["1x"]:
        cells = (f"{round(column[row], 1):g}" for column in columns.values())
        click.echo(f"| {row} | " + " | ".join(cells) + " |")
    for row, text in fleet.items():
        click.echo(f"| {row} {'| ' * len(columns)}{text} |")
    sizes = "; ".join(
        f"{label}: {p:,} pods, {d:,} device ids, {z} zones" for label, (p, d, z) in _SIZES.items()
    )
    click.echo(f"\n{sizes}\n{os.cpu_count()} cores, load average {load:.1f} at the start")
