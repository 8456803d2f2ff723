"""`doctor` on a node. It joins the daemon's own settings and readers to the checks."""

import asyncio
import logging
from pathlib import Path

from agent.advice.on_node import check_agent, check_api, check_host, fault
from agent.core.diagnosis.finding import Diagnosis, Finding, fold
from agent.core.errors import Problem
from agent.core.policy import Policy
from agent.hardware.files import read_nccl
from agent.hardware.survey import survey
from agent.hardware.sysfs import Sysfs
from agent.kube.client import Client, connect
from agent.kubelet.podresources import PodResources
from agent.service.status import Status
from agent.updater.policy_source import PolicySource
from agent.updater.settings import Settings


def diagnose_here(settings: Settings, context: str | None, *, agent_runs: bool) -> Diagnosis:
    seen = survey(Sysfs(Path(settings.sysfs)), read_nccl(settings.nccl_topology), settings.nvidia_driver_root)
    overview = seen.overview()
    findings: list[Finding] = []
    not_checked = list(overview.notes)

    async def ask() -> None:
        kubelet, reading = PodResources(Path(settings.podresources_socket)), None
        try:
            reading = await kubelet.read()
        except Problem as problem:
            findings.append(fault("socket", problem))
            not_checked.append("the kubelet's policy, managers and device plugins: the socket gave no answer")
        await kubelet.close()
        async with connect(settings.kubeconfig or None, context) as client:
            policy = await _read_policy(settings, client)
            if not settings.no_publish:
                findings.extend(await check_api(client, settings.node_name, settings.only_namespace))
        if isinstance(policy, Problem):
            findings.append(fault("kubelet-config", policy))
        known = None if isinstance(policy, Problem) else policy
        findings.extend(check_host(settings.node_name, seen.machine, overview.devices, reading, known))

    asyncio.run(ask())
    if agent_runs:
        findings += check_agent(settings.listen_address, settings.port)
    return Diagnosis(1, fold((settings.node_name, finding) for finding in findings), tuple(not_checked))


async def _read_policy(settings: Settings, client: Client) -> Policy | Problem:
    """The daemon's first try."""
    logging.disable()  # its log line would repeat the finding
    status = Status()
    source = PolicySource(settings, status, client, lambda: None)
    reading = asyncio.create_task(source.run())
    await source.tried.wait()
    reading.cancel()
    logging.disable(logging.NOTSET)
    return next(iter(status.troubles().values()), source.policy(Policy()))
