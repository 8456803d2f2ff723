"""Pods and nodes from files."""

from collections.abc import Sequence

from agent.core import nrt
from agent.core.errors import InputError
from agent.core.fit.judge import Fleet, NodeFacts, read_node
from agent.core.fit.site import Listing, read_listing
from agent.core.fit.workloads import Workload, find_workloads
from agent.kube.documents import display_name, read_objects

_FROM_KUBECTL = "pass what `kubectl get noderesourcetopologies -o json` prints"


def read_workloads(paths: Sequence[str]) -> list[Workload]:
    workloads = []
    for path in paths:
        documents = read_objects(path)
        try:
            workloads += [workload for document in documents for workload in find_workloads(document)]
        except InputError as error:
            raise InputError(f"{display_name(path)}: {error.cause}", error.fix) from None
    if not workloads:
        raise InputError(
            f"found no pod in {', '.join(map(display_name, paths))}",
            "pass a Pod, or an object with a pod template such as a Job or a Deployment",
        )
    return workloads


def read_fleet(path: str) -> Fleet:
    """The file's NRTs, and its Nodes if it has any."""
    listings: dict[str, Listing] = {}
    nodes: dict[str, NodeFacts] = {}
    source = display_name(path)
    for document in read_objects(path):
        # The items of a list straight from the API server may have no kind.
        kind = document.get("kind") or (nrt.KIND if "zones" in document else None)
        if kind not in (nrt.KIND, "Node"):
            continue
        try:
            name = document["metadata"]["name"].strip()
            if kind == "Node":
                nodes[name] = read_node(document)
            elif listings.setdefault(name, listing := read_listing(document)) != listing:
                raise ValueError("it appears twice, with different contents")
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{source}: a {kind} has no name or is malformed", _FROM_KUBECTL) from None
        except ValueError as error:
            raise InputError(f"{source}: {kind} {name}: {str(error)[-200:]}", _FROM_KUBECTL) from None
    if not listings:
        raise InputError(f"{source} holds no {nrt.KIND}", _FROM_KUBECTL)
    return Fleet(listings, nodes)
