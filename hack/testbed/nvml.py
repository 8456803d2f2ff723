"""A driver root whose libnvidia-ml.so.1 is the stand-in in nvml_stand_in.c, which describes the keys."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from testbed.hardware import HostSpec

Answers = dict[str, object]

CLUSTER = "0a1b2c3d-0000-4000-8000-00000000beef"
_FABRIC_STATES = {"Not Started": 1, "In Progress": 2, "Completed": 3}


def fabric(state: int = 3, status: int = 0, clique: int | str = 7, cluster: str = CLUSTER) -> str:
    return f"{state} {status} {clique} {cluster.replace('-', '')}"


def bus_id(pci: str) -> str:
    """As NVML spells it."""
    return pci.zfill(16).upper()


def gpus_of(host: HostSpec) -> list[Answers]:
    """H100s on NVSwitches, in one clique, whose UUIDs are the ids that the simulated kubelet uses."""
    return [
        {"pci": bus_id(gpu.pci), "uuid": gpu.id, "model": "NVIDIA H100 80GB HBM3", "minor": minor}
        | {"mib": 81559, "fabric": fabric()}
        | {f"link{link}": f"2 00000000:F{link % 4}:00.0" for link in range(18)}
        for minor, gpu in enumerate(host.gpus)
    ]


def gpus_in_capture(path: Path) -> list[Answers]:
    """From the output of `nvidia-smi -q -x`."""
    gpus = []
    for gpu in ElementTree.parse(path).findall("gpu"):
        answers: Answers = {
            "pci": gpu.get("id"),
            "uuid": gpu.findtext("uuid"),
            "model": gpu.findtext("product_name"),
            "minor": gpu.findtext("minor_number"),
            "mib": gpu.findtext("fb_memory_usage/total", "").removesuffix(" MiB"),
        }
        if (mode := gpu.findtext("mig_mode/current_mig")) != "N/A":
            answers["mig"] = int(mode == "Enabled")
        if state := _FABRIC_STATES.get(gpu.findtext("fabric/state", "")):
            status = 0 if gpu.findtext("fabric/status") == "Success" else 999
            clique, cluster = gpu.findtext("fabric/cliqueId", ""), gpu.findtext("fabric/clusterUuid", "")
            answers["fabric"] = fabric(state, status, clique, cluster)
        gpus.append(answers)
    return gpus


class StandInDriver:
    """The root is empty until `install`, as on a node whose driver is still to come."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.library = root / "usr/lib64/libnvidia-ml.so.1"
        self.library.parent.mkdir(parents=True)
        self._state, self._callers = root / "state", root / "callers"
        self._callers.touch()

    def install(self) -> None:
        built, source = self.root / "built", Path(__file__).with_name("nvml_stand_in.c")
        paths = f'-DSTATE="{self._state}"', f'-DCALLERS="{self._callers}"'
        subprocess.run(["cc", "-shared", "-fPIC", *paths, "-o", built, source], check=True)
        built.replace(self.library)

    def answer(
        self, gpus: Sequence[Answers], mig: Mapping[int, Sequence[str]] | None = None, **system: object
    ) -> None:
        """`mig` gives the UUIDs of a GPU's instances, by its index."""
        handles = dict(enumerate([{"init": 0, "driver": "580.1.2", "count": len(gpus), **system}, *gpus]))
        for index, uuids in (mig or {}).items():
            handles[index + 1] = handles[index + 1] | {"mig": 1}
            for slot, uuid in enumerate(uuids):
                handles[100 * (index + 1) + slot] = {"uuid": uuid, "instance": slot + 1}
        lines = (
            f"{handle} {key} {value}\n" for handle, keys in handles.items() for key, value in keys.items()
        )
        written = self.root / "written"
        written.write_text("".join(lines))
        written.replace(self._state)

    def callers(self) -> list[int]:
        """The process of each nvmlInit so far."""
        return [int(line) for line in self._callers.read_text().split()]
