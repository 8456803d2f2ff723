"""Times `explain` from start to exit, on saved NRTs and on a real API server, at several cluster sizes."""

import argparse
import copy
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from testbed.agent_process import SCRIPTS, AgentProcess
from testbed.apiserver import ApiServer
from testbed.client import Json
from testbed.crds import NRTS, install_crd
from testbed.fabrics import NODES, node_object
from testbed.hardware import GPU_RESOURCE, MIB
from testbed.lab.pods import Container, pod
from testbed.simulated_node import SimulatedNode

_RUNS = 3
_TRAINER = Container(cpu=48, memory="400Gi", gpus=2)
_PLAIN = pod("plain", _TRAINER)
_LAYERED = pod(
    "layered", _TRAINER, Container(cpu=3), init=[Container(sidecar=True), Container(cpu=8, gpus=1)]
)
_SELECTIVE = _PLAIN | {"spec": _PLAIN["spec"] | {"nodeSelector": {"pool": "a"}}}
_UNLISTED = pod("unlisted", Container(cpu=48, gpus=2, other={"example.com/shared": 1}))


def _published(api: ApiServer, folder: Path) -> Json:
    """What the agent writes for the 8-GPU host, with its GPU and NIC attributes."""
    with SimulatedNode(api, "model", folder / "model") as node:
        with AgentProcess(node.name, node.agent_flags()) as agent:
            nrt: Json = agent.wait_for(node.nrt, "the model NRT")
        api.client.delete(f"{NRTS}/{node.name}")
    return nrt


def _busy(model: Json, number: int) -> Json:
    """Each zone has its own random load, so that hardly any two nodes are alike."""
    rng = random.Random(number)
    nrt: Json = copy.deepcopy(model) | {"metadata": {"name": f"gpu{number:05}"}}
    for resource in (resource for zone in nrt["zones"] for resource in zone["resources"]):
        unit = {"cpu": 1, GPU_RESOURCE: 1, "memory": MIB}.get(resource["name"])
        if unit:
            resource["available"] = str(rng.randint(0, int(resource["allocatable"]) // unit) * unit)
    return nrt


def _add(api: ApiServer, nrt: Json) -> None:
    """The Node has as many labels and images as a real one."""
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(100)}
    images = [{"names": [f"localhost/image-{n}@sha256:{n:064}"], "sizeBytes": n} for n in range(25)]
    status = {"allocatable": {"cpu": "222", GPU_RESOURCE: "8", "example.com/shared": "63"}, "images": images}
    api.client.create(
        NODES, node_object(nrt["metadata"]["name"], labels | {"pool": "a"}) | {"status": status}
    )
    api.client.create(NRTS, nrt)


def _time(manifest: Json, size: int, *arguments: str | Path) -> str:
    runs = []
    for _ in range(_RUNS):
        began, before = time.perf_counter(), os.times()
        done = subprocess.run(
            [SCRIPTS / "topology-agent", "explain", "-f", "-", *arguments],
            input=json.dumps(manifest),
            capture_output=True,
            text=True,
            check=False,
        )
        runs.append((time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])))
        if done.returncode or f" of {size} nodes\n" not in done.stdout:
            raise RuntimeError(f"explain did not judge {size} nodes: {done.stderr}{done.stdout[:200]}")
    wall, cpu = map(statistics.median, zip(*runs, strict=True))
    return f"{wall:.2f} s ({cpu:.2f} s CPU)"


def _measure(api: ApiServer, nrts: list[Json], folder: Path) -> dict[str, str]:
    size, saved = len(nrts), {"kind": "List", "items": nrts}
    (as_json := folder / "nrts.json").write_text(json.dumps(saved, indent=4))
    (as_yaml := folder / "nrts.yaml").write_text(yaml.dump(saved, Dumper=yaml.CSafeDumper))
    cluster = ("--kubeconfig", api.kubeconfig)
    return {
        "Cluster, one container": _time(_PLAIN, size, *cluster),
        "Cluster, four containers": _time(_LAYERED, size, *cluster),
        "Cluster, with a `nodeSelector` (reads Node labels)": _time(_SELECTIVE, size, *cluster),
        "Cluster, with a device in no zone (reads whole Nodes)": _time(_UNLISTED, size, *cluster),
        "`--nrt`, JSON": _time(_PLAIN, size, "--nrt", as_json),
        "`--nrt`, YAML": _time(_PLAIN, size, "--nrt", as_yaml),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000], help="each at least 100")
    sizes, load, columns = sorted(parser.parse_args().sizes), os.getloadavg()[0], []
    with tempfile.TemporaryDirectory() as name, ApiServer(folder := Path(name)) as api:
        install_crd(api.client)
        model = _published(api, folder)
        nrts: list[Json] = []
        for size in sizes:
            more = [_busy(model, number) for number in range(len(nrts), size)]
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda nrt: _add(api, nrt), more))
            nrts += more
            columns.append(_measure(api, nrts, folder))
    print("| | " + " | ".join(f"{size:,} nodes" for size in sizes) + " |\n" + "|---" * (len(sizes) + 1) + "|")
    print(*(f"| {row} | {' | '.join(column[row] for column in columns)} |" for row in columns[0]), sep="\n")
    print(f"\nMedian of {_RUNS}; {os.cpu_count()} cores, load average {load:.1f} at the start")
