"""The options of the commands that read this machine."""

from pathlib import Path

import click

sysfs = click.option("--sysfs", metavar="DIR", help="A mount or a copy of /sys, in place of this machine's.")
nccl_topology = click.option(
    "--nccl-topology", metavar="FILE", help="The vendor's NCCL XML, for a VM whose sysfs hides the wiring."
)
podresources_socket = click.option(
    "--podresources-socket",
    metavar="FILE",
    help="The kubelet's pod-resources socket, in place of this machine's.",
)
driver_root = click.option(
    "--nvidia-driver-root",
    "driver_root",
    metavar="DIR",
    default="",
    help="Find libnvidia-ml.so.1 under this folder, in place of the loader's path.",
)


def sysfs_root(given: str | None) -> Path:
    from agent.updater.settings import default_sysfs

    return Path(given or default_sysfs())
