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


class Sysfs:
    """Paths are strings relative to the root: pathlib would double the cost of a scan."""

    def __init__(self, root: Path) -> None:
        self.root = root
        if not self.names("devices/system/cpu"):
            if "system" in self.names("sys/devices"):
                raise InputError(f"{root} is not a sysfs, but holds one", f"use --sysfs {root / 'sys'}")
            state = "has no devices/system/cpu, so it is not a sysfs" if root.exists() else "does not exist"
            raise InputError(f"{root} {state}", _WHERE)

    def names(self, folder: str) -> list[str]:
        """What a folder holds, sorted; nothing if it is absent."""
        try:
            return sorted(os.listdir(f"{self.root}/{folder}"))  # noqa: PTH208
        except OSError as error:
            self._raise_unless_absent(error, folder)
            return []

    def numbered(self, folder: str, prefix: str) -> list[int]:
        """The ascending numbers of entries such as `cpu12`."""
        suffixes = (name[len(prefix) :] for name in self.names(folder) if name.startswith(prefix))
        return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())

    def read(self, path: str, parse: Callable[[str], T]) -> T | None:
        """A file's parsed text, or None if it is absent. `parse` raises ValueError on nonsense."""
        try:
            content = _read_bytes(f"{self.root}/{path}")
            # Some kernels end a mask with a NUL.
            return parse(content.decode("utf-8-sig").strip("\0 \t\r\n"))
        except OSError as error:
            self._raise_unless_absent(error, path)
            return None
        except ValueError as error:
            raise InputError(f"{self.root}/{path} is not as a kernel writes it: {error}", _WHERE) from error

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
