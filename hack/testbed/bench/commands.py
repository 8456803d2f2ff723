"""Times `--help`, `show`, `snapshot` and `recipe` as whole processes, on a small input and a large one."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from testbed.agent_process import SCRIPTS, AgentProcess
from testbed.apiserver import ApiServer
from testbed.bench.discovery import median_ms
from testbed.bench.workload import copy_node
from testbed.crds import install_crd
from testbed.fabrics import NODES
from testbed.hardware import HostSpec, write_vfs
from testbed.simulated_node import SimulatedNode

_SMALL = HostSpec(cores_per_node=48)
_LARGE = HostSpec(node_ids=tuple(range(16)), cores_per_node=24, gpus_per_node=2, nics_per_node=3)
_VFS = 16  # of each NIC of the large host
_FEW_NODES = 12

Command = list[str | Path]


def _commands(node: SimulatedNode) -> dict[str, Command]:
    """In an order in which the snapshot is written before it is read."""
    program, saved = SCRIPTS / "topology-agent", node.folder / "snapshot.json"
    host: Command = ["--sysfs", node.sysfs]
    cluster: Command = ["--kubeconfig", node.api.kubeconfig]
    recipe: Command = [program, "recipe", "--intent=training"]
    return {
        "Python alone": [sys.executable, "-c", ""],
        "`--help`": [program, "--help"],
        "`show`": [program, "show", *host],
        "`show -o json`": [program, "show", "-o", "json", *host],
        "`snapshot`": [program, "snapshot", "-o", saved, *host],
        "`show --snapshot`": [program, "show", "--snapshot", saved],
        "`show --node`": [program, "show", "--node", node.name, *cluster],
        "`recipe`, offline": [*recipe, "--service=eks", "--accelerator=h100"],
        "`recipe`, from the cluster": [*recipe, *cluster],
    }


def _grow_cluster(api: ApiServer, model: SimulatedNode, size: int) -> None:
    """With copies of the model's NRT."""
    present = len(api.client.get(NODES)["items"])
    copy_node(api, api.client.get(model.nrt_path), [f"gpu{number:05}" for number in range(present, size)])


def _publish(node: SimulatedNode) -> None:
    with AgentProcess(node.name, node.agent_flags()) as agent:
        agent.wait_for(node.nrt, "the NRT", timeout=300)
    node.api.client.delete(node.path)  # or `recipe` would refuse a cluster that is only partly on EKS


def _time(command: Command, runs: int) -> str:
    run = partial(subprocess.run, command, capture_output=True, text=True)
    if (first := run()).returncode:  # it also compiles what the command imports
        raise click.ClickException(f"{command} failed: {first.stderr}")
    cpu, wall = median_ms(partial(run, check=True), runs)
    return f"{wall:,.0f} ({cpu:,.0f})"


@click.command()
@click.option("--runs", type=click.IntRange(1), default=5)
@click.option("--nodes", type=click.IntRange(_FEW_NODES), default=5000, help="In the large cluster.")
def main(runs: int, nodes: int) -> None:
    """Print each command's median wall time and CPU time, from start to exit."""
    load = os.getloadavg()[0]
    rows: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch, ApiServer(Path(scratch)) as api:
        install_crd(api.client)
        with (
            SimulatedNode(api, "small", Path(scratch, "small"), _SMALL) as small,
            SimulatedNode(api, "large", Path(scratch, "large"), _LARGE) as large,
        ):
            for nic in _LARGE.nics:
                write_vfs(large.sysfs, nic, _VFS)
            _publish(small)
            _publish(large)
        for node, size in ((small, _FEW_NODES), (large, nodes)):
            _grow_cluster(api, small, size)
            for name, command in _commands(node).items():
                rows.setdefault(name, []).append(_time(command, runs))
    click.echo("| Wall ms (CPU ms) | Small | Large |\n|---|---|---|")
    for name, cells in rows.items():
        click.echo(f"| {name} | {' | '.join(cells)} |")
    click.echo()
    for label, host, vfs, size in (("Small", _SMALL, 0, _FEW_NODES), ("Large", _LARGE, _VFS, nodes)):
        click.echo(
            f"{label}: {len(host.node_ids)} zones, {len(host.cpus)} CPUs, {len(host.gpus)} GPUs, "
            f"{len(host.nics)} NICs, {len(host.nics) * vfs} VFs; {size:,} Nodes with NRTs"
        )
    click.echo(f"{os.cpu_count()} cores, load average {load:.1f} at the start")
