"""Times `fabric render` on each source, and `fabric run` on a real API server, at several cluster sizes."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import yaml

from testbed.agent_process import AgentProcess
from testbed.apiserver import ApiServer, rule
from testbed.client import Json
from testbed.crds import NRTS, install_crd
from testbed.fabrics import FABRIC, NODES, eks_labels, ibnetdiscover, nfd_path, node_object, start_controller

_CRDS = Path(__file__).parents[4] / "shared/data/crds/nfd-api-crds.yaml"
_RACK, _POD, _RAILS = 18, 16, 8  # nodes to a leaf, leaves to a spine, adapters to a node
_MOVES, _IDLE = 20, 10
_RULES = [
    rule("", "nodes", "list watch"),
    rule("topology.node.k8s.io", "noderesourcetopologies", "list watch"),
    rule("nfd.k8s-sigs.io", "nodefeatures nodefeaturegroups", "get list watch create patch delete"),
]

Figures = dict[str, str]


def _name(number: int) -> str:
    return f"gpu{number:05}"


def _placed(rack: int) -> dict[str, str]:
    return eks_labels(f"nn-leaf{rack}", f"nn-spine{rack // _POD}", "nn-core")


def _clique(rack: int) -> str:
    return f"{rack:08x}-0000-4000-8000-000000000000.1"


def _node(number: int) -> Json:
    """With as many labels as NFD and the GPU operator put on a real one."""
    others = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(100)}
    return node_object(_name(number), others | _placed(number // _RACK))


def _sources(size: int) -> dict[str, str]:
    racks = range(-(-size // _RACK))
    pods = range(racks[-1] // _POD + 1)
    switches = {f"spine{pod}": {"switches": [f"leaf{r}" for r in racks if r // _POD == pod]} for pod in pods}
    blocks = [
        {
            "switch": f"leaf{rack}",
            "nodes": [f"gpu[{rack * _RACK:05}-{min(size, (rack + 1) * _RACK) - 1:05}]"],
            "annotations": {"accelerator.topology.test/domain": _clique(rack)},
        }
        for rack in racks
    ]
    rails = range(_RAILS)
    adapters = [(f"{_name(n)} mlx5_{rail}", f"l{n // _RACK}r{rail}") for n in range(size) for rail in rails]
    trunks = [
        (f"l{rack}r{rail}", f"s{rack // _POD}n{n}") for rack in racks for rail in rails for n in range(18)
    ]
    trunks += [(f"s{pod}n{n}", f"c{core}") for pod in pods for n in range(18) for core in range(16)]
    return {
        "model": yaml.safe_dump(
            {"switches": switches | {"core": {"switches": list(switches)}}, "blocks": blocks}
        ),
        "ibnetdiscover": ibnetdiscover(adapters, trunks),
        "nodes": json.dumps({"kind": "List", "items": [_node(n) for n in range(size)]}, indent=4),
    }


def _peak_mib(pid: int) -> int:
    """Not from rusage, which starts a child at its parent's size. 0 once the process has ended."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) >> 10 for line in lines if line.startswith("VmHWM")), 0)


def _render_once(flag: str, file: Path, size: int) -> tuple[float, float, int]:
    with tempfile.TemporaryFile() as output:
        began, before, peak = time.perf_counter(), os.times(), 0
        with subprocess.Popen([*FABRIC, "render", f"--{flag}", file], stdout=output) as process:
            while process.poll() is None:
                peak = max(peak, _peak_mib(process.pid))
                time.sleep(0.005)
        wall, after = time.perf_counter() - began, os.times()
        output.seek(0)
        if output.read().count(b"kind: NodeFeature\n") != size:
            raise RuntimeError(f"render --{flag} did not give {size} NodeFeatures")
    return wall, sum(after[2:4]) - sum(before[2:4]), peak


def _render(size: int, folder: Path) -> Figures:
    figures = {}
    for flag, text in _sources(size).items():
        (file := folder / flag).write_text(text)
        runs = [_render_once(flag, file, size) for _ in range(3)]
        wall, cpu, peak = map(statistics.median, zip(*runs, strict=True))
        figures[f"`render --{flag}`"] = f"{wall:.2f} s ({cpu:.2f} s CPU), {peak:.0f} MiB"
    return figures


