"""`fabric run`: the start-up order."""

import asyncio
import logging
from functools import partial

from agent import __version__
from agent.fabric.label_output import plan_labels
from agent.fabric.nfd_output import NfdOutput
from agent.fabric.reconciler import Reconciler
from agent.fabric.settings import Settings
from agent.fabric.sources import Sources, read_files
from agent.kube.client import connect
from agent.kube.crd import check_crd
from agent.service.metrics import export_status
from agent.service.retry import wait_for_crd
from agent.service.status import Status

log = logging.getLogger(__name__)


async def main(settings: Settings, status: Status) -> None:
    export_status(status)
    files = await asyncio.to_thread(read_files, settings)
    async with connect(settings.kubeconfig, settings.context) as client, asyncio.TaskGroup() as tasks:
        log.info(
            "topology-agent %s, fabric %s for namespace %s",
            __version__,
            settings.instance,
            settings.nfd_namespace,
        )
        sources = Sources(client, settings, files)
        sources.start(tasks, status)
        if settings.node_labels:  # they need no NFD, so they do not wait for it
            labeller = Reconciler("Node labels", client, settings, status, sources)
            tasks.create_task(labeller.run([sources.nodes], partial(plan_labels, sources)))

        publisher = Reconciler("NFD objects", client, settings, status, sources)
        output = NfdOutput(client, settings.nfd, sources, publisher.wake)
        watches = list(output.watches.values())
        for watch in watches:
            await wait_for_crd(status, watch.resource.crd_name, partial(check_crd, client, watch.resource))
        status.state = "publishing"
        for watch in watches:
            tasks.create_task(watch.run(status, optional=True))
        tasks.create_task(output.report_empty_groups(status, settings.group_patience))
        await publisher.run(watches, output.plan)
