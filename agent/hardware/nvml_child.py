"""The short-lived process that asks NVIDIA's driver, and prints one JSON line for each thing it learns.

An open NVML handle blocks GPU resets, MIG changes and driver upgrades, and a call can hang or crash, so no
other process loads the library. It imports nothing of the agent, to stay small.

Arguments: the library, a procfs, and the seconds after which to end even if the parent has gone.
"""

import ctypes
import json
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

_CPU_WORDS, _NODE_WORDS = 128, 16  # 64-bit words for the most CPUs and NUMA nodes that Linux supports
_PROC_FIELDS = {"Model": "model", "GPU UUID": "uuid", "Device Minor": "minor"}


def _say(**record: object) -> None:
    print(json.dumps(record), flush=True)


def _tell_proc(folder: Path) -> None:
    """It works without the library. Reading it enters the driver, so it too can hang."""
    for path in sorted(folder.glob("gpus/*/information")):
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            continue
        rows = dict(re.findall(r"^([^:\n]+):[ \t]*(.*?)[ \t]*$", text, re.MULTILINE))
        facts = {key: rows[name] for name, key in _PROC_FIELDS.items() if rows.get(name)}
        known = {key: value for key, value in facts.items() if "?" not in value and value != "Unknown"}
        _say(pci=path.parent.name, source="proc", **known)


def _bits(words: Any) -> list[int]:
    return [
        64 * at + bit for at, word in enumerate(words or ()) if word for bit in range(64) if word >> bit & 1
    ]


class _Gpu:
    def __init__(self, nvml: Any, index: int) -> None:
        self._nvml = nvml
        self._handle = nvml.nvmlDeviceGetHandleByIndex(index)
        self._address = nvml.nvmlDeviceGetPciInfo(self._handle).busId
        self._error: str | None = None
        # These answers are the same each time: the field does not exist for this GPU, driver or container.
        self._lasting = {
            nvml.NVML_ERROR_NOT_SUPPORTED,
            nvml.NVML_ERROR_FUNCTION_NOT_FOUND,
            nvml.NVML_ERROR_ARGUMENT_VERSION_MISMATCH,
            nvml.NVML_ERROR_INVALID_ARGUMENT,
            nvml.NVML_ERROR_NOT_FOUND,
            nvml.NVML_ERROR_NO_PERMISSION,
        }

    def _ask(self, call: Callable[..., Any], *arguments: object, of: object = None) -> Any:
        if self._error:
            return None  # each further call to a sick GPU could stall
        try:
            return call(of or self._handle, *arguments)
        except self._nvml.NVMLError as error:
            if error.value not in self._lasting:
                self._error = str(error)
            return None

    def tell(self) -> None:
        nvml, ask = self._nvml, self._ask
        scope = nvml.NVML_AFFINITY_SCOPE_NODE
        record = {
            "pci": self._address,
            "uuid": ask(nvml.nvmlDeviceGetUUID),
            "model": ask(nvml.nvmlDeviceGetName),
            "minor": ask(nvml.nvmlDeviceGetMinorNumber),
            "memory_mib": (memory := ask(nvml.nvmlDeviceGetMemoryInfo)) and memory.total >> 20,
            "cpus": _bits(ask(nvml.nvmlDeviceGetCpuAffinityWithinScope, _CPU_WORDS, scope)),
            "memory_nodes": _bits(ask(nvml.nvmlDeviceGetMemoryAffinity, _NODE_WORDS, scope)),
            **self._fabric(),
            "mig": self._mig(),
            **self._nvlinks(),
        }
        _say(**record, error=self._error)

    def _fabric(self) -> dict[str, str]:
        nvml = self._nvml
        for call, info in (
            (nvml.nvmlDeviceGetGpuFabricInfoV, nvml.c_nvmlGpuFabricInfo_v3_t()),
            (nvml.nvmlDeviceGetGpuFabricInfoV, nvml.c_nvmlGpuFabricInfo_v2_t()),
            (nvml.nvmlDeviceGetGpuFabricInfo, nvml.c_nvmlGpuFabricInfo_t()),
        ):
            if self._ask(call, ctypes.byref(info)) is None:
                continue
            if info.state == nvml.NVML_GPU_FABRIC_STATE_NOT_SUPPORTED:
                break
            if info.state != nvml.NVML_GPU_FABRIC_STATE_COMPLETED:
                return {"fabric": "pending"}
            if info.status != nvml.NVML_SUCCESS:
                return {"fabric": "failed"}
            if not any(info.clusterUuid):
                break  # a plain HGX board: its NVSwitches join no other host
            digits = bytes(info.clusterUuid).hex()
            cluster = "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
            return {"fabric": "ready", "clique": f"{cluster}.{info.cliqueId}"}
        return {"fabric": "unknown" if self._error else "unsupported"}

    def _mig(self) -> list[tuple[str, int]] | None:
        nvml, ask = self._nvml, self._ask
        current, _pending = ask(nvml.nvmlDeviceGetMigMode) or (0, 0)
        if not current:
            return None
        slots = range(ask(nvml.nvmlDeviceGetMaxMigDeviceCount) or 0)
        handles = filter(None, (ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, slot) for slot in slots))
        return [
            (ask(nvml.nvmlDeviceGetUUID, of=h), ask(nvml.nvmlDeviceGetGpuInstanceId, of=h)) for h in handles
        ]

    def _nvlinks(self) -> dict[str, list[str]]:
        """The far end of each active link. A switch outside the host has no address."""
        nvml, ask = self._nvml, self._ask
        gpus, switches = [], []
        for link in range(nvml.NVML_NVLINK_MAX_LINKS):
            if ask(nvml.nvmlDeviceGetNvLinkState, link):
                kind = ask(nvml.nvmlDeviceGetNvLinkRemoteDeviceType, link)
                remote = ask(nvml.nvmlDeviceGetNvLinkRemotePciInfo, link)
                if kind == nvml.NVML_NVLINK_DEVICE_TYPE_SWITCH:
                    switches.append(remote.busId if remote and "FF:FF." not in remote.busId.upper() else "")
                elif remote and kind in (nvml.NVML_NVLINK_DEVICE_TYPE_GPU, None):
                    gpus.append(remote.busId)
        return {"nvlink_gpus": gpus, "nvlink_switches": switches}


def _tell_nvml(library: str) -> None:
    try:
        loaded = ctypes.CDLL(library)
    except OSError as error:
        _say(error=str(error), no_library=str(error).startswith(f"{library}: cannot open shared object"))
        return
    import pynvml

    pynvml.nvmlLib = loaded  # it has no other way to be given a path
    try:
        pynvml.nvmlInit()
        _say(driver=pynvml.nvmlSystemGetDriverVersion())
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                _Gpu(pynvml, index).tell()
            except pynvml.NVMLError as error:
                _say(error=f"GPU {index}: {error}")
        pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        _say(error=str(error))


if __name__ == "__main__":
    signal.alarm(int(sys.argv[3]))
    _tell_proc(Path(sys.argv[2], "driver/nvidia"))
    _tell_nvml(sys.argv[1])
