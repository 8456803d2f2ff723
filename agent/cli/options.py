"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def cluster_options(command: F) -> F:
    """Adds the parameters `kubeconfig` and `context`, each None unless given."""
    kubeconfig = click.option(
        "--kubeconfig", metavar="FILE", help="In place of KUBECONFIG or ~/.kube/config."
    )
    context = click.option("--context", metavar="NAME", help="In place of the kubeconfig's current context.")
    return kubeconfig(context(command))
