"""Runs the real helm on the project's chart."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from testbed.client import Json
from testbed.programs import program

CHART = Path(__file__).parents[2] / "helm/topology-agent"
RELEASE = "topology-agent"


class HelmError(RuntimeError):
    """helm failed. The message is its own."""


class Helm:
    """`values` are mappings, or the text of values files. Without a kubeconfig, no cluster is reached."""

    def __init__(
        self,
        kubeconfig: Path | None = None,
        *,
        release: str = RELEASE,
        namespace: str = RELEASE,
        chart: Path = CHART,
        name: str = "helm",
    ) -> None:
        self.release, self.namespace = release, namespace
        self._kubeconfig, self._chart, self._program = kubeconfig, chart, program(name)

    def template(self, *values: Json | str, version: str = "1.34.3") -> str:
        return self.run("template", self.release, self._chart, f"--kube-version={version}", values=values)

    def render(self, *values: Json | str, version: str = "1.34.3") -> list[Json]:
        return [each for each in yaml.safe_load_all(self.template(*values, version=version)) if each]

    def install(self, *values: Json | str) -> str:
        """Install or upgrade. Returns what helm prints, which ends in the chart's notes."""
        return self.run(
            "upgrade", "--install", "--create-namespace", self.release, self._chart, values=values
        )

    def uninstall(self) -> None:
        self.run("uninstall", "--ignore-not-found", "--no-hooks", self.release)

    def run(self, *arguments: str | Path, values: tuple[Json | str, ...] = ()) -> str:
        with tempfile.TemporaryDirectory() as folder:
            command = [self._program, f"--namespace={self.namespace}", *arguments]
            for index, each in enumerate(values):
                file = Path(folder, f"values-{index}.yaml")
                file.write_text(each if isinstance(each, str) else json.dumps(each), encoding="utf-8")
                command.append(f"--values={file}")
            # The user's own cluster, plugins and caches stay out of it.
            private = {f"HELM_{kind}_HOME": folder for kind in ("CACHE", "CONFIG", "DATA")}
            private |= {"KUBECONFIG": str(self._kubeconfig or os.devnull), "KUBECACHEDIR": folder}
            done = subprocess.run(command, env=private, capture_output=True, text=True, check=False)
        if done.returncode:
            raise HelmError(done.stderr.strip())
        return done.stdout


def of_kind(objects: list[Json], kind: str) -> list[Json]:
    return [each for each in objects if each["kind"] == kind]
