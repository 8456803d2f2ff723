"""`topology-agent doctor`."""

import asyncio
import json
import shutil
import textwrap
from dataclasses import asdict, replace
from typing import Any

import click

from agent.cli import host_options
from agent.cli.agent_settings import running_agent
from agent.cli.options import cluster_options
from agent.core.diagnosis.finding import FAULT, Diagnosis
from agent.core.errors import InputError
from agent.core.fabric.hostlist import abridge
from agent.core.text import one_line
from agent.updater.settings import Settings


@click.command("doctor")
@click.option("--cluster", is_flag=True, help="Check the cluster, even in the agent's container.")
@click.option("--node", metavar="NAME", help="Only this node's findings.")
@click.option("-o", "--output", type=click.Choice(["text", "json"], case_sensitive=False), default="text")
@cluster_options
@host_options.sysfs
@host_options.podresources_socket
@click.option("--kubelet-config-uri", metavar="URI", help="file:///PATH or https://HOST:PORT/configz.")
@host_options.nccl_topology
@host_options.driver_root
def command(
    cluster: bool,
    node: str | None,
    output: str,
    kubeconfig: str | None,
    context: str | None,
    **host: str | None,
) -> None:
    """Find what keeps GPU pods from being placed well. Exits 1 on a fault.

    In the agent's container, or with an option that describes a machine, it checks that node. Anywhere
    else it checks the cluster.
    """
    host["nvidia_driver_root"] = host.pop("driver_root")
    given: dict[str, Any] = {name: value for name, value in host.items() if value}
    if cluster and given:
        raise InputError(f"--cluster does not read --{min(given).replace('_', '-')}", "give one of them")
    agent = running_agent()
    if agent and node not in (None, agent.node_name):
        agent = None
    if given or (agent and not (cluster or kubeconfig or context)):
        from agent.cli.doctor_here import diagnose_here

        given |= {name: value for name, value in (("node_name", node), ("kubeconfig", kubeconfig)) if value}
        settings = replace(agent or Settings(), **given)
        if settings.node_name or kubeconfig or context or settings.kubelet_config_uri:
            settings.check()
        elif "sysfs" in given and "podresources_socket" not in given:
            settings = replace(settings, podresources_socket="")  # the tree may be another machine's
        diagnosis = diagnose_here(settings, context, agent_runs=agent is not None)
    else:
        diagnosis = asyncio.run(_diagnose_cluster(kubeconfig, context, node))
    click.echo(json.dumps(asdict(diagnosis), indent=2) if output == "json" else _render(diagnosis))
    click.get_current_context().exit(1 if diagnosis.faults else 0)


async def _diagnose_cluster(kubeconfig: str | None, context: str | None, node: str | None) -> Diagnosis:
    from agent.advice.fleet import read_fleet
    from agent.kube.client import connect

    async with connect(kubeconfig, context) as client:
        fleet = await read_fleet(client)
    whole = fleet.diagnosis
    if node is None:
        return whole
    own = tuple(
        replace(each, nodes=(node,)) for each in whole.findings if node in each.nodes or not each.nodes
    )
    if not own and all(view.name != node for view in fleet.views):
        raise InputError(f"the cluster has no Linux node named {node!r}", "see `kubectl get nodes`")
    return replace(whole, nodes=1, findings=own)


def _render(diagnosis: Diagnosis) -> str:
    width = min(shutil.get_terminal_size((120, 0)).columns, 120)

    def field(name: str, text: str) -> str:
        lead = f"  {name + ':':<7}"
        return textwrap.fill(
            one_line(text), width, initial_indent=lead, subsequent_indent=" " * 9, break_on_hyphens=False
        )

    lines = []
    for finding in diagnosis.findings:
        severity = click.style(finding.severity, "red" if finding.severity == FAULT else "yellow", bold=True)
        count = f"{len(finding.nodes)} nodes: " if len(finding.nodes) > 1 else ""
        where = f" on {count}{one_line(abridge(finding.nodes))}" if finding.nodes else ""
        lines += [
            f"{severity} {finding.check}{where}",
            field("cause", finding.cause),
            field("fix", finding.fix),
            "",
        ]
    lines += [f"Not checked: {one_line(note)}" for note in diagnosis.not_checked]
    counts = {"node": diagnosis.nodes, "fault": diagnosis.faults}
    counts["warning"] = len(diagnosis.findings) - diagnosis.faults
    nodes, faults, warnings = (f"{count} {word}{'s' * (count != 1)}" for word, count in counts.items())
    return "\n".join(
        [*lines, f"Checked {nodes}: {f'{faults}, {warnings}' if diagnosis.findings else 'no findings'}."]
    )
