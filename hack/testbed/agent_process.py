"""Runs the real agent as a process, and looks at it only as an operator can: logs, probes, metrics."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from testbed.processes import free_port, spawn, wait_for

T = TypeVar("T")

SCRIPTS = Path(sys.executable).parent
RUN = (SCRIPTS / "topology-agent", "run")

# The caller's own cluster must never reach the agent through the environment.
_CLUSTER_VARIABLES = ("KUBE", "NODE_")


class AgentProcess:
    """Starts at once, listening on loopback. Use as a context manager, or call `close`.

    `flags` become `--name=value`, leaving out those set to None, and `args` follow as they are.
    `prefix` is a command that runs the rest, such as `nsenter`.
    """

    def __init__(
        self,
        node_name: str | None,
        flags: Mapping[str, object],
        args: Sequence[str | Path] = (),
        *,
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str | Path] = (),
        command: Sequence[str | Path] = RUN,
    ) -> None:
        flags = {"listen-address": "127.0.0.1", "port": free_port(), **flags}
        self.port = flags["port"]
        options = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_CLUSTER_VARIABLES)}
        identity = {} if node_name is None else {"NODE_NAME": node_name}
        self._folder = tempfile.TemporaryDirectory(prefix="agent-")
        self._stdout, self._stderr = Path(self._folder.name, "stdout"), Path(self._folder.name, "stderr")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = spawn(
                [*prefix, *command, *options, *args],
                env={**inherited, "KUBECONFIG": os.devnull, **identity, **(env or {})},
                stdout=stdout,
                stderr=stderr,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.is_running:
            os.killpg(self.process.pid, signal.SIGKILL)  # its own group, which holds the prefix's child too
        self.process.wait()
        self._folder.cleanup()

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(encoding="utf-8")

    @property
    def log(self) -> str:
        """Every whole line of stderr so far."""
        written = self._stderr.read_bytes()
        return written[: written.rfind(b"\n") + 1].decode()

    def lines(self, *needles: str) -> list[str]:
        """The log lines that hold every needle."""
        return [line for line in self.log.splitlines() if all(needle in line for needle in needles)]

    def probe(self, path: str, address: str = "127.0.0.1") -> tuple[int, str] | None:
        """Status and body, or None if nothing answers."""
        host = f"[{address}]" if ":" in address else address
        try:
            with urllib3.PoolManager(retries=False, timeout=10) as pool:
                response = pool.request("GET", f"http://{host}:{self.port}{path}")
        except urllib3.exceptions.HTTPError:
            return None
        return response.status, response.data.decode()

    def status(self, path: str, address: str = "127.0.0.1") -> int | None:
        answer = self.probe(path, address)
        return answer[0] if answer else None

    def metric(self, name: str, **labels: str) -> float | None:
        """The sum of the samples that have this name and at least these labels; None if there are none."""
        _, text = self.wait_for(lambda: self.probe("/metrics"), "/metrics")
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        values = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return sum(values) if values else None

    def wait_for(self, condition: Callable[[], T | None], what: str, timeout: float = 30) -> T:
        """The first truthy result. If the agent exits or time runs out, the error carries its log."""

        def check() -> T | None:
            exited = not self.is_running  # asked first, so that `condition` sees its last words
            result = condition()
            if exited and not result:
                raise RuntimeError(
                    f"the agent exited with {self.process.returncode} before {what}:\n{self.log}"
                )
            return result

        try:
            return wait_for(check, what, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the agent's log:\n{self.log}") from None

    def wait_for_line(self, *needles: str, timeout: float = 30) -> str:
        return self.wait_for(lambda: self.lines(*needles), f"a log line with {needles}", timeout)[0]

    def wait_for_exit(self, timeout: float = 30) -> int:
        self.wait_for(lambda: not self.is_running, "it to exit", timeout)
        return self.process.returncode

    def stop(self, signal_number: int = signal.SIGTERM, timeout: float = 30) -> int:
        """Signals the agent and returns its exit status. Its log stays readable until `close`."""
        self.process.send_signal(signal_number)
        return self.wait_for_exit(timeout)
