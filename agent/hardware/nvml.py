"""Runs the NVML child, and keeps whatever it said before it finished, hung or crashed."""

import asyncio
import json
import os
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


async def ask_driver(library: str, procfs: Path, seconds: float) -> list[Json]:
    """Records for `read_answer`. A failure is one of them, never an exception.

    It returns only once the child has gone, so that a caller never has two stuck in the driver.
    """
    backstop = str(int(seconds) + 2 * _TERM_GRACE)
    try:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", Path(__file__).with_name("nvml_child.py"), library, procfs, backstop),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
    except OSError as error:
        return [{"error": f"cannot start the process that asks: {error.strerror}"}]
    assert child.stdout
    records: list[Json] = []
    last_words = ""
    try:
        async with asyncio.timeout(seconds):
            async for line in child.stdout:
                if record := _record(line):
                    records.append(record)
                else:
                    last_words = f": {line.decode(errors='replace').strip()[:200]}"
            if status := await child.wait():
                ending = f"signal {-status}" if status < 0 else f"status {status}"
                records.append({"error": f"the process that asks ended with {ending}{last_words}"})
    except TimeoutError:
        records.append({"error": f"no answer in {seconds:g} s"})
    except ValueError:
        records.append({"error": "the library printed an endless line"})
    finally:
        with suppress(ProcessLookupError):
            child.terminate()
        with suppress(TimeoutError):
            await asyncio.wait_for(child.wait(), _TERM_GRACE)
    with suppress(ProcessLookupError):
        child.kill()
    await child.wait()
    return records


def _record(line: bytes) -> Json | None:
    """None for what the library or Python printed."""
    with suppress(ValueError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None
