"""The pods in a manifest of any kind. A slip that would hide a request is an error."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agent.core.errors import InputError
from agent.core.fit.selection import Selection, parse_selection
from agent.core.pods import Container, container_specs, parse_pod, peak_wants, requests_and_limits
from agent.core.quantity import CPU, is_device, is_memory, parse_quantity
from agent.core.types import Json

_MOST_CONTAINERS = 200
_MOST_SUMMED = 12
_STORAGE = "ephemeral-storage"
_SIDES = ("requests", "limits")
_FIELDS = ("containers", "initContainers", "nodeSelector", "nodeName", "resources", "restartPolicy")
_SPELLING = {name.lower(): name for name in _FIELDS} | {"resource": "resources"}
_POD_KINDS = ("Pod", "PodTemplate", "Job", "CronJob", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")


@dataclass(frozen=True)
class Workload:
    name: str  # `Job/train`
    containers: tuple[Container, ...]
    milli: Mapping[str, int]  # thousandths that the whole pod requests at its peak, pinned or not
    selection: Selection
    claims: bool = False  # it has DRA claims
    bound_to: str = ""  # for a pod that exists
    holds_share: bool = False  # the kubelet there has admitted it, and it has not finished
    refused_as: str = ""  # the kubelet's reason

    @cached_property
    def requests(self) -> dict[str, int]:
        return {name: -(-amount // 1000) for name, amount in self.milli.items()}

    @cached_property
    def pinned(self) -> Counter[str]:
        """The sum over all containers of what the kubelet would align."""
        return sum((Counter(container.wants) for container in self.containers), Counter[str]())

    @cached_property
    def ceilings(self) -> dict[str, int]:
        """A zone with this much of a resource is as good as one with more."""
        return {name: max(amount, self.pinned[name]) for name, amount in sorted(self.requests.items())}

    @cached_property
    def steps(self) -> dict[str, list[int]]:
        """Per resource, every sum of containers' wants, ascending. Only these are held against a zone."""
        if len(self.containers) > _MOST_SUMMED:
            return {}
        sums = {name: {0} for name in self.pinned}
        for container in self.containers:
            for name, amount in container.wants.items():
                sums[name] |= {each + amount for each in sums[name]}
        return {name: sorted(amounts) for name, amounts in sums.items()}


def find_workloads(document: Json) -> list[Workload]:
    """One for each pod spec in the object, however deep: custom resources nest them in many ways."""
    meta = document.get("metadata")
    meta = meta if isinstance(meta, dict) else {}
    kind = str(document.get("kind") or "Pod")
    name = f"{kind}/{meta.get('name') or meta.get('generateName') or 'unnamed'}"
    try:
        specs = list(_pod_specs(document, "", set()))
        if not specs and document.get("kind") in _POD_KINDS:
            raise ValueError("it has no containers")
        live = document if kind == "Pod" and meta.get("uid") else {}
        return [_workload(f"{name} {path}" if len(specs) > 1 else name, spec, live) for path, spec in specs]
    except ValueError as error:
        raise InputError(f"{name}: {error}", "correct the manifest") from None
    except (AttributeError, TypeError, KeyError, RecursionError):
        fix = "check the indentation; `kubectl apply --dry-run=server` names the field"
        raise InputError(f"{name}: a field of the pod is missing or has the wrong type", fix) from None


def _pod_specs(value: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Json]]:
    if not isinstance(value, dict | list) or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _pod_specs(item, f"{path}[{index}]", seen)
    elif "containers" in value and path.lower().endswith("spec"):
        yield path.removeprefix(".spec.").removesuffix(".spec").removesuffix(".template"), value
    else:
        for key, item in value.items():
            if key not in ("metadata", "status", "data", "stringData", "schema"):
                yield from _pod_specs(item, f"{path}.{key}", seen)


def _workload(name: str, spec: Json, live: Json) -> Workload:
    entries = [entry for _, entry in container_specs(spec)]
    if not spec["containers"] or len(entries) > _MOST_CONTAINERS:
        raise ValueError(f"it must have between 1 and {_MOST_CONTAINERS} containers")
    _check(spec, "the pod")
    for entry in entries:
        _check(entry, f"container {entry.get('name')}")
    status = live.get("status") or {}
    pod = parse_pod({"spec": spec, "status": status})
    node = str(spec.get("nodeName") or "")
    return Workload(
        name=name,
        containers=tuple(Container(str(each.name), each.role, each.wants) for each in pod.containers),
        milli=milli_requests(spec),
        # Where else a bound pod would fit is worth knowing, so its node is no constraint.
        selection=parse_selection(spec, "" if live else node),
        claims=bool(spec.get("resourceClaims")),
        bound_to=node if live else "",
        holds_share=bool(node) and pod.admitted and not pod.finished,
        refused_as=str(status.get("reason") or "") if pod.rejected else "",
    )


def milli_requests(spec: Json) -> dict[str, int]:
    def milli(holder: Json) -> dict[str, int]:
        return {name: math.ceil(n * 1000) for name, n in requests_and_limits(holder)[0].items()}

    asked = (Container("", role, milli(entry)) for role, entry in container_specs(spec))
    total = peak_wants(asked) | Counter(milli({"resources": {"requests": _pod_level_requests(spec)}}))
    total += Counter(milli({"resources": {"requests": spec.get("overhead")}}))
    return {name: amount for name, amount in total.items() if name != _STORAGE}


def _pod_level_requests(spec: Json) -> Json:
    return dict((spec.get("resources") or {}).get("requests") or {})


def _check(holder: Json, where: str) -> None:
    for key in map(str, holder):
        if key in _SIDES:
            raise ValueError(f"{where} has `{key}` outside `resources`")
        if key != (right := _SPELLING.get(key.strip().lower(), key)):
            raise ValueError(f"{where} has `{key}`, which Kubernetes spells `{right}`")
    resources = holder.get("resources") or {}
    if strays := [key for key, _ in resources.items() if key not in (*_SIDES, "claims")]:
        raise ValueError(f"{where} has `{strays[0]}` under `resources`, where `requests` and `limits` belong")
    for side in _SIDES:
        for name, text in (resources.get(side) or {}).items():
            _check_amount(name, text, f"{name} in the {side} of {where}")
    requests, limits = requests_and_limits(holder)
    for name, limit in limits.items():
        if requests[name] > limit or (is_device(name) and requests[name] != limit):
            rule = "equal" if is_device(name) else "not exceed"
            raise ValueError(f"the request for {name} of {where} must {rule} its limit")


def _check_amount(name: str, text: Any, what: str) -> None:
    if name != name.strip() or not (name in (CPU, _STORAGE) or is_memory(name) or is_device(name)):
        raise ValueError(f"{what} is not a resource such as cpu, memory or nvidia.com/gpu")
    if text is None or isinstance(text, dict | list):
        raise ValueError(f"{what} has no amount")
    try:
        amount = parse_quantity(text)
    except ValueError as error:
        raise ValueError(f"{what}: {str(error)[-200:]}") from None
    if amount < 0 or (is_device(name) and amount.denominator != 1):
        raise ValueError(f"{what} is {text}, which is {'negative' if amount < 0 else 'not a whole number'}")
