"""A pod, cut down to what decides its NUMA allocation."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from typing import Literal

from agent.core.allocation import PodKey
from agent.core.quantity import CPU, MEMORY, is_device, is_memory, parse_quantity
from agent.core.types import Json

_MIRROR = "kubernetes.io/config.mirror"

Role = Literal["init", "sidecar", "app"]


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    role: Role
    wants: Mapping[str, int]  # what the kubelet pins if the managers are on: whole CPUs, bytes, devices


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str  # for a mirror pod, that of the static pod behind it
    key: PodKey
    containers: tuple[Container, ...]  # in the order in which the kubelet allocates
    phase: str = "Pending"
    admitted: bool = False  # the kubelet has reported on it, which it does only after allocating
    rejected: bool = False  # the kubelet refused it
    static: bool = False
    inits_done: frozenset[str] = frozenset()  # names of the ordinary init containers that have run
    last_start: float = 0  # when it was created or an app container last started, in seconds since the epoch

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


def parse_pod(manifest: Json) -> Pod:
    """Read a live pod or a manifest. Raises ValueError on a bad quantity."""
    meta, spec, status = (manifest.get(part) or {} for part in ("metadata", "spec", "status"))
    specs = container_specs(spec)
    amounts = [requests_and_limits(entry) for _, entry in specs]
    # The CPU and memory managers leave pods with pod-level resources alone.
    pinned = not any(requests_and_limits(spec)) and all(
        limits.get(name) and requests[name] == limits[name]
        for requests, limits in amounts
        for name in (CPU, MEMORY)
    )
    static_uid = (meta.get("annotations") or {}).get(_MIRROR)
    phase = status.get("phase", "Pending")
    inits = status.get("initContainerStatuses") or ()
    ended = {entry["name"] for entry in inits if "terminated" in entry.get("state", ())}
    return Pod(
        uid=static_uid or meta.get("uid", ""),
        key=PodKey(meta.get("namespace", "default"), meta.get("name", "")),
        containers=tuple(
            Container(entry.get("name", ""), role, _wants(requests, pinned))
            for (role, entry), (requests, _) in zip(specs, amounts, strict=True)
        ),
        phase=phase,
        admitted="startTime" in status or phase != "Pending",
        rejected=phase == "Failed" and (status.get("message") or "").startswith("Pod was rejected"),
        static=bool(static_uid),
        inits_done=frozenset(
            name
            for role, entry in specs
            if role == "init" and ((name := entry.get("name", "")) in ended or phase != "Pending")
        ),
        # A mirror pod can be younger than the static pod behind it.
        last_start=_last_start(status, None if static_uid else meta.get("creationTimestamp")),
    )


def container_specs(spec: Json) -> list[tuple[Role, Json]]:
    """In the order in which the kubelet allocates."""
    specs: list[tuple[Role, Json]] = [
        ("sidecar" if entry.get("restartPolicy") == "Always" else "init", entry)
        for entry in spec.get("initContainers") or ()
    ]
    return specs + [("app", entry) for entry in spec.get("containers") or ()]


def requests_and_limits(holder: Json) -> tuple[dict[str, Fraction], dict[str, Fraction]]:
    resources = holder.get("resources") or {}
    requests, limits = (
        {name: parse_quantity(value) for name, value in (resources.get(side) or {}).items()}
        for side in ("requests", "limits")
    )
    return limits | requests, limits


def _wants(requests: Mapping[str, Fraction], pinned: bool) -> dict[str, int]:
    return {
        name: math.ceil(amount)
        for name, amount in requests.items()
        if amount > 0
        and (is_device(name) or (pinned and (is_memory(name) or (name == CPU and amount.denominator == 1))))
    }


def _last_start(status: Json, created: str | None) -> float:
    starts = (
        state.get("startedAt")
        for container in status.get("containerStatuses") or ()
        for which in ("state", "lastState")
        for state in (container.get(which) or {}).values()
    )
    latest = max(map(str, filter(None, (created, *starts))), default=None)
    return datetime.fromisoformat(latest).timestamp() if latest else 0


def keep_resources(containers: Iterable[Container], names: Collection[str]) -> tuple[Container, ...]:
    """The containers, wanting only the named resources."""
    return tuple(
        replace(container, wants={name: n for name, n in container.wants.items() if name in names})
        for container in containers
    )


def peak_wants(containers: Iterable[Container]) -> Counter[str]:
    """The most that a pod wants at one time: init containers run alone, beside the sidecars before them."""
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in containers:
        if container.role == "init":
            peak |= running + Counter(container.wants)
        else:
            running.update(container.wants)
    return peak | running
