"""Times the agent's recovery from each fault, and watches its memory over many pod lifecycles.

`hack/bench faults [NAME]...` exits 1 if a bound is missed.
"""

import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from testbed.apiserver import ApiServer
from testbed.crds import install_crd
from testbed.faults import in_the_cluster, on_the_node
from testbed.faults.lifecycles import run_lifecycles
from testbed.faults.rig import Rig, Scenario, WrongBehaviour
from testbed.hardware import MIB

_SCENARIOS = {each.name: each for each in (*on_the_node.SCENARIOS, *in_the_cluster.SCENARIOS)}
_MEMORY = "memory"
_MOST_GROWTH = MIB  # 120 bytes a pod, over the last 9,000


def _measure(api: ApiServer, folder: Path, scenario: Scenario, linger: float, runs: int) -> bool:
    times = []
    try:
        for _ in range(runs):
            # A fault that ends at a random moment meets the retries at a random point.
            with Rig(api, folder, scenario.flags, linger * random.uniform(1, 1.3)) as rig:
                times.append(scenario.run(rig))
    except (WrongBehaviour, TimeoutError, RuntimeError) as error:
        click.echo(f"{scenario.name:<34}FAILED: {error}")
        return False
    within = max(times) <= scenario.bound
    click.echo(f"{scenario.name:<34}{max(times):>9.2f}{scenario.bound:>9g}{'' if within else '  MISSED'}")
    return within


def _measure_memory(api: ApiServer, folder: Path, count: int) -> bool:
    click.echo(f"{'pod lifecycles':>14}{'RSS, MiB':>10}{'open files':>12}{'scans':>8}{'writes':>8}")
    sizes = []
    for pods, rss, open_files, scans, writes in run_lifecycles(api, folder, count):
        click.echo(f"{pods:>14}{rss / MIB:>10.2f}{open_files:>12}{scans:>8}{writes:>8}")
        sizes.append(rss)
    growth = sizes[-1] - sizes[0]
    flat = growth <= _MOST_GROWTH
    verdict = "" if flat else "  MISSED"
    click.echo(f"growth after the first row: {growth / MIB:.2f} MiB, bound {_MOST_GROWTH / MIB:g}{verdict}")
    return flat


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*_SCENARIOS, _MEMORY]), metavar="[NAME]...")
@click.option("--runs", type=click.IntRange(1), default=1, help="Of each fault; the worst is shown.")
@click.option("--linger", type=click.FloatRange(0), default=12, help="Seconds that a fault lasts at least.")
@click.option("--jobs", type=click.IntRange(1), default=6, help="Faults at once; they mostly wait.")
@click.option("--lifecycles", type=click.IntRange(10), default=10_000)
def main(names: tuple[str, ...], runs: int, linger: float, jobs: int, lifecycles: int) -> None:
    """Print the seconds from each fault's end to a right NRT. NAME is a fault, or `memory`."""
    chosen = [each for each in _SCENARIOS.values() if each.name in names or not names]
    with tempfile.TemporaryDirectory() as scratch, ApiServer(Path(scratch)) as api:
        install_crd(api.client)

        def measure(scenario: Scenario) -> bool:
            return _measure(api, Path(scratch), scenario, linger, runs)

        if chosen:
            click.echo(f"{'fault':<34}{'seconds':>9}{'bound':>9}")
        together = sorted((each for each in chosen if not each.alone), key=lambda each: not each.slow)
        with ThreadPoolExecutor(jobs) as pool:
            results = list(pool.map(measure, together))
        results += [measure(each) for each in chosen if each.alone]
        if _MEMORY in names or not names:
            results.append(_measure_memory(api, Path(scratch), lifecycles))
    raise SystemExit(not all(results))
