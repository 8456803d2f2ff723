"""Pods and nodes from the cluster. Nodes are large, so they are read only when the answer turns on them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from agent.advice.cluster import read_all, read_nrts, read_pod
from agent.advice.explain.answer import Answer
from agent.core.errors import InputError
from agent.core.fit.judge import Fleet, NodeFacts, read_node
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
    devices = {name for workload in workloads for name in workload.requests if is_device(name)}
    nodes = _Nodes(client)

    def listing(nrt: Json) -> tuple[str, Listing | str]:
        try:
            found = read_listing(nrt)
        except ValueError as error:
            return nrt["metadata"]["name"], str(error)
        if not devices <= found.rows.keys():
            nodes.want(status=True)
        return nrt["metadata"]["name"], found

    try:
        if any(workload.selection.needs_labels for workload in workloads):
            nodes.want(status=False)
        if not (listings := dict(await read_nrts(client, listing))):
            raise InputError("the cluster has no NodeResourceTopology", "install the agent on its nodes")
        return Fleet(listings, await nodes.reading if nodes.reading else {})
    finally:
        nodes.stop()


class _Nodes:
    """Read beside the NRTs, from the moment when they are known to matter."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._with_status = False
        self.reading: asyncio.Task[dict[str, NodeFacts]] | None = None

    def want(self, *, status: bool) -> None:
        if not self._with_status:
            self.stop()
            self._with_status, self.reading = status, asyncio.create_task(self._read(status))

    def stop(self) -> None:
        if self.reading and not self.reading.cancel():
            self.reading.exception()  # or asyncio would print one that no longer matters

    async def _read(self, status: bool) -> dict[str, NodeFacts]:
        with suppress(Forbidden):  # the answer then says what it left out
            return dict(await read_all(self._client, NODES, _facts, metadata_only=not status))
        return {}


def _facts(node: Json) -> tuple[str, NodeFacts]:
    return node["metadata"]["name"], read_node(node)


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
