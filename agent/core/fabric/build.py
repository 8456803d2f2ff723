"""Joins the sources into one fabric."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from agent.core.fabric.graph import NOWHERE, Fabric, Place, qualify
from agent.core.fabric.hostlist import abridge
from agent.core.fabric.labels import GPU_CLIQUE, Labels, Scheme, labelled_place, overlay, reported_clique
from agent.core.types import Json


def labels_of(obj: Json) -> Labels:
    return obj["metadata"].get("labels") or {}


def from_cluster(nodes: Iterable[Json], nrts: Iterable[Json] = ()) -> Fabric:
    """The fabric that the labels of Nodes and NodeResourceTopologies give, with default settings."""
    return combine(
        {node["metadata"]["name"]: labelled_place(labels_of(node), Scheme()) for node in nodes},
        {nrt["metadata"]["name"]: reported_clique(labels_of(nrt)) for nrt in nrts},
    )


def combine(
    nodes: Mapping[str, Place] | None,
    cliques: Mapping[str, Place],
    files: Sequence[Fabric] = (),
    selected: Collection[str] | None = None,
) -> Fabric:
    """`nodes` holds what each Node's labels say; with None, the files' hosts are taken for the nodes.

    Switches come from the first file that has the node, else from its labels. The domain comes from
    its clique label, else its agent, else the files, else its other labels.
    """
    if nodes is None:
        nodes = {host: NOWHERE for file in files for host in file.hosts}
    files = [_by_node_name(file, nodes) for file in files]
    hosts = {}
    for name, labelled in nodes.items():
        clique = labelled if labelled.domain_source == GPU_CLIQUE else cliques.get(name, NOWHERE)
        place = overlay([*(file.hosts.get(name, NOWHERE) for file in files), labelled]) if files else labelled
        if clique.domain:
            place = place.with_domain_of(clique)
        if place:
            hosts[name] = place
    # Qualified before the selection, so that a switch's name does not depend on the selector.
    chosen = {name: place for name, place in qualify(hosts).items() if selected is None or name in selected}
    notes = tuple(note for file in files for note in file.notes)
    return Fabric(chosen, notes, any(file.maybe_truncated for file in files))


def _by_node_name(file: Fabric, nodes: Collection[str]) -> Fabric:
    """A file may say `GPU01` where the Node is `gpu01.example.com`, or the other way round."""
    hosts = {host: place for host, place in file.hosts.items() if host in nodes}
    if len(hosts) == len(file.hosts):
        return file
    free, claims = _by_short_name(nodes, hosts), _by_short_name(file.hosts, hosts)
    unmatched = []
    for short, names in claims.items():
        for host in names:
            matches = [node for node in free[short] if node == host.lower()]
            if not matches and len(names) == 1:
                matches = [node for node in free[short] if "." not in node or "." not in host]
            if len(matches) == 1:
                hosts[matches[0]] = file.hosts[host]
            else:
                unmatched.append(host)
    notes = (f"left out, as no single Node has their name: {abridge(unmatched)}",) if unmatched else ()
    return replace(file, hosts=hosts, notes=file.notes + notes)


def _by_short_name(names: Iterable[str], but: Collection[str]) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for name in names:
        if name not in but:
            found[name.partition(".")[0].lower()].append(name)
    return found
