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
from agent.kubelet.once import read_once
from agent.service.status import Status
from agent.updater.policy_source import PolicySource
from agent.updater.settings import Settings


def diagnose_here(settings: Settings, context: str | None, *, agent_runs: bool) -> Diagnosis:
    """Without a node's name or a socket in `settings`, the checks that need it are left out."""
    seen = survey(Sysfs(Path(settings.sysfs)), read_nccl(settings.nccl_topology), settings.nvidia_driver_root)
    overview = seen.overview()
    findings: list[Finding] = []
    not_checked = list(overview.notes)
    reading = policy = None
    if settings.podresources_socket:
        try:
            reading = read_once(Path(settings.podresources_socket))
        except Problem as problem:
            findings.append(fault("socket", problem))
    if not reading:
        not_checked.append("the kubelet's policy, managers and device plugins, which need its socket")
    if settings.node_name:
        policy, in_cluster = asyncio.run(_ask_cluster(settings, context))
        findings += in_cluster
    else:
        not_checked.append("the NRT, the agent's rights and the kubelet's configuration, which need --node")
    name = settings.node_name or "this machine"
    findings += check_host(name, seen.machine, overview.devices, reading, policy)
    if agent_runs:
        findings += check_agent(settings.listen_address, settings.port, {each.check for each in findings})
    return Diagnosis(1, fold((name, finding) for finding in findings), tuple(not_checked))


async def _ask_cluster(settings: Settings, context: str | None) -> tuple[Policy | None, list[Finding]]:
    async with connect(settings.kubeconfig or None, context) as client:
        policy = await _read_policy(settings, client)
        findings = (
            []
            if settings.no_publish
            else await check_api(client, settings.node_name, settings.only_namespace)
        )
    if isinstance(policy, Problem):
        return None, [*findings, fault("kubelet-config", policy)]
    return policy, findings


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
