"""Everything that the readers read, as one JSON file. It is replayed in memory, so reading writes nothing."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agent import __version__
from agent.core.affinity.driver import read_answer
from agent.core.affinity.nccl import Placement
from agent.core.errors import InputError
from agent.core.types import Json
from agent.hardware.files import read_limited
from agent.hardware.machine import SysfsScanner
from agent.hardware.survey import Survey, survey
from agent.hardware.sysfs import Sysfs

FORMAT, VERSION = "topology-agent-snapshot", 1
MAX_BYTES = 16 << 20  # an AWS p5 makes about 50 KiB

# No address file is ever read, but udev can name a device after its MAC or its GUID.
_NAMED_BY_ADDRESS = re.compile(r"\b(enx|wlx|wwx|ibx|rocex|iwx|opax|rdmax)([0-9a-f]{12,16})")
_RETAKE = "give a file that `topology-agent snapshot` wrote"


class _Recorder(Sysfs):
    def __init__(self, root: Path) -> None:
        self.seen: Json = {"folders": {}, "links": {}, "files": {}, "total_memory": 0}
        super().__init__(root)

    def _keep(self, kind: str, path: str, value: Any) -> Any:
        if value is not None:
            self.seen[kind][path] = value
        return value

    def listing(self, folder: str) -> Any:
        return self._keep("folders", folder, super().listing(folder))

    def link(self, path: str) -> Any:
        return self._keep("links", path, super().link(path))

    def text(self, path: str) -> Any:
        return self._keep("files", path, super().text(path))

    def total_memory(self) -> int:
        total = self.seen["total_memory"] = super().total_memory()
        return total


class _Replay(Sysfs):
    def __init__(self, name: str, seen: Json) -> None:
        self._folders = {path: list(map(str, names)) for path, names in seen["folders"].items()}
        self._links = {path: str(target) for path, target in seen["links"].items()}
        self._files = {path: str(text) for path, text in seen["files"].items()}
        self._total_memory = int(seen["total_memory"])
        super().__init__(Path(name))

    def listing(self, folder: str) -> list[str] | None:
        return self._folders.get(folder)

    def link(self, path: str) -> str | None:
        return self._links.get(path)

    def text(self, path: str) -> str | None:
        return self._files.get(path)

    def total_memory(self) -> int:
        return self._total_memory


def take_snapshot(sysfs: Path, nccl: Mapping[str, Placement], driver_root: str = "") -> str:
    files = _Recorder(sysfs)
    driver = survey(files, nccl, driver_root).driver
    snapshot = {
        "format": FORMAT,
        "version": VERSION,
        "agent": __version__,
        "sysfs": files.seen,
        "driver": driver,
        "nccl": {address: asdict(placement) for address, placement in nccl.items()},
    }
    numbers: dict[str, int] = {}
    return _NAMED_BY_ADDRESS.sub(
        lambda name: f"{name[1]}-hidden{numbers.setdefault(name[2], len(numbers))}",
        json.dumps(snapshot, indent=1),
    )


def read_snapshot(path: str) -> Survey:
    try:
        snapshot = json.loads(read_limited(path, MAX_BYTES, _RETAKE))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}", _RETAKE) from error
    if not isinstance(snapshot, dict) or snapshot.get("format") != FORMAT:
        raise InputError(f"{path} is not a snapshot", _RETAKE)
    if snapshot.get("version") != VERSION:
        raise InputError(
            f"{path} has format version {snapshot.get('version')!r}, and this program reads {VERSION}",
            "read it with the topology-agent that wrote it",
        )
    try:
        machine, found = SysfsScanner(_Replay(path, snapshot["sysfs"])).scan()
        read_answer(snapshot["driver"])
        nccl = {
            address: Placement(
                None if (node := at["numa_node"]) is None else int(node), (*map(str, at["buses"]),)
            )
            for address, at in snapshot["nccl"].items()
        }
    except (InputError, ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        reason = error.cause if isinstance(error, InputError) else repr(error)
        raise InputError(f"{path} is a damaged snapshot: {reason}", "take it again") from error
    return Survey(machine, found, snapshot["driver"], nccl)
