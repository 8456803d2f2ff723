"""Reads a whole cluster once, and diagnoses it, for `doctor` and `report`."""

import asyncio
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from agent.advice.cluster import read_all, read_nrts, trim_node
from agent.core.diagnosis.finding import FAULT, WARNING, Diagnosis, Finding, fold
from agent.core.diagnosis.node import check_node
from agent.core.diagnosis.peers import compare_peers
from agent.core.diagnosis.view import NodeView, ViewReader, offered_gpus
from agent.core.errors import CrdMissing
from agent.core.fabric.build import from_cluster, labels_of
from agent.core.fabric.graph import Fabric
from agent.core.types import Json
from agent.kube.client import Client
from agent.kube.errors import Forbidden
from agent.kube.resources import EVENTS, NODES, PODS
from agent.kube.writers import ONE_WRITER, RIVAL_EVENT, rival_in

T = TypeVar("T")

_AGENTS = {"labelSelector": "role=topology-updater"}  # in this chart and in NFD's
_RIVAL_EVENTS = {"fieldSelector": f"reason={RIVAL_EVENT}"}
_ASK_THE_AGENT = "run `topology-agent doctor` in the agent's pod on that node, or read its log"


@dataclass(frozen=True, slots=True)
class Fleet:
    views: Sequence[NodeView]
    diagnosis: Diagnosis
    fabric: Fabric = field(default_factory=Fabric)


@dataclass(frozen=True, slots=True)
class _Published:
    metadata: Json
    view: NodeView | None
    findings: tuple[Finding, ...]


def check_writer(nrt: Json) -> Iterator[Finding]:
    if rival := rival_in(nrt):
        yield Finding(FAULT, "rival-writer", f'the NRT is as "{rival}" wrote it, not the agent', ONE_WRITER)


def repaired_rival(cause: str) -> Finding:
    return Finding(WARNING, "rival-writer", cause, f"if it is still there, {ONE_WRITER}")


async def read_fleet(client: Client) -> Fleet:
    """It needs to list NRTs. What else it may not list is named as not checked."""
    reader, not_checked = ViewReader(), []

    def keep(nrt: Json) -> _Published:
        metadata = {"name": nrt["metadata"]["name"], "labels": labels_of(nrt)}
        try:
            return _Published(metadata, reader.read(nrt), tuple(check_writer(nrt)))
        except ValueError as error:
            damaged = Finding(FAULT, "nrt", f"the NRT is damaged: {error}", _ASK_THE_AGENT)
            return _Published(metadata, None, (damaged, *check_writer(nrt)))

    async def if_allowed(reading: Awaitable[list[T]], lost: str) -> list[T]:
        try:
            return await reading
        except Forbidden:
            not_checked.append(lost)
            return []

    try:
        published, nodes, agents, events = await asyncio.gather(
            read_nrts(client, keep),
            if_allowed(
                read_all(client, NODES, trim_node),
                "missing NRTs, instance types, plugins without NUMA nodes and switches: may not list nodes",
            ),
            if_allowed(read_all(client, PODS, _agent, _AGENTS), "the agents' readiness: may not list pods"),
            if_allowed(
                read_all(client, EVENTS.within("default"), _rival_event, _RIVAL_EVENTS),
                "past rival writers: may not list events in namespace default",
            ),
        )
    except CrdMissing as problem:
        return Fleet((), Diagnosis(0, (Finding(FAULT, "crd", problem.cause, problem.fix),)))
    fleet = _diagnose(published, {node["metadata"]["name"]: node for node in nodes}, agents, events)
    return replace(fleet, diagnosis=replace(fleet.diagnosis, not_checked=tuple(sorted(not_checked))))


def _agent(pod: Json) -> tuple[str, Finding | None]:
    """Its node, and what is wrong with it."""
    status = pod.get("status") or {}
    node = pod["spec"].get("nodeName", "")
    if pod["metadata"].get("deletionTimestamp"):
        return "", None
    if any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions") or ()):
        return node, None
    waiting = (each["state"].get("waiting") or {} for each in status.get("containerStatuses") or ())
    reason = next(filter(None, (state.get("reason") for state in waiting)), status.get("phase"))
    cause = f"the agent's pod in namespace {pod['metadata']['namespace']} is not ready ({reason})"
    fix = (
        _ASK_THE_AGENT if reason == "Running" else "see `kubectl describe pod` and `kubectl logs --previous`"
    )
    return node, Finding(FAULT, "agent", f"{cause}, so the NRT may be stale", fix)


def _rival_event(event: Json) -> tuple[str, Finding]:
    told = (event.get("message") or RIVAL_EVENT).partition("; fix:")[0]
    return event["involvedObject"].get("name", ""), repaired_rival(f"a recent Event says: {told}")


def _diagnose(
    published: Sequence[_Published],
    nodes: Mapping[str, Json],
    agents: Sequence[tuple[str, Finding | None]],
    events: Sequence[tuple[str, Finding]],
) -> Fleet:
    offers = {name: offered_gpus(node) for name, node in nodes.items()}
    views = [
        replace(each.view, offered_gpus=offers.get(each.view.name, {})) for each in published if each.view
    ]
    with_nrt = {each.metadata["name"] for each in published}
    found = [(each.metadata["name"], finding) for each in published for finding in each.findings]
    overwritten = {name for name, finding in found if finding.check == "rival-writer"}
    found += [(name, finding) for name, finding in events if name in with_nrt and name not in overwritten]
    found += [(name, finding) for name, finding in agents if name and finding]
    found += [(view.name, finding) for view in views for finding in check_node(view)]
    found += compare_peers(views, {name: labels_of(node) for name, node in nodes.items()})

    served = {name for name, _ in agents if name}
    linux = {name for name, node in nodes.items() if labels_of(node).get("kubernetes.io/os") != "windows"}
    place_it = "check the agent's nodeSelector, affinity and tolerations, and that its pod can be scheduled"
    for name in linux - with_nrt:
        if name in served:
            found.append((name, Finding(FAULT, "nrt", "the agent has written no NRT", _ASK_THE_AGENT)))
        else:
            # Keeping the agent off nodes without GPUs is a choice.
            severity = WARNING if served and not offers[name] else FAULT
            found.append((name, Finding(severity, "nrt", "the node has no NRT", place_it)))
    if served:
        stale = Finding(FAULT, "agent", "the node has an NRT, but no agent to keep it right", place_it)
        found += [(name, stale) for name in (linux & with_nrt) - served - overwritten]

    stubs = [{"metadata": each.metadata} for each in published]
    fabric = from_cluster(nodes.values() or stubs, stubs)
    return Fleet(views, Diagnosis(len(linux | with_nrt), fold(found)), fabric)
