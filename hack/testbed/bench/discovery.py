"""Times hardware discovery: `hack/bench discovery [SYSFS]...`.

Figures are medians of CPU time, which a busy machine disturbs less than wall time; commands show both.
"""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from agent.core.affinity.locate import locate
from agent.core.affinity.published import build_facts
from agent.hardware.machine import SysfsScanner
from agent.hardware.sysfs import Sysfs
from testbed.agent_process import SCRIPTS
from testbed.hardware import HostSpec, make_sysfs, write_vfs

_P5 = Path(__file__).resolve().parents[4] / "shared/data/gpu-topologies/aws-p5.sysfs.tar.xz"


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def median_ms(work: Callable[[], object], runs: int) -> tuple[float, float]:
    """CPU time, with that of children, and wall time."""
    cpu, wall = [], []
    for _ in range(runs):
        cpu_start, wall_start = _cpu_seconds(), time.perf_counter()
        work()
        cpu.append(_cpu_seconds() - cpu_start)
        wall.append(time.perf_counter() - wall_start)
    return statistics.median(cpu) * 1000, statistics.median(wall) * 1000


def _discover(tree: Path) -> None:
    machine, found = SysfsScanner(Sysfs(tree)).scan()
    build_facts(machine, locate(machine, found, {}, {}), None)


def _trees(folder: Path) -> Iterator[tuple[str, Path]]:
    if _P5.exists():
        subprocess.run(["tar", "-xf", _P5, "-C", folder], check=True)
        yield "AWS p5", folder / "sys"
    else:
        click.echo(f"AWS p5 is left out: there is no {_P5}")
    for nics, vfs in ((4, 0), (4, 64), (32, 0), (320, 0)):
        spec = HostSpec(nics_per_node=nics)
        tree = make_sysfs(folder / f"{nics}-{vfs}", spec)
        for nic in spec.nics:
            write_vfs(tree, nic, vfs)
        yield f"8 GPUs, {len(spec.nics)} NICs, {len(spec.nics) * vfs} VFs", tree


@click.command()
@click.argument("others", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--runs", type=click.IntRange(1), default=15)
def main(others: tuple[Path, ...], runs: int) -> None:
    """Print milliseconds for a first scan, for the daemon's re-read, and for `show`."""
    click.echo(f"{'host':<28}{'functions':>10}{'discovery':>11}{'re-read':>9}{'show':>7}{'(wall)':>8}")
    with tempfile.TemporaryDirectory() as folder:
        # An installed program has its bytecode.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        for name, tree in (*_trees(Path(folder)), *((str(tree), tree) for tree in others)):
            scanner = SysfsScanner(Sysfs(tree))
            scanner.scan()
            command: list[str | Path] = [SCRIPTS / "topology-agent", "show", "--sysfs", tree]
            show = partial(subprocess.check_output, command, env=env)
            show()
            first, _ = median_ms(partial(_discover, tree), runs)
            again, _ = median_ms(scanner.scan, runs)
            cpu, wall = median_ms(show, max(runs // 5, 1))
            functions = len(Sysfs(tree).names("bus/pci/devices"))
            click.echo(f"{name:<28}{functions:>10}{first:>11.1f}{again:>9.1f}{cpu:>7.0f}{wall:>8.0f}")
