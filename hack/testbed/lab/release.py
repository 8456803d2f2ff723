"""The chart installed in a lab that has containerd and the controllers, seen as kubectl would see it."""

import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

from testbed.client import ApiError, Json
from testbed.helm import Helm
from testbed.lab.images import AGENT_REPOSITORY, AGENT_TAG
from testbed.lab.lab import Lab
from testbed.processes import wait_for
from testbed.programs import program

T = TypeVar("T")

_IMAGE = {"image": {"repository": AGENT_REPOSITORY, "tag": AGENT_TAG, "pullPolicy": "Never"}}


class Release:
    """As a context manager, it uninstalls at the end."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.helm = Helm(lab.kubeconfig)
        self._pods = f"/api/v1/namespaces/{self.helm.namespace}/pods"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.uninstall()

    def install(self, *values: Json | str) -> str:
        return self.helm.install(*values, _IMAGE)

    def uninstall(self) -> None:
        self.helm.uninstall()
        self.wait_for(lambda: not self.pods(), "the agent's pod to go")

    def pods(self) -> list[Json]:
        selector = "app.kubernetes.io/component=updater"
        return list(self._lab.client.get(self._pods, labelSelector=selector)["items"])

    def ready_pod(self, *, other_than: Json | None = None) -> Json:
        """Waits until the node has exactly one agent, and it is Ready."""

        def ready() -> Json | None:
            pods = self.pods()
            if len(pods) != 1 or (other_than and pods[0]["metadata"]["uid"] == other_than["metadata"]["uid"]):
                return None
            conditions = {each["type"]: each["status"] for each in pods[0]["status"].get("conditions", [])}
            return pods[0] if conditions.get("Ready") == "True" else None

        return self.wait_for(ready, "one Ready agent")

    def log(self) -> str:
        with suppress(ApiError):  # no container yet
            return "".join(self._lab.client.text(f"{self._pods}/{_name(pod)}/log") for pod in self.pods())
        return ""

    def exec(self, *command: str) -> str:
        (pod,) = self.pods()
        return self.kubectl("exec", _name(pod), "--", *command)

    def kubectl(self, *arguments: str) -> str:
        lab = self._lab
        options = [f"--kubeconfig={lab.kubeconfig}", f"--cache-dir={lab.workdir}/kubectl"]
        command = [str(program("kubectl")), *options, f"--namespace={self.helm.namespace}", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        """On a timeout, the error has what a person would look at next."""
        try:
            return wait_for(condition, what, timeout=180, interval=0.2)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.kubectl('get', 'pods,events')}\n{self.log()}") from None


def restarts(pod: Json) -> int:
    return int(pod["status"]["containerStatuses"][0]["restartCount"])


def _name(pod: Json) -> str:
    return str(pod["metadata"]["name"])
