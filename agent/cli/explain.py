"""`topology-agent explain`."""

import gc
import json

import click

from agent.advice.explain.answer import Answer, answer, as_json
from agent.advice.explain.files import read_fleet, read_workloads
from agent.advice.explain.text import render
from agent.cli.options import cluster_options
from agent.core.errors import InputError
from agent.core.fit.judge import Fleet
from agent.core.fit.workloads import Workload
from agent.kube.documents import STDIN


@click.command("explain")
@click.argument("pod", required=False)
@click.option("-f", "--filename", "files", metavar="FILE", multiple=True, help="A manifest; - for stdin.")
@click.option("-n", "--namespace", metavar="NAME", help="Of POD, in place of the context's.")
@click.option("--nrt", metavar="FILE", help="Saved NRTs, with or without Nodes, in place of the cluster's.")
@click.option("--node", "nodes", metavar="NAME", multiple=True, help="Only this node. May be repeated.")
@click.option("--all", "everything", is_flag=True, help="Every answer and node name, however many.")
@click.option("-o", "--output", type=click.Choice(["text", "json"], case_sensitive=False), default="text")
@cluster_options
def command(
    pod: str | None,
    files: tuple[str, ...],
    namespace: str | None,
    nrt: str | None,
    nodes: tuple[str, ...],
    everything: bool,
    output: str,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Say where a live POD or a manifest fits, and why not elsewhere.

    Exits 0 if each pod fits somewhere, 1 if one fits nowhere, and 2 if there is no answer.
    """
    if bool(pod) == bool(files):
        raise InputError(
            f"{'both a pod and a file are' if pod else 'no pod is'} given", "give POD or -f FILE"
        )
    if [*files, nrt].count(STDIN) > 1:
        raise InputError("standard input is named twice", "put one of the inputs in a file")
    gc.disable()  # a large cluster is millions of small objects, none of them in cycles
    click.get_current_context().call_on_close(gc.enable)
    click.get_current_context().call_on_close(gc.freeze)  # or exiting would search them all
    workloads = read_workloads(files) if files else []
    fleet = None if nrt is None else read_fleet(nrt)
    if pod or fleet is None:
        answers = _ask_cluster(pod, namespace, workloads, fleet, nodes, kubeconfig, context)
    else:
        answers = _answers(workloads, fleet, nodes)
    if output == "json":
        click.echo(json.dumps(as_json(answers), indent=2))
    else:
        click.echo(render(answers, everything=everything))
    if open_ := [each for each in answers if not (each.count(True) or each.count(False))]:
        raise InputError(f"no node could be judged for {open_[0].workload.name}", "see the reasons above")
    click.get_current_context().exit(0 if all(each.count(True) for each in answers) else 1)


def _ask_cluster(
    pod: str | None,
    namespace: str | None,
    workloads: list[Workload],
    saved: Fleet | None,
    nodes: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
) -> list[Answer]:
    import asyncio

    from agent.advice.explain.live import check_room, fetch_fleet, fetch_workloads
    from agent.kube.client import connect

    kind, _, name = (pod or "").rpartition("/")
    if pod and (not name or kind.lower() not in ("", "po", "pod", "pods")):
        fix = "give NAME and --namespace, or pipe `kubectl get KIND/NAME -o yaml` into `-f -`"
        raise InputError(f"{pod} does not name a pod", fix)

    async def fetch() -> list[Answer]:
        async with connect(kubeconfig, context) as client:
            found = await fetch_workloads(client, name, namespace) if pod else workloads
            answers = _answers(found, saved or await fetch_fleet(client, found), nodes)
            return answers if saved else await check_room(client, answers)

    return asyncio.run(fetch())


def _answers(workloads: list[Workload], fleet: Fleet, nodes: tuple[str, ...]) -> list[Answer]:
    if missing := sorted(set(nodes) - fleet.listings.keys()):
        raise InputError(f"there is no NRT named {missing[0]}", "check --node, and that the agent runs there")
    asked = fleet.only(nodes)
    return [answer(workload, asked) for workload in workloads]
