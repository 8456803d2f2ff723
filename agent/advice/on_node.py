"""`doctor`'s checks that only a process on the node can make, with no more rights than the agent has."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterator

from prometheus_client.parser import text_string_to_metric_families

from agent.advice.fleet import check_writer, repaired_rival
from agent.advice.local_agent import ask_agent
from agent.core.affinity.audit import is_gpu_resource
from agent.core.affinity.devices import Devices
from agent.core.affinity.driver import fabric_of
from agent.core.allocation import NOTHING, Reading, combine
from agent.core.diagnosis.finding import FAULT, WARNING, Finding
from agent.core.diagnosis.node import check_device_ids, check_node
from agent.core.diagnosis.view import NodeView
from agent.core.errors import Problem
from agent.core.machine import Machine
from agent.core.policy import Policy
from agent.core.zones import Supply, build_zones, count_resources
from agent.kube.client import Client
from agent.kube.crd import crd_missing
from agent.kube.errors import Forbidden, NotFound
from agent.kube.resources import NODES, NRTS, PODS, Resource

_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")
_GRANT = "grant it to the agent's account (the chart does with topologyUpdater.rbac.create=true)"
# The check that covers each of these troubles of the agent.
_CHECK_OF = {"kubelet": "socket", "kubelet config": "kubelet-config", "topology policy": "kubelet-config"}


def fault(check: str, problem: Problem) -> Finding:
    return Finding(FAULT, check, problem.cause, problem.fix)


def check_host(
    name: str, machine: Machine, devices: Devices, reading: Reading | None, policy: Policy | None
) -> list[Finding]:
    """A reading or a policy that is absent is a finding already, so checks that need it are left out."""
    supply = Supply(machine, reading.allocatable if reading else NOTHING)
    held = combine(pod.total for pod in reading.pods.values()) if reading else NOTHING
    zones = build_zones(machine, count_resources(supply, held, {})) if reading else ()
    offered = Counter(device.resource for device in supply.allocatable.devices)
    gpus = {resource: count for resource, count in offered.items() if is_gpu_resource(resource)}
    view = NodeView(
        name, zones, policy or Policy(), supply.unmanaged, devices, fabric_of(devices.gpus)[0], gpus
    )
    exact = list(check_device_ids(supply.allocatable, devices)) if len(zones) > 1 else []
    told = {finding.check for finding in exact} | (set() if policy else {"kubelet-config"})
    return exact + [finding for finding in check_node(view) if finding.check not in told]


async def check_api(client: Client, node: str, namespace: str | None) -> list[Finding]:
    """`namespace` is the only one whose pods the agent watches."""
    try:
        findings = await _check_rights(client, node, namespace)
        try:
            await client.request("GET", f"/apis/{NRTS.api_version}")  # open to all, unlike the CRD itself
        except NotFound:
            return [*findings, fault("crd", crd_missing(NRTS))]
        try:
            findings += check_writer(await client.get(NRTS, node))
        except NotFound:
            fix = "mend the other faults; if there are none, read the agent's log"
            findings.append(Finding(FAULT, "nrt", "the node has no NRT", fix))
        except Forbidden:
            pass  # among the findings already
    except Problem as problem:
        return [fault("api-server", problem)]
    return findings


async def _check_rights(client: Client, node: str, namespace: str | None) -> list[Finding]:
    async def may(verb: str, resource: Resource) -> bool:
        attributes = {
            "verb": verb,
            "group": resource.api_version.rpartition("/")[0],
            "resource": resource.plural,
            "namespace": resource.namespace,
            "name": None if resource.plural == PODS.plural or verb == "create" else node,
        }
        review = await client.create(_REVIEWS, {"spec": {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    needed = [("create", NRTS), ("patch", NRTS)]
    wanted = [(verb, each) for each in (PODS.within(namespace), NODES, NRTS) for verb in ("list", "watch")]
    rights = [*needed, *wanted, ("update", NRTS)]
    allowed = dict(zip(rights, await asyncio.gather(*(may(*right) for right in rights)), strict=True))
    allowed["patch", NRTS] |= allowed["update", NRTS]  # either will do
    findings = []
    for severity, group, result in ((FAULT, needed, "cannot publish"), (WARNING, wanted, "polls instead")):
        if lacking := [f"{verb} {each.plural}" for verb, each in group if not allowed[verb, each]]:
            cause = f"the agent may not {', '.join(lacking)}, so it {result}"
            findings.append(Finding(severity, "rbac", cause, _GRANT))
    return findings


def check_agent(addresses: str, port: int, fired: Collection[str]) -> Iterator[Finding]:
    """What the running agent says of itself, such as writes that an admission policy refuses."""
    ready, metrics = (ask_agent(addresses, port, path) for path in ("/readyz", "/metrics"))
    if not (ready and metrics):
        yield Finding(
            FAULT, "agent", f"the agent does not answer on port {port}", "read its log, and restart it"
        )
        return
    for line in ready[1].splitlines()[1:]:
        trouble, _, fix = line.partition("; fix: ")
        if _CHECK_OF.get(trouble.partition(": ")[0]) not in fired:
            yield Finding(WARNING if ready[0] == 200 else FAULT, "agent", trouble, fix or "read its log")
    for family in text_string_to_metric_families(metrics[1]):
        for sample in family.samples:
            if sample.name == "topology_agent_rival_writes_total":
                manager = sample.labels["manager"]
                yield repaired_rival(
                    f'"{manager}" changed the NRT since the agent started ({sample.value:g}×)'
                )
