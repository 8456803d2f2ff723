"""How the Nodes' labels differ from the fabric."""

from agent.core.fabric.graph import NOWHERE
from agent.core.fabric.hostlist import abridge
from agent.fabric.reconciler import Plan, Write
from agent.fabric.sources import Sources


def plan_labels(sources: Sources) -> Plan:
    nodes, labels = sources.nodes, sources.labels
    places = sources.places({name: node.facts.marks.place for name, node in nodes.items.items()})
    plan = Plan(len(places), notes=list(sources.fabric.notes))
    contested = []
    for name, node in nodes.items.items():
        place = places.get(name, NOWHERE)
        if labels.contested(node.facts.marks, place):
            contested.append(name)
        if patch := labels.patch(node.facts.marks, place):
            write = Write("patch", nodes, name, {"metadata": patch}, node)
            if place:
                plan.writes.append(write)
            else:
                plan.stale[node.uid] = write
    if contested:
        plan.notes.append(
            f"labels that someone else set are left, though they differ, on {abridge(contested)}; "
            "remove them, or write other keys"
        )
    return plan
