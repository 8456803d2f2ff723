"""Generates the message classes for protos/*.proto, which are committed so that users need no compiler,
and the kustomize base.

There are no service stubs: callers name the few methods they use.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import click

from testbed.kustomize import kustomize_files

CHECKOUT = Path(__file__).parents[2]
DESTINATIONS = {
    "cri.proto": "hack/testbed/lab",
    "deviceplugin.proto": "hack/testbed/lab",
    "podresources.proto": "agent/kubelet",
}


def outdated(checkout: Path) -> dict[Path, bytes]:
    """Each generated file that is missing or differs, with the content that it should have."""
    wanted: dict[Path, bytes] = {}
    for proto in sorted((checkout / "protos").glob("*.proto")):
        if proto.name not in DESTINATIONS:
            raise click.ClickException(f"{proto.name} has no destination; fix: add one in {__file__}")
        wanted |= {checkout / DESTINATIONS[proto.name] / name: code for name, code in _compile(proto).items()}
    return differing(wanted)


def differing(wanted: dict[Path, bytes]) -> dict[Path, bytes]:
    return {file: code for file, code in wanted.items() if not file.exists() or file.read_bytes() != code}


def _compile(proto: Path) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as out:
        flags = ["-I.", f"--python_out={out}", f"--pyi_out={out}"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *flags, proto.name]
        if subprocess.run(command, cwd=proto.parent, check=False).returncode:
            raise click.ClickException(f"{proto.name} does not compile; fix: see the message above")
        return {file.name: file.read_bytes() for file in Path(out).iterdir()}


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if a file is out of date.")
def main(check: bool) -> None:
    """Regenerate the message code for protos/*.proto, and helm/kustomize from the chart."""
    changes = outdated(CHECKOUT) | differing(kustomize_files())
    for file, code in changes.items():
        if not check:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(code)
        click.echo(f"{'out of date' if check else 'wrote'}: {file.relative_to(CHECKOUT)}")
    if check and changes:
        raise click.ClickException("generated code is out of date; fix: run hack/generate")


if __name__ == "__main__":
    main(prog_name="hack/generate")
