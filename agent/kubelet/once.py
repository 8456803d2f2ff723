"""One reading of the pod-resources socket, for commands."""

import asyncio
from pathlib import Path

from agent.core.allocation import Reading
from agent.kubelet.podresources import PodResources


def read_once(socket: Path) -> Reading:
    async def read() -> Reading:
        kubelet = PodResources(socket)
        try:
            return await kubelet.read()
        finally:
            await kubelet.close()

    return asyncio.run(read())
