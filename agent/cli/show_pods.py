"""The alignment audit in `show`: from the running agent if this is its container, else from the kubelet."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from agent.cli.show_layout import Labels, heading, listed, table
from agent.core.affinity.audit import PodAudit, audit_pods
from agent.core.affinity.overview import Overview
from agent.core.cpulist import format_cpulist


def read_audit(overview: Overview, socket: str | None) -> list[PodAudit] | None:
    """None if no socket is given and this machine has none. Raises Problem."""
    from agent.updater.settings import default_socket

    if not socket:
        from agent.advice.local_agent import ask_agent
        from agent.cli.agent_settings import running_agent

        # The agent knows which of the listed pods have finished, and the kubelet before 1.34 does not say.
        agent = running_agent()
        answer = agent and ask_agent(agent.listen_address, agent.port, "/debug/audit")
        if answer and answer[0] == 200 and (pods := json.loads(answer[1])) is not None:
            return [PodAudit(**pod) for pod in pods]
        socket = agent.podresources_socket if agent else default_socket()
        if not os.path.exists(socket):  # noqa: PTH110, since Path.exists raises in a folder that is root's
            return None
    from agent.kubelet.once import read_once

    reading = read_once(Path(socket))
    held = ((key, pod.total) for key, pod in reading.pods.items())
    return audit_pods(held, reading.allocatable, overview.nodes, overview.devices)


def pods_table(audits: Sequence[PodAudit], overview: Overview, width: int) -> list[str]:
    if not audits:
        return ["", "No running pod holds a GPU."]
    labels = Labels(overview.devices)

    def devices(names: Sequence[str], nodes: Sequence[int]) -> str:
        unnamed = sum(not labels.of(name) for name in names)
        text = listed((labels.of(*names), f"{unnamed} unnamed" if unnamed else None))
        return text and f"{format_cpulist(nodes) or '?'} ({text})"

    rows = [["pod", "GPUs", "NICs", "CPUs", "memory", "NIC path", "alignment"]]
    for audit in audits:
        on = audit.numa_nodes
        pinned = [format_cpulist(on[part]) or "any" for part in ("cpu", "memory")]
        verdict = audit.verdict + (f": {listed(audit.astray)}" if audit.astray else "")
        held = [devices(audit.gpus, on["gpu"]), devices(audit.nics, on["nic"])]
        rows.append([audit.pod, *held, *pinned, audit.nic_path or "?", verdict])
    return heading("GPU pods, and the NUMA nodes of what they hold") + table(rows, width)
