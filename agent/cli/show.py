"""`topology-agent show`."""

import json
import shutil
import sys
from dataclasses import asdict, replace

import click

from agent.cli import host_options
from agent.cli.options import cluster_options
from agent.cli.show_pods import pods_table, read_audit
from agent.core.affinity.overview import Overview, as_json, overview_of_nrt
from agent.core.errors import InputError, Problem
from agent.core.types import Json
from agent.hardware.files import read_nccl

_COLUMNS = 120  # for a pipe or a file


@click.command("show")
@host_options.sysfs
@click.option("--snapshot", metavar="FILE", help="A file from `topology-agent snapshot`.")
@click.option("--node", metavar="NAME", help="A cluster's node, as its NRT has it, with free counts.")
@click.option("-o", "--output", type=click.Choice(["text", "json"], case_sensitive=False), default="text")
@host_options.nccl_topology
@host_options.driver_root
@host_options.podresources_socket
@cluster_options
def command(
    sysfs: str | None,
    snapshot: str | None,
    node: str | None,
    output: str,
    nccl_topology: str | None,
    driver_root: str,
    podresources_socket: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Show a machine's NUMA zones, its PCIe tree and which NIC is next to which GPU."""
    _check_sources()
    if node:
        overview = _from_cluster(node, kubeconfig, context)
    elif snapshot:
        from agent.hardware.snapshot import read_snapshot

        saved = read_snapshot(snapshot)
        overview = replace(saved, nccl=read_nccl(nccl_topology) or saved.nccl).overview()
    else:
        from agent.hardware.survey import survey
        from agent.hardware.sysfs import Sysfs

        overview = survey(
            Sysfs(host_options.sysfs_root(sysfs)), read_nccl(nccl_topology), driver_root
        ).overview()
    pods = None
    if podresources_socket or not (node or snapshot or sysfs):
        try:
            pods = read_audit(overview, podresources_socket)
        except Problem as problem:
            if podresources_socket:
                raise
            overview = replace(overview, notes=(*overview.notes, f"pods are not shown: {problem}"))
    if output == "json":
        audit = {} if pods is None else {"pods": [asdict(pod) for pod in pods]}
        click.echo(json.dumps(as_json(overview) | audit, indent=2))
    else:
        from agent.cli.show_text import render

        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _COLUMNS
        click.echo(render(overview, width))
        if pods or (pods is not None and overview.devices.gpus):
            click.echo("\n".join(pods_table(pods, overview, width)))


def _check_sources() -> None:
    """An option that would be ignored is refused, lest the answer be taken for another machine's."""
    given = click.get_current_context().params
    sources = [f"--{name}" for name in ("sysfs", "snapshot", "node") if given[name] is not None]
    if len(sources) > 1:
        raise InputError(f"{' and '.join(sources)} each name a machine", "give one of them")
    if sources and not given[sources[0][2:]]:
        raise InputError(f"{sources[0]} is empty", "give it a value, or leave it out to see this machine")
    if not given["node"] and (given["kubeconfig"] or given["context"]):
        raise InputError("a cluster is given, but no node in it", "add --node NAME")
    if given["node"] and given["nccl_topology"]:
        raise InputError("--node shows what the agent published", "give --nccl-topology to the agent")
    if given["podresources_socket"] and (given["node"] or given["snapshot"]):
        raise InputError(f"{sources[0]} does not ask this machine's kubelet", "drop --podresources-socket")
    if given["driver_root"] and (given["node"] or given["snapshot"]):
        raise InputError(f"{sources[0]} does not ask this machine's driver", "drop --nvidia-driver-root")


def _from_cluster(node: str, kubeconfig: str | None, context: str | None) -> Overview:
    import asyncio

    from agent.kube.client import connect
    from agent.kube.errors import NotFound
    from agent.kube.resources import NRTS

    async def fetch() -> Json:
        async with connect(kubeconfig, context) as client:
            return await client.get(NRTS, node)

    try:
        return overview_of_nrt(asyncio.run(fetch()))
    except NotFound:
        raise InputError(
            f"the cluster has no NodeResourceTopology named {node}",
            "check the node's name, and that the agent runs on it",
        ) from None
    except ValueError as error:
        raise InputError(f"the NRT of {node} is damaged: {error}", "let the agent write it again") from error
