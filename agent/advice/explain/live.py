"""Pods and nodes from the cluster. Nodes are large, so they are read only when the answer turns on them."""

from collections.abc import Sequence
from contextlib import suppress

from agent.advice.cluster import read_all, read_nrts, read_pod
from agent.core.errors import InputError
from agent.core.fit.judge import Fleet, read_node
from agent.core.fit.site import Listing, read_listing
from agent.core.fit.workloads import Workload, find_workloads
from agent.core.quantity import is_device
from agent.core.types import Json
from agent.kube.client import Client
from agent.kube.errors import Forbidden
from agent.kube.resources import NODES


async def fetch_workloads(client: Client, pod: str, namespace: str | None) -> list[Workload]:
    return find_workloads(await read_pod(client, pod, namespace))


async def fetch_fleet(client: Client, workloads: Sequence[Workload]) -> Fleet:
    fleet = Fleet(dict(await read_nrts(client, _listing)), {})
    if not fleet.listings:
        raise InputError("the cluster has no NodeResourceTopology", "install the agent on its nodes")
    devices = {name for workload in workloads for name in workload.requests if is_device(name)}
    needs_status = not all(map(fleet.lists_everywhere, devices))
    if needs_status or any(workload.selection.needs_labels for workload in workloads):
        with suppress(Forbidden):  # the answer then says what it left out
            nodes = await read_all(
                client,
                NODES,
                lambda node: (node["metadata"]["name"], read_node(node)),
                metadata_only=not needs_status,
            )
            return Fleet(fleet.listings, dict(nodes))
    return fleet


def _listing(nrt: Json) -> tuple[str, Listing | str]:
    try:
        return nrt["metadata"]["name"], read_listing(nrt)
    except ValueError as error:
        return nrt["metadata"]["name"], str(error)