def _populate(api: ApiServer, size: int) -> None:
    def add(number: int) -> None:
        labels = {"topology-agent/clique": _clique(number // _RACK), "topology-agent/fabric-state": "ready"}
        kind = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology"}
        api.client.create(NODES, _node(number))
        api.client.create(NRTS, kind | {"metadata": {"name": _name(number), "labels": labels}, "zones": []})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(size)))


def _cpu(controller: AgentProcess) -> float:
    return sum(psutil.Process(controller.process.pid).cpu_times()[:2])


def _move_nodes(api: ApiServer) -> list[float]:
    """Seconds from each Node's patch to its NodeFeature's change, as a watcher sees it."""
    features = nfd_path("default", "nodefeatures")
    version = api.client.get(features, limit="1")["metadata"]["resourceVersion"]
    delays = []
    with closing(api.client.watch(features, 300, resourceVersion=version)) as events:
        for number in range(_MOVES):
            began = time.perf_counter()
            api.client.patch(f"{NODES}/{_name(number * 2)}", {"metadata": {"labels": _placed(3)}})
            if _name(number * 2) not in next(events)["object"]["metadata"]["name"]:
                raise RuntimeError("another node's NodeFeature was written")
            delays.append(time.perf_counter() - began)
            time.sleep(0.3)
    return delays


def _run(size: int, folder: Path, crds: Path) -> Figures:
    racks = -(-size // _RACK)
    objects = size + 2 * racks + -(-racks // _POD) + 1
    with ApiServer(folder) as api:
        install_crd(api.client)
        install_crd(api.client, crds)
        _populate(api, size)
        account = api.service_account("fabric", _RULES)

        def writes() -> int:
            return sum(request.is_write for request in api.requests_by(account.user))

        began = time.perf_counter()
        with start_controller(account.kubeconfig, "--nfd-namespace=default") as controller:
            while (controller.metric("topology_agent_fabric_writes_total") or 0) < objects:
                if time.perf_counter() - began > 900:
                    raise TimeoutError(controller.log)
                time.sleep(0.25)
            took, cpu = time.perf_counter() - began, _cpu(controller)
            first = writes()
            figures = {"`run`: start to all published": f"{took:.1f} s ({cpu:.1f} s CPU), {first} writes"}
            time.sleep(2)
            cpu = _cpu(controller)
            delays = _move_nodes(api)
            cpu, moved = (_cpu(controller) - cpu) / _MOVES, writes()
            figures["`run`: one node moves, median / worst"] = (
                f"{statistics.median(delays) * 1e3:.0f} / {max(delays) * 1e3:.0f} ms "
                f"({cpu * 1e3:.0f} ms CPU), {(moved - first) / _MOVES:g} write"
            )
            cpu = _cpu(controller)
            time.sleep(_IDLE)
            figures[f"`run`: idle for {_IDLE} s"] = (
                f"{writes() - moved} writes ({_cpu(controller) - cpu:.2f} s CPU)"
            )
            figures["`run`: peak memory"] = f"{_peak_mib(controller.process.pid)} MiB"
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000], help="each at least 100")
    parser.add_argument("--crds", type=Path, default=_CRDS, help="NFD's nfd-api-crds.yaml")
    parser.add_argument("--render-only", action="store_true")
    options = parser.parse_args()
    if not options.render_only and not options.crds.is_file():
        parser.error(f"{options.crds} does not exist; pass NFD's CRDs with --crds")
    load = os.getloadavg()[0]
    columns = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(_render(size, Path(folder)))
            if not options.render_only:
                columns[-1] |= _run(size, Path(folder), options.crds)
    print("| | " + " | ".join(f"{size:,} nodes" for size in options.sizes) + " |")
    print("|---" * (len(columns) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} | " + " | ".join(column[row] for column in columns) + " |")
    print(f"\n{os.cpu_count()} cores, load average {load:.1f} at the start")
