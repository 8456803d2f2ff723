"""The three watches, each limited to this node: its pods, its Node and its NRT."""

import asyncio
from collections.abc import Callable
from typing import Any

from agent.core.errors import CrdMissing
from agent.core.pods import parse_pod
from agent.core.types import Json
from agent.kube.client import Client
from agent.kube.errors import Forbidden
from agent.kube.informer import Informer
from agent.kube.resources import NODES, NRTS, PODS
from agent.service.retry import Retry
from agent.service.status import STALE_AFTER, Status
from agent.updater.settings import Settings

OnChange = Callable[[str | None], None]

_WITHOUT_PODS = (
    ", so the kubelet is polled every second, the fingerprint comes from its List, "
    "and what init containers keep is not counted"
)
_WITHOUT_NODE = ", so the kubelet is polled every second, and a re-created Node is noticed within a minute"
_WITHOUT_NRT = ", so a deleted or edited NRT is noticed within a minute, not at once"


def _trim_node(node: Json) -> Json:
    status = node.get("status") or {}
    return {
        "metadata": {key: node["metadata"].get(key) for key in ("name", "uid", "labels")},
        "spec": {"providerID": (node.get("spec") or {}).get("providerID")},
        "status": {key: status.get(key) or {} for key in ("allocatable", "capacity", "nodeInfo")},
    }


class Cluster:
    def __init__(
        self, client: Client, settings: Settings, on_pod: OnChange, on_node: OnChange, on_nrt: OnChange
    ) -> None:
        self._name = name = settings.node_name
        # Version 0 is served from the API server's cache, so a cluster's agents can all start at once.
        on_node_only = {"fieldSelector": f"spec.nodeName={name}", "resourceVersion": "0"}
        named = {"fieldSelector": f"metadata.name={name}"}
        pods = PODS.within(settings.only_namespace)
        self.pods = Informer(client, pods, parse_pod, on_pod, on_node_only, if_forbidden=_WITHOUT_PODS)
        self.nodes = Informer(client, NODES, _trim_node, on_node, named, if_forbidden=_WITHOUT_NODE)
        self.nrts = Informer(client, NRTS, lambda nrt: nrt, on_nrt, named, if_forbidden=_WITHOUT_NRT)
        self._watches: dict[str, Informer[Any]] = {"pod watch": self.pods, "Node watch": self.nodes}
        if not settings.no_publish:
            self._watches["NRT watch"] = self.nrts

    @property
    def node(self) -> Json | None:
        return self.nodes.items.get(self._name)

    @property
    def nrt(self) -> Json | None:
        return self.nrts.items.get(self._name)

    async def start(self, tasks: asyncio.TaskGroup, status: Status) -> None:
        """Returns once each watch has its objects, or knows that it may not have them."""
        for subject, informer in self._watches.items():
            tasks.create_task(informer.run(Retry(status, subject, STALE_AFTER, (Forbidden, CrdMissing))))
        for informer in self._watches.values():
            await informer.answered.wait()
