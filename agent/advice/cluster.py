"""Reads a cluster for `explain`, `doctor` and `report`: page by page, keeping only what the caller needs."""

import sys
from collections.abc import Callable
from typing import TypeVar

from agent.core.errors import InputError
from agent.core.types import Json
from agent.kube.client import Client, Query
from agent.kube.crd import crd_missing
from agent.kube.errors import Forbidden, NotFound
from agent.kube.resources import NODES, NRTS, PODS, Resource

T = TypeVar("T")


async def read_all(
    client: Client,
    resource: Resource,
    keep: Callable[[Json], T],
    query: Query | None = None,
    *,
    metadata_only: bool = False,
) -> list[T]:
    """`keep` of each object. At most two pages are in memory whole, and a terminal sees the count grow."""
    kept: list[T] = []
    try:
        async for page in client.pages(resource, query, metadata_only=metadata_only):
            kept += map(keep, page["items"])
            if page["metadata"].get("continue"):
                left = page["metadata"].get("remainingItemCount")
                _progress(
                    f"reading {resource.plural}: {len(kept)}{f' of {len(kept) + left}' if left else ''}"
                )
    except Forbidden as error:
        raise Forbidden(error.cause, f"use an account that may list {resource.plural}") from None
    finally:
        _progress("")
    return kept


async def read_nrts(client: Client, keep: Callable[[Json], T]) -> list[T]:
    """`keep` of every NRT, in the order of their names. Raises CrdMissing."""
    try:
        return await read_all(client, NRTS, keep)
    except NotFound:
        raise crd_missing(NRTS) from None


async def read_nodes(client: Client) -> dict[str, Json]:
    return {node["metadata"]["name"]: node for node in await read_all(client, NODES, trim_node)}


def trim_node(node: Json) -> Json:
    """Still shaped as a Node, without the images and managed fields that are most of its size."""
    metadata, status = node["metadata"], node.get("status") or {}
    return {
        "metadata": {
            "name": metadata["name"],
            "uid": metadata.get("uid"),
            "labels": metadata.get("labels") or {},
            "annotations": metadata.get("annotations") or {},
        },
        "spec": node.get("spec") or {},
        "status": {
            "capacity": status.get("capacity") or {},
            "allocatable": status.get("allocatable") or {},
            "conditions": [entry for entry in status.get("conditions") or () if entry["type"] == "Ready"],
            "nodeInfo": status.get("nodeInfo") or {},
        },
    }


async def read_pod(client: Client, name: str, namespace: str | None = None) -> Json:
    """Without a namespace, that of the kubeconfig's context, as kubectl has it."""
    namespace = namespace or client.credentials.namespace or "default"
    try:
        return await client.get(PODS.within(namespace), name)
    except NotFound:
        raise InputError(
            f"namespace {namespace} has no pod {name}", "check the name and --namespace"
        ) from None
    except Forbidden as error:
        raise Forbidden(error.cause, f"use an account that may get pods in {namespace}") from None


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
