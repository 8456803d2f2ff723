"""Freshness, API load and footprint of the agent, and of a peer in the same run."""

import os
import platform
import re
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

import click

from testbed.bench.updater_trial import BURST, RESIDENTS, Samples, Trial
from testbed.lab.lab import Lab
from testbed.lab.spec import KubeletSpec, LabSpec


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _latency(values: list[float]) -> str:
    return f"{_time(median(values))} ({_time(max(values))})" if len(values) > 1 else _time(values[0])


def _average(digits: int) -> Callable[[list[float]], str]:
    return lambda values: f"{mean(values):.{digits}f}"


_ROWS = {
    "bound": ("Pod bound to NRT no longer too free", _latency),
    "finished": ("Pod finished to NRT", _latency),
    "deleted": ("Pod deleted to NRT", _latency),
    "force-deleted": ("Pod force-deleted to NRT", _latency),
    "writes": ("Writes per pod lifetime", _average(1)),
    "burst writes": (f"Writes for a burst of {BURST} pods", _average(0)),
    "burst errors": ("Failed scans in that burst", _average(0)),
    "idle requests": ("API requests per idle minute", _average(1)),
    "idle watches": ("Watch renewals per idle minute", _average(1)),
    "idle CPU": ("CPU-s per idle minute", _average(3)),
    "memory": ("Anonymous memory, MiB", _average(1)),
    "healthz": ("Start to `/healthz`", _latency),
    "first NRT": ("Start to first NRT", _latency),
}


def _hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores of {name}, Python {platform.python_version()}"


@click.command()
@click.option(
    "--peer",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A program that takes nfd-topology-updater's flags. It is given the kubelet's state directory.",
)
@click.option("--lifetimes", type=click.IntRange(3), default=24, show_default=True, help="Pods to time.")
@click.option("--idle", type=click.IntRange(1), default=120, show_default=True, help="Seconds of idleness.")
def main(peer: Path | None, lifetimes: int, idle: int) -> None:
    """Time the agent on a real kubelet. Needs root."""
    load = os.getloadavg()[0]
    columns: dict[str, Samples] = {}
    with Lab(LabSpec(kubelet=KubeletSpec(max_pods=RESIDENTS + 5))) as lab:
        for name, program in {"topology-agent": None, **({peer.name: peer} if peer else {})}.items():
            click.echo(f"Measuring {name}", err=True)
            trial = Trial(lab, program)
            trial.run(lifetimes, idle)
            columns[name] = trial.samples
            for key, (title, show) in _ROWS.items():
                click.echo(f"  {title}: {show(trial.samples[key])}", err=True)
        floor = trial.bare_writes(30)
    click.echo(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for key, (title, show) in _ROWS.items():
        click.echo(f"| {title} | {' | '.join(show(samples[key]) for samples in columns.values())} |")
    click.echo(
        f"\nA bare patch of the NRT reaches a watcher in {_latency(floor)}. Times are the median (and the "
        "worst), from a watcher seeing the pod's event to its seeing the NRT's. A real kubelet with "
        f"{RESIDENTS} other pods, two zones and single-numa-node; {lifetimes} pod lifetimes; {idle} s of "
        f"idleness; requests from the audit log. {_hardware()}; load average {load:.1f} at the start."
    )
