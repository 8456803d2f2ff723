"""Merges the layers in overlays.yaml into one recipe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from importlib.resources import files

import yaml

from agent.core.errors import InputError
from agent.core.types import Json

Version = tuple[int, ...]

_CONFIGZ_SINCE = (1, 33)  # earlier kubelets show /configz only to holders of nodes/proxy


@dataclass(frozen=True, slots=True)
class Criteria:
    service: str
    accelerator: str
    intent: str
    os: str | None = None
    server: Version | None = None
    oldest_kubelet: Version | None = None

    @property
    def name(self) -> str:
        return f"{self.accelerator}-{self.service}-{self.intent}"


@dataclass(frozen=True, slots=True)
class Recipe:
    minimum: str
    agent: Json
    nfd: Json
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


@cache
def overlays() -> Json:
    return dict(yaml.safe_load(files("agent.recipes").joinpath("overlays.yaml").read_bytes()))


def parse_version(text: str) -> Version | None:
    """`v1.32.4-eks-5d4a308` is (1, 32, 4)."""
    found = re.match(r"v?([0-9]{1,4}(\.[0-9]{1,4}){1,2})(?![0-9.])", text)
    return tuple(map(int, found[1].split("."))) if found else None


def merge(base: Json, overlay: Json) -> Json:
    """As Helm does: mappings merge, and anything else is replaced. Neither argument changes."""
    return base | {
        key: merge(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overlay.items()
    }


def resolve(criteria: Criteria, accelerated: Sequence[Json] = (), system: Sequence[Json] = ()) -> Recipe:
    """`accelerated` and `system` are the tolerations for each kind of node."""
    data = overlays()
    minimum = data["recipes"].get(criteria.service, {}).get(criteria.accelerator, {}).get(criteria.intent)
    if not minimum:
        raise InputError(f"there is no recipe {criteria.name}", f"choose one of {_known()}")
    needed = parse_version(minimum) or ()
    layers = (
        data["base"],
        data["services"][criteria.service],
        data["accelerators"][criteria.accelerator],
        data["intents"][criteria.intent],
    )
    merged = reduce(merge, layers)
    merged = merge(merged, _tolerating(accelerated, system, fabric=merged["agent"]["fabric"]["enable"]))
    if merged["agent"]["topologyUpdater"]["enable"]:
        merged = merge(merged, _finding_policy(merged["kubeletConfig"], criteria, needed))
    warnings = list(merged.get("warnings", ()))
    # A version given as 1.32 may be any of that series.
    if criteria.server and criteria.server < needed[: len(criteria.server)]:
        found = ".".join(map(str, criteria.server))
        warnings.append(f"{criteria.name} needs Kubernetes {minimum} or later, and this is {found}")
    return Recipe(minimum, merged["agent"], merged["nfd"], tuple(merged["notes"].values()), tuple(warnings))


def _known() -> str:
    return "; ".join(
        f"{accelerator} on {service} ({', '.join(intents)})"
        for service, accelerators in overlays()["recipes"].items()
        for accelerator, intents in accelerators.items()
    )


def _tolerating(accelerated: Sequence[Json], system: Sequence[Json], *, fabric: bool) -> Json:
    """What runs on every node tolerates both kinds. What runs once belongs on a system node."""
    layer: Json = {"agent": {}, "nfd": {}}
    if both := list({str(each): each for each in (*accelerated, *system)}.values()):
        layer["agent"]["topologyUpdater"] = layer["nfd"]["worker"] = {"tolerations": both}
    if system:
        layer["nfd"]["master"] = layer["nfd"]["gc"] = {"tolerations": list(system)}
        if fabric:
            layer["agent"]["fabric"] = {"tolerations": list(system)}
    return layer


def _finding_policy(by_os: Json, criteria: Criteria, needed: Version) -> Json:
    if (criteria.oldest_kubelet or needed) >= _CONFIGZ_SINCE:
        return {"notes": {"policy": "The kubelet's policy is read from its /configz."}}
    system = "any" if "any" in by_os else criteria.os or next(iter(by_os))
    if system not in by_os:
        warning = (
            f"kubelets before 1.33 need their config file, whose place is known for {', '.join(by_os)} "
            f"but not for {system}; fix: set topologyUpdater.kubeletConfigPath, or state the policy and scope"
        )
        return {"warnings": [warning]}
    note = (
        "The kubelet's policy is read from its config file, as kubelets before 1.33 need. That misses a "
        "policy set by a kubelet flag, so from 1.33 on pass --kubernetes-version, and /configz is used."
    )
    if system != "any":
        note += f" The path is for --os {system} on every node; known are {', '.join(by_os)}."
    return {"agent": {"topologyUpdater": by_os[system]}, "notes": {"policy": note}}


def os_matters(service: str, oldest_kubelet: Version | None) -> bool:
    by_os = overlays()["services"].get(service, {}).get("kubeletConfig", {})
    return len(by_os) > 1 and (oldest_kubelet or ()) < _CONFIGZ_SINCE
