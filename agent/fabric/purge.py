"""`fabric purge`: removes all that one instance has published, with no guard but ownership."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from agent.core.fabric.node_labels import NodeLabels
from agent.core.types import Json
from agent.fabric.nfd_output import owned, resources
from agent.fabric.settings import Settings
from agent.kube.client import Client, Query, connect
from agent.kube.errors import Conflict, NotFound
from agent.kube.resources import NODES, Resource


async def purge(settings: Settings, tell: Callable[[str], None], *, dry_run: bool) -> int:
    """Returns how many objects it changed, or would change."""
    count = 0
    async with connect(settings.kubeconfig, settings.context) as client:
        for kind, resource in resources(settings.nfd).items():
            for meta in [meta async for meta in _list(client, resource, owned(settings.nfd))]:
                with suppress(NotFound, Conflict):
                    if not dry_run:
                        await client.delete(resource, meta["name"], meta["uid"])
                    tell(f"{kind} {meta['name']}")
                    count += 1
        labels = NodeLabels(settings.instance, None)
        patches = [(m["name"], m["uid"], labels.patch(labels.read(m))) async for m in _list(client, NODES)]
        for name, uid, patch in patches:
            if patch:
                with suppress(NotFound, Conflict):
                    if not dry_run:
                        await client.merge(NODES, name, {"metadata": patch | {"uid": uid}})
                    tell(f"labels of Node {name}")
                    count += 1
    return count


async def _list(client: Client, resource: Resource, query: Query | None = None) -> AsyncIterator[Json]:
    with suppress(NotFound):  # no CRD, so no objects
        async for page in client.pages(resource, query, metadata_only=True):
            for item in page["items"]:
                yield item["metadata"]
