"""Runs pods through the real agent process, one after another, and watches its memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from testbed.agent_process import AgentProcess
from testbed.apiserver import ApiServer
from testbed.fake_kubelet import device, memory_block
from testbed.faults.rig import HOST
from testbed.hardware import GPU_RESOURCE, MIB
from testbed.lab.pods import Container, pod
from testbed.nrt import amounts
from testbed.simulated_node import SimulatedNode

_SAMPLES = 10


class Sample(NamedTuple):
    pods: int
    rss: int
    open_files: int
    scans: int
    writes: int


def run_lifecycles(api: ApiServer, folder: Path, count: int) -> Iterator[Sample]:
    """Each pod has a new name and a GPU. Some have an init container, and some finish before they go."""
    slots = [gpu for gpu in HOST.gpus if gpu.id not in ("GPU-3", "GPU-7")]
    with (
        SimulatedNode(api, "lifecycles", folder / "lifecycles", HOST, namespace="lifecycles") as node,
        AgentProcess(node.name, node.agent_flags()) as agent,
    ):
        agent.wait_for(node.nrt, "the NRT", timeout=120)
        process = psutil.Process(agent.process.pid)
        for number in range(count + len(slots)):
            if (leaving := number - len(slots)) >= 0:
                if leaving % 4 == 0:
                    node.finish_pod(f"pod-{leaving}")
                node.delete_pod(f"pod-{leaving}")
                if (leaving + 1) % max(count // _SAMPLES, 1) == 0:
                    scans, writes = (agent.metric(f"topology_agent_{n}_total") for n in ("scans", "writes"))
                    rss = process.memory_info().rss
                    yield Sample(leaving + 1, rss, process.num_fds(), int(scans or 0), int(writes or 0))
            if number < count:
                slot = number % len(slots)
                gpu, init = slots[slot], [Container(2, gpus=2)] if slot == 0 else []
                allocation = {
                    "devices": [device(gpu.id, gpu.node)],
                    "cpu_ids": list(HOST.cores(gpu.node)[1 + slot]),
                    "memory": [memory_block(128 * MIB, gpu.node)],
                }
                manifest = pod(f"pod-{number}", Container(2, gpus=1), init=init, namespace=node.namespace)
                node.run_pod(manifest, allocation)
        agent.wait_for(lambda: amounts(node.nrt(), GPU_RESOURCE) == [4, 4], "every GPU to be free again")
