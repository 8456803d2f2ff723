"""A topograph model: `switches` names each switch's children, and `blocks` hangs hosts on switches."""

from typing import Any, TypeVar

from agent.core.errors import InputError
from agent.core.fabric.graph import MAX_TIERS, Fabric, Place
from agent.core.fabric.hostlist import MAX_HOSTS, abridge, expand

T = TypeVar("T")

_DOMAIN = "accelerator.topology.test/domain"
_SUB_DOMAIN = "accelerator.topology.test/sub-domain"
_SHAPE = "write `switches: {SPINE: {switches: [LEAF]}}` and `blocks: [{switch: LEAF, nodes: [RANGE]}]`"
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "a name"}


def parse_model(document: Any) -> Fabric:
    """`document` is YAML with every scalar as text, so that a host `0101` stays itself."""
    model = _fields(document, "the model", "switches blocks nodes")
    switches = _as(dict, model.get("switches"), "`switches`")
    parents = _parents(switches)
    paths = {name: _path(name, parents) for name in (*switches, *parents)}
    hosts: dict[str, Place] = {}
    for number, entry in enumerate(_as(list, model.get("blocks"), "`blocks`"), 1):
        place, ranges = _block(entry, f"block {number}", paths)
        for text in ranges:
            for host in expand(text, MAX_HOSTS - len(hosts)):
                if hosts.setdefault(host, place) != place:
                    raise InputError(f"host {host} is in two blocks", "keep it in one")
    if not (hosts := {host: place for host, place in hosts.items() if place}):
        raise InputError("the model places no host", _SHAPE)
    # Blocks come last, so a file that was cut among them is valid YAML with one of these signs.
    *earlier, last = dict.fromkeys(hosts.values())
    if unused := paths.keys() - parents.values() - {p.tiers[0] for p in hosts.values() if p.tiers}:
        sign = f"no block uses switch {abridge(unused)} (remove it if it is spare)"
    elif earlier and not last.domain and all(place.domain for place in earlier):
        sign = "only the last block has no domain (move it up if that is right)"
    else:
        return Fabric(hosts)
    note = f"the model may be cut short, so nodes keep what was published for them: {sign}"
    return Fabric(hosts, (note,), maybe_truncated=True)


def _parents(switches: dict[str, Any]) -> dict[str, str]:
    parents: dict[str, str] = {}
    for name, entry in switches.items():
        what = f"switch {name}"
        listed = _fields(entry, what, "switches labels annotations metadata name").get("switches")
        for text in _as(list, listed, f"`switches` of {what}"):
            for child in expand(_as(str, text, f"a child of {what}"), MAX_HOSTS - len(parents)):
                if parents.setdefault(child, name) != name:
                    raise InputError(
                        f"switch {child} is under both {parents[child]} and {name}",
                        "make the switches a tree, with one parent each and no cycle",
                    )
    return parents


def _path(name: str, parents: dict[str, str]) -> tuple[str, ...]:
    path = [name]
    while parent := parents.get(path[-1]):
        if parent in path:
            cycle = " > ".join([parent, *reversed(path[path.index(parent) :])])
            raise InputError(f"the switches form a cycle: {cycle}", "remove one of those links")
        if len(path) == MAX_TIERS:
            raise InputError(
                f"switch {name} is in a cycle or below the limit of {MAX_TIERS} tiers", "check its parents"
            )
        path.append(parent)
    return tuple(path)


def _block(entry: Any, what: str, paths: dict[str, tuple[str, ...]]) -> tuple[Place, list[str]]:
    block = _fields(entry, what, "switch nodes annotations labels name")
    switch = _as(str, block.get("switch"), f"`switch` of {what}").strip()
    if switch and paths and switch not in paths:
        raise InputError(f"{what} is on the unknown switch {switch}", "add it under `switches`")
    ranges = [
        _as(str, text, f"a node of {what}") for text in _as(list, block.get("nodes"), f"`nodes` of {what}")
    ]
    if not ranges:
        raise InputError(f"{what} has no nodes", "list them, or check that the file is whole")
    annotations = _as(dict, block.get("annotations"), f"`annotations` of {what}")
    domain, sub = (
        _as(str, annotations.get(key), f"{key} of {what}").strip() for key in (_DOMAIN, _SUB_DOMAIN)
    )
    return Place(paths.get(switch, (switch,) if switch else ()), domain, sub if domain else ""), ranges


def _fields(value: Any, what: str, known: str) -> dict[str, Any]:
    fields = _as(dict, value, what)
    if unknown := fields.keys() - known.split():
        raise InputError(f"{what} has the unknown key {min(unknown)[:80]!r}", _SHAPE)
    return fields


def _as(kind: type[T], value: Any, what: str) -> T:
    if value in (None, "", "~", "null"):
        return kind()
    if not isinstance(value, kind):
        raise InputError(f"{what} is not {_KINDS[kind]}", _SHAPE)
    return value
