"""What a cluster's idle agents cost the API server: their watches, held by the agent's own code."""

import asyncio
import logging
import resource
import time
from contextlib import suppress
from pathlib import Path

import aiohttp
import psutil

from agent.kube.client import Client
from agent.kube.credentials import load_credentials
from agent.service.status import Status
from agent.updater.cluster import Cluster
from agent.updater.settings import Settings
from testbed.apiserver import ApiServer, ServiceAccount

_WATCHES = 3  # of one agent, each on a connection of its own
_STARTING_AT_ONCE = 4


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def anonymous_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1024


async def _millicores(pid: int, seconds: float) -> float:
    began, cpu = time.monotonic(), cpu_seconds(pid)
    await asyncio.sleep(seconds)
    return 1000 * (cpu_seconds(pid) - cpu) / (time.monotonic() - began)


async def hold_watches(
    api: ApiServer, account: ServiceAccount, nodes: list[str], patience: float, window: float
) -> dict[str, str]:
    """Starts agents for `patience` seconds at most, then watches the server for `window` seconds."""
    server = next(each.pid for each in psutil.Process().children() if each.name() == "kube-apiserver")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    waiting = iter(nodes[: (most_files - 500) // _WATCHES])
    agents: list[Cluster] = []
    logging.disable()  # a watch that fails shows in the counts, without a line from each agent

    async def start() -> None:
        for name in waiting:
            agents.append(agent := Cluster(client, Settings(node_name=name), *[lambda _: None] * _WATCHES))
            await agent.start(tasks, Status())

    cpu_alone, memory_alone = await _millicores(server, window / 4), anonymous_mib(server)
    source = str(account.kubeconfig), None
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        client = Client(session, await load_credentials(*source), source)
        others = asyncio.all_tasks()
        async with asyncio.TaskGroup() as tasks:
            began, cpu = time.monotonic(), cpu_seconds(server)
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*(start() for _ in range(_STARTING_AT_ONCE))), patience)
            took, cpu = time.monotonic() - began, cpu_seconds(server) - cpu
            # In a thread, since reading the audit log takes long enough to stall the watches.
            to_start = len(await asyncio.to_thread(api.requests_by, account.user))
            cpu_idle, memory = await _millicores(server, window), anonymous_mib(server)
            while_idle = len(await asyncio.to_thread(api.requests_by, account.user)) - to_start
            held = sum(watch.watching for each in agents for watch in (each.pods, each.nodes, each.nrts))
            for task in asyncio.all_tasks() - others:
                task.cancel()
    return {
        "API server: agents, open watches": f"{len(agents):,} of {len(nodes):,}, {held:,}",
        "API server: to start them": f"{took:.0f} s ({cpu:.0f} s CPU), {to_start:,} requests",
        f"API server: requests in {window:g} idle s": f"{while_idle:,}",
        "API server: millicores without, with them": f"{cpu_alone:.0f}, {cpu_idle:.0f}",
        "API server: anonymous MiB without, with them": f"{memory_alone:,.0f}, {memory:,.0f}",
    }
