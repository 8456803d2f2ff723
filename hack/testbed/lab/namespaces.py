"""A machine within the machine: namespaces with made-up hardware, where a kubelet touches nothing real."""

import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from agent.core.errors import Problem
from testbed.apiserver import SERVICE_ADDRESS
from testbed.lab import cgroups, keeper
from testbed.processes import Daemon

NODE_NAME = "node1"
NODE_ADDRESS = "10.99.0.1"

# The kubelet insists on these machine-wide values, so it is shown private files that hold them.
_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
_MADE_UP = ("sys/devices/system/node", "sys/devices/system/cpu", "sys/kernel/mm/hugepages", "proc/meminfo")
_PRIVATE = ("var/lib", "var/log")


def why_unavailable() -> str | None:
    """What keeps a lab from running on this machine, if anything."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "the lab needs root on Linux"
    if missing := [name for name in ("unshare", "nsenter", "mount", "ip") if not shutil.which(name)]:
        return f"the lab needs {', '.join(missing)} (from util-linux and iproute2)"
    if "memory" not in cgroups.mounted_controllers():
        return "the lab needs cgroup v1"
    trial = subprocess.run([*keeper.UNSHARE, "true"], capture_output=True, text=True, check=False)
    return f"the lab needs its own namespaces ({trial.stderr.strip()})" if trial.returncode else None


def program_behind(nsenter: subprocess.Popen[Any]) -> psutil.Process | None:
    """What a command with the lab's prefix runs, or None once it has ended.

    The process that was started is nsenter, which passes on the exit status but no signals.
    """
    while nsenter.poll() is None:
        with suppress(psutil.NoSuchProcess):
            if children := psutil.Process(nsenter.pid).children():
                return children[0]
    return None


def signal_behind(nsenter: subprocess.Popen[Any], number: int) -> None:
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        if inner := program_behind(nsenter):
            inner.send_signal(number)
            if number in (signal.SIGCONT, signal.SIGKILL):  # nsenter stops when its child does
                os.kill(nsenter.pid, signal.SIGCONT)


class LabProcess(subprocess.Popen[Any]):
    """A process in the lab, whose signals reach the program itself."""

    def send_signal(self, sig: int) -> None:
        signal_behind(self, sig)


class Namespaces:
    """`workdir` holds the made-up `sys` and `proc`, and is deleted at the end. Its `var/lib` is /var/lib."""

    def __init__(self, workdir: Path) -> None:
        self.workdir = workdir
        self._cgroup = f"topology-lab-{os.urandom(4).hex()}"

    def __enter__(self) -> "Namespaces":
        self._keeper = subprocess.Popen(
            [sys.executable, "-m", "testbed.lab.keeper", self._cgroup, self.workdir, self._prepare_setup()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[2],
            start_new_session=True,
        )
        assert self._keeper.stdout
        if not self._keeper.stdout.readline():
            errors = self._keeper.communicate()[1].strip()
            raise Problem(f"the lab's namespaces could not be set up ({errors})", "see docs/lab.md")
        (unshare,) = psutil.Process(self._keeper.pid).children()
        self.init_pid: int = unshare.children()[0].pid
        return self

    def __exit__(self, *_: object) -> None:
        if errors := self._keeper.communicate(timeout=60)[1]:
            print(errors, file=sys.stderr)

    @property
    def alive(self) -> bool:
        return self._keeper.poll() is None

    @property
    def cgroups(self) -> list[Path]:
        return cgroups.paths(self._cgroup)

    @property
    def prefix(self) -> list[str]:
        """Words to put before a command so that it runs inside, starting in an empty folder."""
        enter = [
            "nsenter",
            f"--target={self.init_pid}",
            "--net",
            "--mount",
            "--pid",
            "--uts",
            "--ipc",
            "--cgroup",
        ]
        start_in_scratch = ["env", f"--chdir={self.workdir / 'scratch'}"]
        return [*cgroups.join_prefix(self._cgroup), *enter, *start_in_scratch]

    def popen(self, argv: Sequence[str | Path], **options: Any) -> LabProcess:
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True} | options
        return LabProcess([*self.prefix, *argv], **options)

    @contextmanager
    def network(self) -> Iterator[None]:
        """Sockets that this thread opens within the block are in the lab's network, and stay there."""
        with Path("/proc/thread-self/ns/net").open("rb") as home:
            with Path(f"/proc/{self.init_pid}/ns/net").open("rb") as inside:
                _setns(inside.fileno())
            try:
                yield
            finally:
                _setns(home.fileno())

    def _prepare_setup(self) -> str:
        """Create what is to be mounted, and return the script that mounts it."""
        for private in (*_PRIVATE, "scratch"):
            (self.workdir / private).mkdir(parents=True, exist_ok=True)
        sysctls = [f"proc/sys/{name}" for name in _SYSCTLS]
        for path, value in zip(sysctls, _SYSCTLS.values(), strict=True):
            (self.workdir / path).parent.mkdir(parents=True, exist_ok=True)
            (self.workdir / path).write_text(f"{value}\n")

        lines = [
            f"echo {NODE_NAME} > /proc/sys/kernel/hostname",
            "ip link set lo up",
            *(f"ip address add {address}/32 dev lo" for address in (NODE_ADDRESS, SERVICE_ADDRESS)),
            "mount -n -t tmpfs tmpfs /run",
            "mount -n -t sysfs sysfs /sys",
            f"mount -n -t tmpfs tmpfs {cgroups.ROOT}",
        ]
        for controllers in cgroups.mounted_controllers():
            folder = cgroups.ROOT / cgroups.folder_name(controllers)
            options = f"none,{controllers}" if controllers.startswith("name=") else controllers
            lines += [f"mkdir {folder}", f"mount -n -t cgroup -o {options} cgroup {folder}"]
            # A kubelet without a CPU manager would create it with the made-up CPUs, which the kernel refuses.
            lines.append(f"mkdir {folder}/kubepods")
        for path in (*_MADE_UP, *_PRIVATE, *sysctls):
            lines.append(shlex.join(["mount", "-n", "--bind", str(self.workdir / path), f"/{path}"]))
        return "\n".join([*lines, "mount -n --make-rshared /"])


class LabDaemon(Daemon):
    """A server inside the lab, whose log is a file in the lab's folder."""

    def __init__(self, command: Sequence[str | Path], namespaces: Namespaces) -> None:
        self.name = Path(command[0]).name
        self.log_file = namespaces.workdir / f"{self.name}.log"
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self.process = namespaces.popen(command, stdout=log, stderr=log)

    def has_logged(self, text: str) -> bool:
        with self.log_file.open("rb") as log:
            log.seek(self._log_start)
            return text.encode() in log.read()


def _setns(descriptor: int) -> None:
    # os.setns needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0):
        raise OSError(ctypes.get_errno(), "setns failed")
