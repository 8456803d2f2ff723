"""Child processes that never outlive their parent, even when it is killed, and ways to wait for them."""

import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# prctl(PR_SET_PDEATHSIG, SIGKILL), then exec. A preexec_fn would be unsafe in a parent with threads.
_DIE_WITH_PARENT = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(1, int(signal.SIGKILL))
if os.getppid() == int(sys.argv[1]):
    os.execvp(sys.argv[2], sys.argv[2:])
"""

# The kernel sends that signal when the spawning *thread* ends, so one lasting thread spawns them all.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")


def spawn(command: Sequence[str | Path], **options: Any) -> subprocess.Popen[Any]:
    """`subprocess.Popen`, but the child dies with this process, and Ctrl-C leaves the clean-up to us."""
    wrapped = [sys.executable, "-I", "-S", "-c", _DIE_WITH_PARENT, str(os.getpid()), *command]
    options = {"stdin": subprocess.DEVNULL, "start_new_session": True} | options
    return _spawner.submit(lambda: subprocess.Popen(wrapped, **options)).result()


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 60, interval: float = 0.05) -> T:
    """The first truthy result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return result


def free_port(address: str = "127.0.0.1") -> int:
    """An unused port below the ephemeral range, where no outgoing connection takes it during a restart."""
    for port in random.SystemRandom().sample(range(10_000, 32_000), 100):
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            try:
                probe.bind((address, port))
            except OSError:
                continue
        return port
    raise OSError(f"no port can be bound on {address}")


class Daemon:
    """A server that runs in `folder` and logs to a file there."""

    def __init__(self, command: Sequence[str | Path], folder: Path) -> None:
        self.name = Path(command[0]).name
        self.log_file = folder / f"{self.name}.log"
        with self.log_file.open("ab") as log:
            self.process = spawn(command, cwd=folder, stdout=log, stderr=log)

    def wait_until(self, ready: Callable[[], object], timeout: float = 180) -> None:
        """Wait for `ready`. If the server exits or time runs out, the error carries the end of its log."""
        try:
            wait_for(lambda: self.process.poll() is not None or ready(), self.name, timeout, interval=0.1)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log_tail()}") from None
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.name} exited with {self.process.returncode}:\n{self.log_tail()}")

    def log_tail(self, lines: int = 20) -> str:
        return "\n".join(self.log_file.read_text(errors="replace").splitlines()[-lines:])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
