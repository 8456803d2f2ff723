"""A lab's own cgroups: a child of the caller's in each controller, so that the caller's limits still hold."""

import os
from pathlib import Path

from tenacity import retry, stop_after_delay, wait_fixed

ROOT = Path("/sys/fs/cgroup")


def mounted_controllers() -> dict[str, Path]:
    """Each mounted cgroup v1 hierarchy, as /proc names it (`cpu,cpuacct`), with this process's cgroup."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        own = ROOT / folder_name(controllers) / path.lstrip("/")
        if controllers and (own / "cgroup.procs").exists():
            found[controllers] = own
    return found


def folder_name(controllers: str) -> str:
    return controllers.removeprefix("name=")


def paths(name: str) -> list[Path]:
    return [own / name for own in mounted_controllers().values()]


def create(name: str) -> None:
    for group in paths(name):
        group.mkdir()
        # A new cpuset is empty, and nothing can join it.
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (group / setting).exists():
                (group / setting).write_text((group.parent / setting).read_text())


def join_prefix(name: str) -> list[str]:
    """Words to put before a command so that it starts inside these cgroups."""
    script = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs"; shift; done; shift; exec "$@"'
    return ["sh", "-ec", script, "sh", *map(str, paths(name)), "--"]


# After a kill, a cgroup stays busy until the last of its processes has gone.
@retry(stop=stop_after_delay(30), wait=wait_fixed(0.05), reraise=True)
def remove(name: str) -> None:
    for group in paths(name):
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()
