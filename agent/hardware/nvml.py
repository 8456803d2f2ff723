"""Runs the NVML child, and keeps whatever it said before it finished, hung or crashed."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from agent.core.types import Json

LIBRARY = "libnvidia-ml.so.1"
_TERM_GRACE = 5  # SIGKILL in the middle of a call has been seen to freeze a GPU


def find_library(driver_root: str) -> str:
    """What to load. Without a root, the bare name leaves the search to the loader."""
    if not driver_root:
        return LIBRARY
    root, multiarch = Path(driver_root).absolute(), f"lib/{os.uname().machine}-linux-gnu"
    folders = ["usr/lib64", f"usr/{multiarch}", f"usr/{multiarch}/nvidia/current", "usr/lib"]
    for folder in (root / name for name in (*folders, "lib64", multiarch, "lib", "")):
        # An absolute link leads out of a mounted root, but the versioned file lies beside it.
        with suppress(OSError):
            for path in (folder / LIBRARY, *sorted(folder.glob("libnvidia-ml.so.*.*"), reverse=True)):
                if path.is_file():
                    return str(path)
    return str(root / LIBRARY)


class Question:
    """One run of the child. `answer` blocks, and another thread may `withdraw` the question."""

    def __init__(self, library: str, procfs: Path, seconds: float) -> None:
        self._seconds = seconds
        self._child: subprocess.Popen[bytes] | None = None
        self._failure = ""
        backstop = str(int(seconds) + 2 * _TERM_GRACE)
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("nvml_child.py"), library, procfs, backstop],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            self._failure = f"cannot start the process that asks: {error.strerror}"

    def withdraw(self) -> None:
        if self._child:
            self._child.terminate()

    def answer(self) -> list[Json]:
        """Records for `read_answer`. A failure is one of them, never an exception.

        It returns only once the child has gone, so that a caller never has two stuck in the driver.
        """
        if not (child := self._child):
            return [{"error": self._failure}]
        for seconds, stop in (
            (self._seconds, child.terminate),
            (_TERM_GRACE, child.kill),
            (None, child.kill),
        ):
            try:
                lines = child.communicate(timeout=seconds)[0].decode(errors="replace").splitlines()
                break
            except subprocess.TimeoutExpired:
                self._failure = f"no answer in {self._seconds:g} s"
                stop()
        if (status := child.returncode) and not self._failure:
            ending = f"signal {-status}" if status < 0 else f"status {status}"
            last_words = "".join(f": {line[:200]}" for line in lines[-1:] if not _record(line))
            self._failure = f"the process that asks ended with {ending}{last_words}"
        records = [record for record in map(_record, lines) if record]
        return records + ([{"error": self._failure}] if self._failure else [])


def _record(line: str) -> Json | None:
    """None for what the library or Python printed."""
    with suppress(ValueError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None
