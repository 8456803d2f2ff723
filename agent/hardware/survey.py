"""One look at a host by every reader, for commands. The daemon calls the same readers at its own pace."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agent.core.affinity.devices import Devices
from agent.core.affinity.driver import read_answer
from agent.core.affinity.locate import locate
from agent.core.affinity.nccl import Placement
from agent.core.affinity.overview import Overview, overview_of_host
from agent.core.machine import Machine
from agent.core.types import Json
from agent.hardware.machine import SysfsScanner
from agent.hardware.nvml import Question, find_library
from agent.hardware.sysfs import Sysfs, procfs_beside

_NVML_SECONDS = 30  # eight GPUs without persistence mode take many seconds to wake


@dataclass(frozen=True, slots=True)
class Survey:
    """Each source's own answer."""

    machine: Machine
    found: Devices
    driver: list[Json] = field(default_factory=list)
    nccl: Mapping[str, Placement] = field(default_factory=dict)

    def overview(self) -> Overview:
        answer = read_answer(self.driver)
        devices = locate(self.machine, self.found, answer.gpus, self.nccl)
        return overview_of_host(self.machine, devices, answer, self.nccl)


def survey(files: Sysfs, nccl: Mapping[str, Placement], driver_root: str = "") -> Survey:
    machine, found = SysfsScanner(files).scan()
    if not any(gpu.is_nvidia for gpu in found.gpus) or (not driver_root and _is_another_host(files.root)):
        return Survey(machine, found, [], nccl)
    question = Question(find_library(driver_root), procfs_beside(files.root), _NVML_SECONDS)
    return Survey(machine, found, question.answer(), nccl)


def _is_another_host(sysfs: Path) -> bool:
    """Whether this machine's driver would lend its GPUs' facts to a copied tree."""
    # A real sysfs file claims the size of a page, whatever it holds.
    online = sysfs / "devices/system/cpu/online"
    is_live = online.exists() and online.stat().st_size > len(online.read_bytes())
    return not is_live and Path("/proc/driver/nvidia").exists()
