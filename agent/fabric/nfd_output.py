"""Our NodeFeatures and NodeFeatureGroups: how they differ from the fabric, and whether NFD acts on them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from prometheus_client import Gauge

from agent.core.errors import Problem
from agent.core.fabric import nfd
from agent.core.fabric.changes import difference
from agent.core.fabric.memory import read_place
from agent.core.types import Json
from agent.fabric.reconciler import Plan, Write
from agent.fabric.sources import Sources
from agent.fabric.watch import Watch
from agent.kube.client import Client
from agent.kube.resources import Resource
from agent.service.status import Status

_EMPTY = Gauge("topology_agent_fabric_empty_groups", "Groups that NFD has left without nodes for too long.")
_HINT = "install Node Feature Discovery 0.16 or later"


def resources(target: nfd.Nfd) -> dict[str, Resource]:
    kinds = (nfd.FEATURE, nfd.GROUP)
    return {kind: Resource(nfd.API_VERSION, f"{kind.lower()}s", target.namespace, _HINT) for kind in kinds}


def owned(target: nfd.Nfd) -> dict[str, str]:
    return {"labelSelector": ",".join(f"{key}={value}" for key, value in target.owner.items())}


@dataclass(frozen=True, slots=True)
class Held:
    content: Json
    terminating: bool
    has_nodes: bool = field(compare=False)  # NFD's answer is no reason to plan again


def _parse(obj: Json) -> Held:
    has_nodes = bool((obj.get("status") or {}).get("nodes"))
    return Held(nfd.content(obj), "deletionTimestamp" in obj["metadata"], has_nodes)


class NfdOutput:
    def __init__(self, client: Client, target: nfd.Nfd, sources: Sources, notify: Callable[[], None]) -> None:
        self._target = target
        self._sources = sources
        self._groups: set[str] = set()
        where = f" in namespace {target.namespace}, which must be NFD's"
        self.watches = {
            kind: Watch(client, resource, _parse, notify, owned(target), if_forbidden=where)
            for kind, resource in resources(target).items()
        }

    def plan(self) -> Plan:
        published = {}
        for feature in self.watches[nfd.FEATURE].items.values():
            meta = feature.facts.content["metadata"]
            place = read_place(meta.get("annotations", {}).get(nfd.PLACE, ""))
            published[meta["labels"].get(nfd.NODE_NAME, "")] = place
        places = self._sources.places(published)
        wanted: dict[str, dict[str, Json]] = {kind: {} for kind in self.watches}
        for obj in self._target.objects(places):
            wanted[obj["kind"]][obj["metadata"]["name"]] = obj
        self._groups = set(wanted[nfd.GROUP])

        plan = Plan(len(wanted[nfd.FEATURE]), notes=[*self._sources.fabric.notes, *nfd.unnameable(places)])
        for kind, watch in self.watches.items():
            for name, obj in wanted[kind].items():
                if not (held := watch.items.get(name)):
                    plan.writes.append(Write("create", watch, name, obj))
                elif held.facts.content != obj and (patch := difference(held.facts.content, obj)):
                    plan.writes.append(Write("patch", watch, name, patch, held))
            for name, held in watch.items.items():
                if name not in wanted[kind] and not held.facts.terminating:
                    plan.stale[held.uid] = Write("delete", watch, name, held=held)
        return plan

    async def report_empty_groups(self, status: Status, patience: float) -> None:
        """Every wanted group has a member, so one that stays empty is not being evaluated."""
        since: dict[str, float] = {}
        while True:
            await asyncio.sleep(min(max(patience / 4, 0.1), 5))
            now, groups = time.monotonic(), self.watches[nfd.GROUP].items
            empty = [name for name in self._groups & groups.keys() if not groups[name].facts.has_nodes]
            since = {name: since.get(name, now) for name in empty}
            _EMPTY.set(overdue := sum(now - began >= patience for began in since.values()))
            if overdue:
                problem = Problem(
                    "groups stay empty, as nfd-master does not evaluate them",
                    "turn on its feature gate NodeFeatureGroupAPI, and check that it runs in namespace "
                    + self._target.namespace,
                )
                status.fail("NodeFeatureGroups", problem)
            else:
                status.recover("NodeFeatureGroups")
