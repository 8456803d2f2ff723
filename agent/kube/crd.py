"""Whether a custom resource can be used yet."""

from agent.core.errors import CrdMissing
from agent.kube.client import Client
from agent.kube.errors import Forbidden, NotFound
from agent.kube.resources import CRDS, Resource


def crd_missing(resource: Resource) -> CrdMissing:
    return CrdMissing(f"CRD {resource.crd_name} is not installed", resource.install_hint)


async def check_crd(client: Client, resource: Resource) -> None:
    """Raises CrdMissing. Without permission to look it passes, and the first write will tell."""
    try:
        await client.get(CRDS, resource.crd_name)
    except NotFound:
        raise crd_missing(resource) from None
    except Forbidden:
        pass
