"""`hack/churn`."""

import sys
import traceback
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click

from testbed.churn import scheduler, score
from testbed.churn.plan import full_plan
from testbed.churn.run import churn

_STREAM = 60  # pods


@click.command()
@click.option("--seed", default=1, show_default=True)
@click.option("--operations", default=2200, show_default=True, help="In all, over the configurations.")
@click.option("--kubelet-restarts", default=20, show_default=True, help="In all.")
@click.option("--only", default="", help="Only configurations whose description holds this text.")
@click.option(
    "--scheduler",
    "program",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A scheduler-plugins binary, to send pods through NodeResourceTopologyMatch as well.",
)
@click.option("--streams", default=3, show_default=True, help=f"Of {_STREAM} pods, per scheduler setting.")
@click.option("--jobs", default=4, show_default=True, help="Labs at a time. They mostly wait.")
@click.option("--verbose", is_flag=True, help="Describe each state that is not exact.")
def main(
    seed: int,
    operations: int,
    kubelet_restarts: int,
    only: str,
    program: Path | None,
    streams: int,
    jobs: int,
    verbose: bool,
) -> None:
    """Churn pods on a real kubelet and score the agent's NRT. Exits 1 if it was ever too free. Needs root."""
    safe = True
    with ProcessPoolExecutor(jobs, mp_context=get_context("spawn")) as pool:
        if operations:
            safe = _churn(pool, seed, operations, kubelet_restarts, only, verbose)
        if program:
            runs = {
                mode.name: [
                    pool.submit(scheduler.stream, program, mode, seed + n, _STREAM) for n in range(streams)
                ]
                for mode in scheduler.MODES
                if only in mode.name
            }
            print(scheduler.table({name: [run.result() for run in each] for name, each in runs.items()}))
    sys.exit(0 if safe else 1)


def _churn(pool: Executor, seed: int, operations: int, restarts: int, only: str, verbose: bool) -> bool:
    plan = [setup for setup in full_plan() if only in str(setup)]
    if not plan:
        raise click.BadParameter(f"no configuration holds {only!r}", param_hint="--only")
    share = -(-operations // sum(setup.weight for setup in plan))
    runs = {
        setup: pool.submit(
            churn,
            setup,
            seed,
            share * setup.weight,
            len(range(position, restarts, len(plan))),
            verbose=verbose,
        )
        for position, setup in enumerate(plan)
    }
    results = {}
    for setup, run in runs.items():
        if error := run.exception():  # the others' figures took long, and still stand
            print(f"FAILED: {setup}", *traceback.format_exception(error), sep="\n", file=sys.stderr)
        else:
            results[setup] = run.result()
            print(f"done: {setup}", file=sys.stderr, flush=True)
    print(score.table(results), flush=True)
    return len(results) == len(plan) and all(map(score.is_safe, results.values()))


if __name__ == "__main__":
    main(prog_name="hack/churn")
