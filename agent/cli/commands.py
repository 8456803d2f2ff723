"""The table of commands. A command's module is imported only when it is called."""

import importlib

import click

from agent import __version__
from agent.core.errors import InputError

# Each but `run` is `command` in the module of its name. `run` has Go's flag syntax, and so bypasses click.
COMMANDS = {
    "run": "Keep this node's NodeResourceTopology right.",
    "show": "Show a machine's zones, PCIe tree and GPU-NIC matrix.",
    "doctor": "Find what is wrong with a node or the cluster, and say how to fix it.",
    "explain": "Say where a pod fits, and why not elsewhere.",
    "report": "Write the cluster's fabric, free GPUs and findings as one HTML page.",
    "snapshot": "Save this machine's hardware facts for a bug report.",
    "recipe": "Print Helm values for a platform.",
    "fabric": "Publish which nodes share an NVLink domain, a leaf, a spine and a core.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in COMMANDS if name not in ctx.obj]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"agent.cli.{cmd_name}"), "command", None)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, COMMANDS[name]) for name in self.list_commands(ctx)])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="topology-agent %(version)s")
def _group() -> None:
    """NUMA, GPU and fabric topology for Kubernetes GPU nodes."""


def dispatch(arguments: list[str], program: str = "topology-agent", without: tuple[str, ...] = ()) -> int:
    """Run a command and return its exit status, which it gives with `ctx.exit`."""
    try:
        return int(_group.main(arguments or ["--help"], program, standalone_mode=False, obj=without) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        cause = " ".join(error.format_message().split()).rstrip(".")
        raise InputError(cause, f"see `{context.command_path if context else program} --help`") from error
    except click.Abort:
        return 130
