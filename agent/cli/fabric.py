"""`topology-agent fabric`: render, run and purge."""

import os
import signal
from collections.abc import Callable
from typing import Any, TypeVar

import click

from agent.cli.goflags import duration
from agent.cli.options import cluster_options
from agent.core.errors import InputError
from agent.core.fabric.vocabulary import ATTRIBUTES
from agent.core.text import one_line
from agent.fabric.settings import Settings
from agent.service.logs import LOG_FORMATS, configure_logs

F = TypeVar("F", bound=Callable[..., Any])

_DEFAULT = Settings()
_OUTPUTS = ("yaml", "tree", "slurm-tree", "slurm-block")


def _seconds(text: str) -> float:
    try:
        if text.lstrip().startswith("-"):
            raise ValueError("a duration that is not negative")
        return duration(text)
    except ValueError as error:
        raise ValueError(f"{text!r} is not {error}") from None


def _setting(flag: str, text: str, **details: Any) -> Callable[[F], F]:
    """An option whose default is that of the field of its name in Settings."""
    default = getattr(_DEFAULT, flag.partition("/")[0].removeprefix("--").replace("-", "_"))
    if isinstance(default, tuple):
        details["multiple"] = True
    elif details.get("metavar") == "DURATION":
        default, details["type"] = f"{default}s", _seconds
    return click.option(flag, default=default, show_default=bool(default), help=text, **details)


def _options(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


_OWNER = (
    _setting("--nfd-namespace", "The namespace that nfd-master runs in.", metavar="NAME"),
    _setting("--instance", "Marks the objects as this installation's.", metavar="NAME"),
)
_SOURCES = (
    _setting("--model", "A topograph model.", metavar="FILE"),
    _setting("--ibnetdiscover", "What ibnetdiscover printed.", metavar="FILE"),
    _setting("--exclude-adapter", "Leave out a host, a device or 'HOST DEVICE'. Repeatable.", metavar="GLOB"),
    _setting("--tier-label", "A Node label that names a switch. Repeat it, nearest first.", metavar="KEY"),
    _setting("--domain-label", "A Node label that names an accelerator domain. Repeatable.", metavar="KEY"),
    _setting("--node-selector", "Only these nodes, as in kubectl's -l.", metavar="SELECTOR"),
    _setting(
        "--names",
        "leaf, spine and core, or fabric-tier-N.",
        type=click.Choice(list(ATTRIBUTES), case_sensitive=False),
    ),
)


@click.group("fabric")
def command() -> None:
    """Publish which nodes share an NVLink domain, a leaf, a spine and a core."""


@command.command()
@click.option("--nodes", metavar="FILE", help="What `kubectl get nodes -o json` printed.")
@_options(*_SOURCES, *_OWNER)
@click.option(
    "-o", "--output", type=click.Choice(_OUTPUTS, case_sensitive=False), default="yaml", show_default=True
)
def render(nodes: str | None, output: str, **given: Any) -> None:
    """Print the NFD objects, a drawing or Slurm's topology.conf, from files."""
    from agent.fabric import render

    settings = Settings(**given)
    if nodes is None and settings.model is None and settings.ibnetdiscover is None:
        raise InputError("there is no source", "pass --nodes, --model or --ibnetdiscover")
    if nodes is None and (settings.node_selector or settings.tier_label or settings.domain_label):
        raise InputError("labels and selectors need Nodes to act on", "pass --nodes")
    text, warnings = render.render(render.load(settings, nodes), settings, output)
    for warning in warnings:
        click.echo(f"warning: {one_line(warning)}", err=True)
    click.echo(text.encode(), nl=False)


@command.command()
@_options(*_SOURCES, *_OWNER)
@_setting("--node-labels", "Also write each node's place as labels on it.", is_flag=True)
@_setting("--write-tier-label", "The key for a tier's label. Repeat it, nearest first.", metavar="KEY")
@_setting("--write-domain-label", "The key for the accelerator domain's label.", metavar="KEY")
@_setting("--cleanup/--no-cleanup", "Remove what is no longer wanted.")
@_setting("--cleanup-grace", "How long it must be unwanted first.", metavar="DURATION")
@_setting("--cleanup-limit", "The most that one pass removes.", type=click.IntRange(min=1), metavar="N")
@_setting("--group-patience", "How long NFD may leave a group empty before a warning.", metavar="DURATION")
@cluster_options
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="For probes and metrics."
)
@click.option("--listen-address", default="", help="Addresses for that port, with commas, in place of all.")
@click.option("--log-format", type=click.Choice(LOG_FORMATS), default="text", show_default=True)
def run(port: int, listen_address: str, log_format: str, **given: Any) -> None:
    """Keep the cluster's NFD objects, and optionally Node labels, right."""
    # Until the event loop takes over. As process 1 of a container, we would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    from agent.service.process import listen, run_daemon

    settings = Settings(**given)
    sockets = listen(listen_address, port)
    configure_logs(log_format)
    run_daemon("agent.fabric.controller", settings, sockets)


@command.command()
@_options(*_OWNER)
@cluster_options
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
def purge(dry_run: bool, **given: Any) -> None:
    """Remove one instance's NFD objects and Node labels. Stop its controller first."""
    import asyncio

    from agent.fabric.purge import purge

    settings = Settings(**given)
    verb = "would remove" if dry_run else "removed"
    if not asyncio.run(purge(settings, lambda what: click.echo(f"{verb} {what}"), dry_run=dry_run)):
        click.echo(
            f"{one_line(settings.instance)} has nothing in namespace {settings.nfd_namespace} or on Nodes"
        )
