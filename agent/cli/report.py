"""`topology-agent report`."""

import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import click

from agent.advice.fleet import Fleet, read_fleet
from agent.advice.report.content import content
from agent.advice.report.page import render
from agent.cli.options import cluster_options
from agent.core.errors import InputError
from agent.core.text import one_line
from agent.kube.client import connect


@click.command("report")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    help="The page. `-` prints it, and `json` prints its data.",
)
@click.option("--title", metavar="NAME", help="The cluster's name, in place of the context or the server's.")
@cluster_options
def command(output: str, title: str | None, kubeconfig: str | None, context: str | None) -> None:
    """Write one self-contained page: findings, the fabric, free GPUs per zone and each kind of node."""

    async def read() -> tuple[Fleet, str]:
        async with connect(kubeconfig, context) as client:
            return await read_fleet(client), urlsplit(client.credentials.server).hostname or "the cluster"

    fleet, server = asyncio.run(read())
    said = content(fleet)
    if output.lower() == "json":
        click.echo(json.dumps(said, indent=2))
        return
    page = render(said, title or context or server, f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC").encode()
    if output == "-":
        click.echo(page)
        return
    try:
        Path(output).write_bytes(page)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}", "give -o another file") from error
    click.echo(
        f"Wrote {one_line(output)} (nodes: {said['nodes']}, findings: {len(said['findings'])}).", err=True
    )
