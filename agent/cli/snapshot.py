"""`topology-agent snapshot`."""

from pathlib import Path

import click

from agent.cli import host_options
from agent.core.errors import InputError
from agent.hardware.files import read_nccl
from agent.hardware.snapshot import take_snapshot


@click.command("snapshot")
@click.option("-o", "--output", metavar="FILE", default="-", help="In place of standard output.")
@host_options.sysfs
@host_options.nccl_topology
@host_options.driver_root
def command(output: str, sysfs: str | None, nccl_topology: str | None, driver_root: str) -> None:
    """Save what the agent reads of this machine's hardware, for a bug report.

    `topology-agent show --snapshot FILE` reads it. It has GPU UUIDs, but no MAC address, serial number,
    host name or anything of a pod.
    """
    snapshot = take_snapshot(host_options.sysfs_root(sysfs), read_nccl(nccl_topology), driver_root)
    if output == "-":
        click.echo(snapshot)
        return
    try:
        Path(output).write_text(f"{snapshot}\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}", "give -o another file") from error
