"""The digest of a node's pods, by which the scheduler's cache tells that an NRT is current."""

from collections.abc import Iterable

from xxhash import xxh64_hexdigest, xxh64_intdigest

from agent.core.allocation import PodKey
from agent.core.pods import Pod


def fingerprint(pods: Iterable[PodKey]) -> str:
    hashes = sorted(
        xxh64_intdigest(name.encode(), seed=xxh64_intdigest(namespace.encode())) for namespace, name in pods
    )
    return "pfp0v001" + xxh64_hexdigest(b"".join(value.to_bytes(8, "little") for value in hashes))


def counted_by_scheduler(pods: Iterable[Pod], informer: str) -> list[PodKey]:
    """The scheduler's dedicated informer keeps finished pods; its shared one sees only running ones."""
    if informer == "shared":
        return [pod.key for pod in pods if pod.phase == "Running"]
    return [pod.key for pod in pods if pod.phase != "Pending"]
