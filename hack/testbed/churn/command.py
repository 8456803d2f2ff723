"""`hack/churn`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import click

from testbed.churn.plan import full_plan
from testbed.churn.run import churn
from testbed.churn.score import is_safe, table


@click.command()
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--operations", default=2200, show_default=True, help="In all, shared among the configurations."
)
@click.option("--kubelet-restarts", default=20, show_default=True, help="In all.")
@click.option("--only", default="", help="Only configurations whose description holds this text.")
@click.option("--jobs", default=4, show_default=True, help="Labs at a time. They mostly wait.")
@click.option("--verbose", is_flag=True, help="Describe each state that is not exact.")
def main(seed: int, operations: int, kubelet_restarts: int, only: str, jobs: int, verbose: bool) -> None:
    """Churn pods on a real kubelet and score the agent's NRT. Exits 1 if it was ever too free. Needs root."""
    plan = [setup for setup in full_plan() if only in str(setup)]
    if not plan:
        raise click.BadParameter(f"no configuration holds {only!r}", param_hint="--only")
    share = -(-operations // sum(setup.weight for setup in plan))
    with ProcessPoolExecutor(jobs, mp_context=get_context("spawn")) as pool:
        runs = {
            setup: pool.submit(
                churn,
                setup,
                seed,
                share * setup.weight,
                len(range(position, kubelet_restarts, len(plan))),
                verbose=verbose,
            )
            for position, setup in enumerate(plan)
        }
        results = {}
        for setup, run in runs.items():
            results[setup] = run.result()
            print(f"done: {setup}", file=sys.stderr, flush=True)
    print(table(results))
    sys.exit(0 if all(map(is_safe, results.values())) else 1)


if __name__ == "__main__":
    main(prog_name="hack/churn")
