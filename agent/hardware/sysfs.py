"""The one way into sysfs, so that its root is a parameter and every reader fails alike.

Kernels differ in which files they have, and CPUs and devices come and go during a read, so an
absent file is an answer (None), not an error.
"""

import errno
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from agent.core.errors import InputError, Problem

T = TypeVar("T")

MAX_FILE_BYTES = 1 << 20  # the kernel's own are a page or two

# The last three are how a driver says that a value does not apply, or that its device has gone.
_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.EINVAL, errno.ENODEV, errno.ENXIO}
_WHERE = "point --sysfs at a readable copy or mount of the host's /sys"


def procfs_beside(sysfs: Path) -> Path:
    """/proc for /sys and /host-sys, and a captured tree's own."""
    return sysfs.absolute().parent / "proc"


class Sysfs:
    """Paths are strings relative to the root: pathlib would double the cost of a scan.

    Only `listing`, `link`, `text` and `total_memory` touch the disk, so a snapshot records just those.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = str(root)
        if not self.names("devices/system/cpu"):
            if "system" in self.names("sys/devices"):
                raise InputError(f"{root} is not a sysfs, but holds one", f"use --sysfs {root / 'sys'}")
            state = "has no devices/system/cpu, so it is not a sysfs" if root.exists() else "does not exist"
            raise InputError(f"{root} {state}", _WHERE)

    def listing(self, folder: str) -> list[str] | None:
        """What a folder holds, sorted; None if it is absent."""
        try:
            return sorted(os.listdir(f"{self._prefix}/{folder}"))  # noqa: PTH208
        except OSError as error:
            self._raise_unless_absent(error, folder)
            return None

    def link(self, path: str) -> str | None:
        """Where a symbolic link points; None if the path is no link."""
        try:
            return os.readlink(f"{self._prefix}/{path}")  # noqa: PTH115
        except OSError as error:
            self._raise_unless_absent(error, path)
            return None

    def text(self, path: str) -> str | None:
        try:
            # Some kernels end a mask with a NUL.
            return _read_bytes(f"{self._prefix}/{path}").decode("utf-8-sig").strip("\0 \t\r\n")
        except OSError as error:
            self._raise_unless_absent(error, path)
            return None

    def total_memory(self) -> int:
        """For a kernel without NUMA, whose sysfs does not say."""
        import psutil  # no other host needs it in memory

        # A captured tree brings its own /proc; the totals of the machine that reads it would be wrong.
        own_procfs, captured = psutil.PROCFS_PATH, procfs_beside(self.root)
        psutil.PROCFS_PATH = str(captured) if (captured / "meminfo").exists() else own_procfs
        try:
            return psutil.virtual_memory().total
        finally:
            psutil.PROCFS_PATH = own_procfs

    def names(self, folder: str) -> list[str]:
        return self.listing(folder) or []

    def numbered(self, folder: str, prefix: str) -> list[int]:
        """The ascending numbers of entries such as `cpu12`."""
        suffixes = (name[len(prefix) :] for name in self.names(folder) if name.startswith(prefix))
        return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())

    def read(self, path: str, parse: Callable[[str], T]) -> T | None:
        """A file's parsed text, or None if it is absent. `parse` raises ValueError on nonsense."""
        try:
            text = self.text(path)
            return None if text is None else parse(text)
        except ValueError as error:
            raise InputError(f"{self.root}/{path} is not as a kernel writes it: {error}", _WHERE) from error

    def ask(self, path: str, parse: Callable[[str], T]) -> T | None:
        """As `read`, for a file that a driver answers: one sick device must not hide the whole host."""
        try:
            return self.read(path, parse)
        except Problem:
            return None

    def _raise_unless_absent(self, error: OSError, path: str) -> None:
        if error.errno in _ABSENT:
            return
        cause = f"cannot read {self.root}/{path}: {error.strerror}"
        if error.errno in (errno.EACCES, errno.EPERM, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG):
            raise InputError(cause, _WHERE) from error
        raise Problem(cause, "check the node's kernel log, and the agent's file and memory limits") from error


def _read_bytes(path: str) -> bytes:
    # A scan reads a thousand tiny files; a file object would add three system calls to each.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        content = b""
        while chunk := os.read(descriptor, 8192):
            content += chunk
            if len(content) > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES} bytes")
        return content
    finally:
        os.close(descriptor)
