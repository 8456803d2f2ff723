"""`topology-agent recipe`: Helm values for a platform."""

import json
import re
import textwrap

import click
import yaml

from agent.cli.options import cluster_options
from agent.core.errors import InputError
from agent.core.text import one_line
from agent.recipes.resolver import Criteria, overlays, parse_version, resolve
from agent.recipes.tolerations import parse_toleration

_NFD_NOTE = (
    "Values for node-feature-discovery's own chart. If its updater is on today, these delete its CRD and "
    "every NodeResourceTopology, unless you first follow docs/moving-from-nfd.md."
)


def _names(layer: str) -> str:
    return ", ".join(overlays()[layer])


@click.command()
@click.option("--service", type=str.lower, metavar="NAME", help=f"{_names('services')}.")
@click.option("--accelerator", type=str.lower, metavar="NAME", help=f"{_names('accelerators')}.")
@click.option("--intent", type=str.lower, metavar="NAME", help=f"{_names('intents')}. Required.")
@click.option(
    "--os", "system", type=str.lower, metavar="NAME", help="The nodes' system; eks before 1.33 needs it."
)
@click.option("--kubernetes-version", metavar="VERSION", help="That of the oldest kubelet.")
@click.option(
    "--accelerated-node-toleration",
    "accelerated",
    multiple=True,
    metavar="K=V:EFFECT",
    help="A GPU node's taint.",
)
@click.option(
    "--system-node-toleration", "on_system", multiple=True, metavar="K=V:EFFECT", help="Another node's taint."
)
@click.option(
    "--component",
    type=click.Choice(["topology-agent", "nfd"]),
    default="topology-agent",
    help="Whose chart the values are for.",
)
@cluster_options
def command(
    service: str | None,
    accelerator: str | None,
    intent: str | None,
    system: str | None,
    kubernetes_version: str | None,
    accelerated: tuple[str, ...],
    on_system: tuple[str, ...],
    component: str,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Print Helm values for a platform.

    A service or accelerator that is left out is read from the cluster. Tolerations may be repeated, and
    replace the default, which tolerates every taint.
    """
    if not intent:
        raise InputError(
            "the intent cannot be read from a cluster", f"pass --intent, one of {_names('intents')}"
        )
    tolerations = [[parse_toleration(taint) for taint in taints] for taints in (accelerated, on_system)]
    version = parse_version(kubernetes_version or "")
    if kubernetes_version and not version:
        raise InputError(f"{kubernetes_version!r} is not a Kubernetes version", "write it as 1.33 or v1.33.4")

    if service and accelerator and not (kubeconfig or context):
        criteria = Criteria(service, accelerator, intent, system, version, version)
    else:
        import asyncio

        from agent.recipes.detect import detect
        from agent.recipes.survey import survey

        nodes, server = asyncio.run(survey(kubeconfig, context))
        given = {"service": service, "accelerator": accelerator, "os": system}
        criteria, basis = detect(nodes, given, intent, server=server, stated=version)
        for line in basis:
            click.echo(one_line(line), err=True)

    recipe = resolve(criteria, *tolerations)
    for warning in recipe.warnings:
        click.echo(f"warning: {one_line(warning)}", err=True)
    values, notes = (recipe.nfd, (_NFD_NOTE,)) if component == "nfd" else (recipe.agent, recipe.notes)
    for note in (f"Recipe {criteria.name}, for Kubernetes {recipe.minimum} and later.", *notes):
        click.echo(
            textwrap.fill(note, 100, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)
        )
    click.echo(_as_yaml(values), nl=False)


def _as_yaml(values: object) -> str:
    """Helm reads a bare y, n or 1e3 as a boolean or a number. PyYAML does not, and would add no quotes."""

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[yYnN]$|[0-9]"), list("yYnN0123456789")
    )
    # By way of JSON, so that a list used twice is not printed as an alias.
    return yaml.dump(json.loads(json.dumps(values)), Dumper=Dumper, sort_keys=False)
