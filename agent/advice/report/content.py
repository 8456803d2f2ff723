"""What the report says, as plain data: the page draws it, and `-o json` prints it."""

from collections import Counter, defaultdict
from dataclasses import asdict

from agent.advice.fleet import Fleet
from agent.advice.report.kinds import sort_into_kinds
from agent.core.diagnosis.view import NodeView, gpus_in
from agent.core.fabric.graph import Fabric, Switch, domains, switch_tree
from agent.core.fabric.vocabulary import ATTRIBUTES
from agent.core.types import Json


def content(fleet: Fleet) -> Json:
    worst: dict[str, str] = {}
    for finding in fleet.diagnosis.findings:  # faults come first
        for name in finding.nodes:
            worst.setdefault(name, finding.severity)
    views = {view.name: view for view in fleet.views}
    names = sorted(views.keys() | worst.keys() | fleet.fabric.hosts.keys())
    nodes = {name: _node(name, views.get(name), worst.get(name)) for name in names}
    tree = _switch(switch_tree(fleet.fabric), fleet.fabric, nodes)
    unplaced = [node for name, node in nodes.items() if name not in fleet.fabric.hosts]
    zones = Counter(zone["free"] for node in nodes.values() for zone in node["zones"])
    return {
        "nodes": len(nodes),
        **_totals(list(nodes.values())),
        "domains": len(domains(fleet.fabric)),
        "zones_by_free_gpus": [{"free": free, "zones": zones[free]} for free in sorted(zones, reverse=True)],
        "fabric": tree,
        "unplaced": unplaced,
        "kinds": [
            {"title": kind.title, "nodes": kind.nodes, "sockets": [_socket(asdict(s)) for s in kind.sockets]}
            for kind in sort_into_kinds(fleet.views)
        ],
        "findings": [asdict(finding) for finding in fleet.diagnosis.findings],
        "not_checked": fleet.diagnosis.not_checked,
    }


def _socket(socket: Json) -> Json:
    roots = [
        [{"switch": group.is_switch, "devices": [chip._asdict() for chip in group.chips]} for group in root]
        for root in socket["roots"]
    ]
    return socket | {"roots": roots}


def _node(name: str, view: NodeView | None, severity: str | None) -> Json:
    counted = [(zone.name, gpus_in(zone)) for zone in view.zones] if view else []
    zones = [
        {"name": zone, "gpus": counts.allocatable, "free": counts.available}
        for zone, counts in counted
        if counts.capacity
    ]
    remark = "no NRT" if not view else "" if zones else "GPU use unknown" if view.has_gpus else "no GPU"
    return {"name": name, "severity": severity, "zones": zones, "remark": remark, **_totals(zones)}


def _totals(parts: list[Json]) -> dict[str, int]:
    return {key: sum(part[key] for part in parts) for key in ("gpus", "free")}


def _switch(switch: Switch, fabric: Fabric, nodes: dict[str, Json]) -> Json:
    below = [_switch(child, fabric, nodes) for child in switch.switches.values()]
    by_domain = defaultdict(list)
    for host in switch.hosts:
        by_domain[fabric.hosts[host].domain].append(nodes[host])
    return {
        "name": switch.name,
        "tier": switch.name and (ATTRIBUTES["named"].tier(switch.tier) or f"tier-{switch.tier}"),
        **_totals([*below, *(nodes[host] for host in switch.hosts)]),
        "switches": below,
        "domains": [{"name": name, "nodes": members} for name, members in sorted(by_domain.items())],
    }
