"""Pods and nodes from the cluster. Nodes are large, so they are read only when the answer turns on them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from agent.advice.cluster import read_all, read_nrts, read_pod
from agent.advice.explain.answer import Answer
from agent.core.errors import InputError
from agent.core.fit.judge import Fleet, read_node
from agent.core.fit.room import MOST_NODES, Room, candidates, room_on, within_room
from agent.core.fit.site import Listing, read_listing
from agent.core.fit.workloads import Workload, find_workloads
from agent.core.quantity import is_device
from agent.core.types import Json
from agent.kube.client import Client
from agent.kube.errors import Forbidden, NotFound
from agent.kube.resources import NODES, PODS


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


async def check_room(client: Client, answers: list[Answer]) -> list[Answer]:
    """Hold each pod against all requests on the nodes where it fits, if those are few."""
    each_ones = [candidates(each.workload, each.groups) for each in answers]
    names = sorted({name for found in each_ones if len(found) <= MOST_NODES for name in found})
    read = await asyncio.gather(*(_room(client, name) for name in names))
    rooms = {name: room for name, room in zip(names, read, strict=True) if room}
    if not rooms:
        return answers
    return [replace(each, groups=within_room(each.workload, each.groups, rooms)) for each in answers]


async def _room(client: Client, name: str) -> Room | None:
    # Version 0 is served from the API server's index of pods by node.
    selector = f"spec.nodeName={name},status.phase!=Succeeded,status.phase!=Failed"
    with suppress(Forbidden, NotFound):
        pods = await read_all(client, PODS, dict, {"fieldSelector": selector, "resourceVersion": "0"})
        return room_on(await client.get(NODES, name), pods)
    return None


def _listing(nrt: Json) -> tuple[str, Listing | str]:
    try:
        return nrt["metadata"]["name"], read_listing(nrt)
    except ValueError as error:
        return nrt["metadata"]["name"], str(error)
