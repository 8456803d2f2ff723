"""Times `doctor` and `report` on a real API server, and the page in Chromium, at several cluster sizes."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from testbed.agent_process import SCRIPTS
from testbed.apiserver import ApiServer
from testbed.browser import browser_page, chromium
from testbed.client import Json
from testbed.crds import install_crd
from testbed.fabrics import eks_labels
from testbed.fleet import Model, agent_pod, publish
from testbed.hardware import HostSpec

_RACK, _POD, _RUNS = 8, 16, 3  # nodes to a leaf, leaves to a spine
_USES = [(4, 4)] * 8 + [(0, 0)] * 3 + [(4, 0), (4, 2), (4, 3), (1, 0), (4, 1), (3, 2)]
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def _name(number: int) -> str:
    return f"gpu-{number:04}"


def _objects(size: int) -> Iterator[Json]:
    """A busy cluster in which a few nodes of each hundred have something wrong."""
    model, draw = Model(HostSpec()), random.Random(1)
    gpus, nics = model.found.gpus, model.found.nics
    narrow = replace(gpus[5], link=replace(gpus[5].link, width=8))
    broken = {
        5: replace(model.found, gpus=(*gpus[:5], narrow, *gpus[6:])),
        18: replace(model.found, nics=(*nics[:2], replace(nics[2], state="down"), *nics[3:])),
        77: replace(model.found, gpus=gpus[1:]),
    }
    # As many labels as NFD and the GPU operator put on a real Node.
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(100)}
    labels["node.kubernetes.io/instance-type"] = "h100-8"
    for number in range(size):
        rack, found = number // _RACK, broken.get(number % 100)
        placed = eks_labels(f"leaf-{rack:03}", f"spine-{rack // _POD:02}", "core-0")
        used = (2, 2) if number % 100 == 11 else (0, 0) if found else draw.choice(_USES)
        yield model.node(_name(number), labels | placed)
        yield model.nrt(_name(number), used, found=found)


def _time(api: ApiServer, *arguments: str) -> tuple[str, str]:
    """The medians, and what it printed."""
    runs = []
    for _ in range(_RUNS):
        command = [str(SCRIPTS / "topology-agent"), *arguments, f"--kubeconfig={api.kubeconfig}"]
        began, before = time.perf_counter(), os.times()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        runs.append((time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])))
        if done.returncode > 1 or "Traceback" in done.stderr:
            raise RuntimeError(done.stderr)
    wall, cpu = map(statistics.median, zip(*runs, strict=True))
    return f"{wall:.1f} s ({cpu:.1f} s CPU)", done.stdout


def _browse(file: Path, size: int, screenshot: Path | None) -> dict[str, str]:
    with browser_page() as page:
        began = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate(_PAINTED)
        opened = time.perf_counter() - began
        if page.locator(".node").count() != size:
            raise RuntimeError(f"the page does not show {size} nodes")
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
        began = time.perf_counter()
        page.fill("#least", "4")
        page.evaluate(_PAINTED)
        filtered = time.perf_counter() - began
    return {"Chromium: open": f"{opened:.2f} s", "Chromium: filter": f"{filtered:.2f} s"}


def _measure(size: int, folder: Path, screenshot: Path | None) -> dict[str, str]:
    file = folder / "cluster.html"
    with ApiServer(folder) as api:
        install_crd(api.client)
        publish(api, _objects(size))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: agent_pod(api, _name(number)), range(size)))
        doctor, printed = _time(api, "doctor", "-ojson")
        if json.loads(printed)["nodes"] != size:
            raise RuntimeError(f"doctor did not check {size} nodes")
        report, _ = _time(api, "report", f"--output={file}", "--title=a simulated cluster")
    figures = {"`doctor`": doctor, "`report`": report, "The page": f"{file.stat().st_size / 2**20:.2f} MiB"}
    return figures | (_browse(file, size, screenshot) if chromium() else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--screenshot", type=Path, help="save a picture of the last size's page")
    options = parser.parse_args()
    load, columns = os.getloadavg()[0], {}
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns[f"{size:,} nodes"] = _measure(size, Path(folder), options.screenshot)
    rows = [[row, *(column[row] for column in columns.values())] for row in next(iter(columns.values()))]
    for cells in (["", *columns], ["---"] * (len(columns) + 1), *rows):
        print(f"| {' | '.join(cells)} |")
    print(f"\n{os.cpu_count()} cores, load average {load:.1f} at the start")
