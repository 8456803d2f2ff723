"""The entry points. They import next to nothing, because the daemon's first probe waits on them."""

import sys
from collections.abc import Callable

from agent.core.errors import Problem


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        from agent.cli.run import run

        _exit_after(lambda: run("topology-agent", sys.argv[2:]))
    else:
        from agent.cli.commands import dispatch

        _exit_after(lambda: dispatch(sys.argv[1:]))


def kubectl_main() -> None:
    """kubectl finds this as `kubectl-topology` on the PATH."""
    from agent.cli.commands import dispatch

    _exit_after(lambda: dispatch(sys.argv[1:], "kubectl topology", without=("run",)))


def nfd_main() -> None:
    from agent.cli.run import run

    _exit_after(lambda: run("nfd-topology-updater", sys.argv[1:]))


def _exit_after(command: Callable[[], int]) -> None:
    try:
        sys.exit(command())
    except Problem as problem:
        from agent.core.text import one_line

        # 2 for every failure, since `explain` and `doctor` give their answer with 1.
        print(f"error: {one_line(str(problem))}", file=sys.stderr)
        sys.exit(2)
