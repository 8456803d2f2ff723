"""The child process and the real pynvml binding, against the C stand-in for the library."""

import subprocess
import sys

import psutil
import pytest

from agent.core.affinity.driver import fabric_of, keep_last_good, read_answer
from agent.core.affinity.ids import DeviceIndex
from agent.core.affinity.paths import connection
from agent.hardware import nvml_child
from agent.hardware.nvml import Question, find_library
from testbed.hardware import write_vfs
from testbed.nvml import CLUSTER, bus_id, fabric, gpus_in_capture, gpus_of
from tests.hardware.support import SMALL, devices_in, put, show_json

ADDRESSES = [gpu.pci for gpu in SMALL.gpus]


def ask(driver, seconds=60):
    return Question(find_library(str(driver.root)), driver.root / "proc", seconds).answer()


def with_changes(**by_index):
    """`with_changes(gpu1={...})`. A value of None takes the key away."""
    gpus = (gpu | by_index.get(f"gpu{index}", {}) for index, gpu in enumerate(gpus_of(SMALL)))
    return [{key: value for key, value in gpu.items() if value is not None} for gpu in gpus]


def write_proc(root, address, uuid):
    folder = root / "proc/driver/nvidia/gpus" / address
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "information").write_text(
        f"Model: \t\t NVIDIA L4\nIRQ:   \t\t 11\nGPU UUID: \t {uuid}\nDevice Minor: \t 3\n"
    )


@pytest.mark.parametrize(
    ("name", "count", "first", "model", "mib", "state", "clique"),
    [
        ("a100", 1, "0000:06:00.0", "NVIDIA A100-SXM4-40GB", 40960, "unsupported", None),
        ("l40s", 1, "0000:30:00.0", "NVIDIA L40S", 46068, "unsupported", None),
        ("h100", 8, "0000:53:00.0", "NVIDIA H100 80GB HBM3", 81559, "unsupported", None),
        (
            "gb200",
            4,
            "0000:29:00.0",
            "NVIDIA GB200",
            189471,
            "ready",
            "00000001-0000-0000-0000-000000000001.2",
        ),
    ],
)
def test_captured_answers(driver, shared_data, name, count, first, model, mib, state, clique):
    driver.answer(gpus_in_capture(shared_data / f"gpu-topologies/{name}.smi-q.xml"))
    answer = read_answer(ask(driver))
    gpus = answer.gpus.values()
    assert (answer.errors, next(iter(answer.gpus)), len({gpu.uuid for gpu in gpus})) == ((), first, count)
    assert [gpu.minor for gpu in gpus] == list(range(count))
    facts = {(gpu.model, gpu.memory_mib, gpu.fabric_state, gpu.clique, gpu.mig_count) for gpu in gpus}
    assert facts == {(model, mib, state, clique, None)}


@pytest.mark.parametrize(
    ("second_gpu", "struct", "expected"),
    [
        (fabric(), 3, ("ready", f"{CLUSTER}.7")),
        (fabric(), 2, ("ready", f"{CLUSTER}.7")),
        (fabric(), 1, ("ready", f"{CLUSTER}.7")),
        (fabric(state=1), 3, ("pending", None)),
        (fabric(state=2), 3, ("pending", None)),
        (fabric(status=999), 3, ("failed", None)),
        (fabric(clique=8), 3, ("failed", None)),
        ("!15", 3, ("ready", f"{CLUSTER}.7")),
    ],
)
def test_fabric_states(driver, small, second_gpu, struct, expected):
    driver.answer(with_changes(gpu1={"fabric": second_gpu}), fabric_struct=struct)
    assert fabric_of(devices_in(small, driver=ask(driver)).gpus) == expected


def test_nvlinks_through_switches_and_bridges(driver, small):
    unlinked = {f"link{link}": None for link in range(18)}
    bridged = [unlinked | dict.fromkeys(("link0", "link1"), f"0 {bus_id(ADDRESSES[to])}") for to in (3, 2)]
    driver.answer(with_changes(gpu2=bridged[0], gpu3=bridged[1]))
    gpus = devices_in(small, driver=ask(driver)).gpus
    assert [connection(gpus[a], gpus[b]) for a, b in ((0, 1), (1, 2), (2, 3))] == ["NV18", "SYS", "NV2"]
    assert len(gpus[0].details.switches) == 4


def test_affinity_fills_in_only_what_sysfs_lacks(driver, small):
    for address in ADDRESSES[1:]:
        put(small, address, numa_node=-1)
    driver.answer(
        with_changes(
            gpu0={"cpus": "2-3"},
            gpu1={"cpus": "0-1,4-5"},
            gpu2={"nodes": "1,3-9,11-17"},
            gpu3={"cpus": "0-7"},
        )
    )
    gpus = show_json("--sysfs", small, "--nvidia-driver-root", driver.root)["gpus"]
    places = [(gpu["numa_node"], gpu["sources"]["numa_node"]) for gpu in gpus]
    assert places == [(0, "sysfs"), (0, "nvml"), (1, "nvml"), (None, None)]


