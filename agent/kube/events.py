"""Kubernetes Events, for what `kubectl describe node` should show."""

from datetime import UTC, datetime

from agent.kube.client import MANAGER, Client
from agent.kube.resources import EVENTS


async def warn_about_node(client: Client, node: str, uid: str | None, reason: str, message: str) -> None:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    event = {
        "metadata": {"generateName": f"{MANAGER}-"},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": uid},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": MANAGER, "host": node},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    # Events about objects that have no namespace must be in `default`.
    await client.create(EVENTS.within("default"), event)
