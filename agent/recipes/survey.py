"""Reads from the cluster what `detect` needs."""

from contextlib import suppress

from agent.core.nrt import read_attributes
from agent.core.types import Json
from agent.kube.client import connect
from agent.kube.errors import Forbidden, NotFound
from agent.kube.resources import NODES, NRTS
from agent.recipes.detect import NodeFacts, node_facts
from agent.recipes.resolver import Version, parse_version


async def survey(kubeconfig: str | None, context: str | None) -> tuple[list[NodeFacts], Version | None]:
    """Every Linux node, and the API server's version."""
    async with connect(kubeconfig, context) as client:
        server = _serving(await client.request("GET", "/version"))
        attributes: dict[str, dict[str, str]] = {}
        with suppress(NotFound, Forbidden):  # before the first install, Nodes are all there is
            async for page in client.pages(NRTS):
                attributes |= {nrt["metadata"]["name"]: read_attributes(nrt) for nrt in page["items"]}
        nodes = [
            node_facts(node, attributes.get(node["metadata"]["name"], {}))
            async for page in client.pages(NODES, {"labelSelector": "kubernetes.io/os!=windows"})
            for node in page["items"]
        ]
    return nodes, server


def _serving(info: Json) -> Version | None:
    """During an upgrade, an API server may still act as an earlier release."""
    built = parse_version(info["gitVersion"])
    emulated = parse_version(f"{info.get('emulationMajor')}.{info.get('emulationMinor')}")
    return emulated if built and emulated and emulated < built[:2] else built