def test_device_ids_resolve(driver, small):
    driver.answer(gpus_of(SMALL), mig={2: ["MIG-aaaa", "MIG-bbbb"]})
    nic = SMALL.nics[1]
    vfs = write_vfs(small, nic, 2)
    put(small, nic.pci, **{"mlx5_core.sf.4__sfnum": 4})
    index = DeviceIndex(devices_in(small, driver=ask(driver)))
    gpu_ids = [
        "GPU-2",
        "GPU-2::7",
        "MIG-bbbb",
        "MIG-aaaa::0",
        "MIG-GPU-2/1/0",
        "nvidia2",
        "nvidia2/gi1/vgpu2",
    ]
    assert {index.resolve(id_).pci for id_ in (*gpu_ids, bus_id(ADDRESSES[2]))} == {ADDRESSES[2]}
    assert {index.resolve(id_).pci for id_ in (vfs[1], nic.pci, "mlx5_1", "mlx5_core.sf.4")} == {nic.pci}
    assert {index.resolve(id_) for id_ in ("0", "", "GPU-22", "nvidia9", "MIG-cccc")} == {None}


@pytest.mark.parametrize(
    ("change", "error", "whole"),
    [
        ({"pci": "!15"}, "GPU 1: GPU is lost", [0, 2, 3]),
        ({"link3": "!999"}, f"GPU {ADDRESSES[1]}: ", [0, 2, 3]),
        ({"model": "!crash"}, "signal 11", [0]),
    ],
)
def test_a_fault_costs_no_fact_that_was_known(driver, change, error, whole):
    good = read_answer(ask(driver)).gpus
    driver.answer(with_changes(gpu1=change))
    answer = read_answer(ask(driver))
    assert error in answer.errors[0]
    assert [pci for pci, gpu in answer.gpus.items() if not gpu.error] == [ADDRESSES[at] for at in whole]
    assert keep_last_good(good, answer.gpus) == good


def test_a_hang_ends_with_the_child(driver):
    driver.answer(with_changes(gpu1={"uuid": "!hang"}))
    for seconds in (1, 4, 30):  # a loaded machine may not reach the hang in the first
        if (answer := read_answer(ask(driver, seconds))).gpus:
            break
    assert (list(answer.gpus), answer.errors) == (ADDRESSES[:1], (f"no answer in {seconds} s",))
    assert not psutil.pid_exists(driver.callers()[-1])


def test_a_field_that_a_container_may_not_read_is_no_fault(driver):
    driver.answer(with_changes(gpu0={"mib": "!4"}))
    answer = read_answer(ask(driver))
    assert (answer.errors, answer.gpus[ADDRESSES[0]].memory_mib) == ((), None)


def test_proc_stands_in_for_the_library_but_never_displaces_it(future_driver):
    write_proc(future_driver.root, ADDRESSES[0], "GPU-0")
    write_proc(future_driver.root, ADDRESSES[1], "GPU-????????-????")
    bare = read_answer(ask(future_driver))
    assert bare.no_library
    facts = [(gpu.source, gpu.uuid, gpu.model, gpu.minor) for gpu in bare.gpus.values()]
    assert facts == [("proc", "GPU-0", "NVIDIA L4", 3), ("proc", None, "NVIDIA L4", 3)]

    future_driver.install()
    full = read_answer(ask(future_driver)).gpus
    assert {gpu.source for gpu in full.values()} == {"nvml"}
    assert keep_last_good(full, bare.gpus) == full

    future_driver.answer([], init="!9")
    write_proc(future_driver.root, ADDRESSES[0], "GPU-new")
    assert keep_last_good(full, read_answer(ask(future_driver)).gpus)[ADDRESSES[0]].uuid == "GPU-new"


def test_a_link_that_leads_out_of_the_driver_root(driver):
    versioned = driver.library.rename(driver.library.with_name("libnvidia-ml.so.580.1.2"))
    driver.library.symlink_to("/nowhere/libnvidia-ml.so.580.1.2")
    assert find_library(str(driver.root)) == str(versioned)


def test_the_loaders_path_is_the_default(driver, small, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver.library.parent))
    assert read_answer(Question(find_library(""), small, 60).answer()).driver == "580.1.2"


def test_no_child_without_an_nvidia_gpu(driver, small):
    for address in ADDRESSES:
        put(small, address, vendor="0x1002")
    assert len(show_json("--sysfs", small, "--nvidia-driver-root", driver.root)["gpus"]) == 4
    assert driver.callers() == []


def test_the_child_imports_nothing_heavy(driver):
    command = [sys.executable, "-PX", "importtime", nvml_child.__file__, driver.library, driver.root, "60"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.split()[-1] for line in imports.splitlines()}
    assert "pynvml" in modules
    assert not modules & {"agent", "aiohttp", "asyncio", "grpc"}
