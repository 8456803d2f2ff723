"""Hidden holds as an annotation on the NRT, so that a restarted agent need not fall back on bounds."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from xxhash import xxh32_hexdigest

from agent.core.allocation import ListedPod, MemoryBlock
from agent.core.cpulist import format_cpulist, parse_cpulist
from agent.core.ledger.hold import Hold
from agent.core.nrt import PREFIX
from agent.core.types import Json

HOLDS = PREFIX + "holds"
VERSION = 1


class SavedHold(NamedTuple):
    listed: (
        str  # a digest of what List showed: if the kubelet lost its state and chose anew, the hold is void
    )
    hold: Hold


def digest(listed: ListedPod) -> str:
    total = listed.total
    ids = sorted(total.cpus), sorted({(device.resource, device.id) for device in total.devices}), total.memory
    return xxh32_hexdigest(json.dumps(ids).encode())


def write_holds(holds: Mapping[str, SavedHold]) -> dict[str, str]:
    pods = {uid: _entry(*saved) for uid, saved in sorted(holds.items())}
    return {HOLDS: json.dumps({"version": VERSION, "pods": pods}, separators=(",", ":"))} if pods else {}


def _entry(listed: str, hold: Hold) -> Json:
    entry = {
        "listed": listed,
        "cpus": format_cpulist(hold.cpus),
        "memory": hold.memory,
        "amounts": sorted((*slot, amount) for slot, amount in hold.amounts.items()),
        "doubt": sorted(hold.doubt),
    }
    return {key: value for key, value in entry.items() if value}


def read_holds(annotations: Mapping[str, str]) -> dict[str, SavedHold]:
    """By pod UID. Raises ValueError on another version or a damaged value."""
    if HOLDS not in annotations:
        return {}
    try:
        document = json.loads(annotations[HOLDS])
        if document["version"] != VERSION:
            raise ValueError(f"its version is {document['version']!r}, not {VERSION}")
        return {uid: SavedHold(entry["listed"], _hold(entry)) for uid, entry in document["pods"].items()}
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("it is damaged") from error


def _hold(entry: Json) -> Hold:
    return Hold(
        cpus=frozenset(parse_cpulist(entry.get("cpus", ""))),
        memory=tuple(
            MemoryBlock(str(name), tuple(map(_natural, nodes)), _natural(size))
            for name, nodes, size in entry.get("memory", ())
        ),
        amounts={(str(name), _natural(node)): _natural(n) for name, node, n in entry.get("amounts", ())},
        doubt=frozenset(map(str, entry.get("doubt", ()))),
    )


def _natural(value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise ValueError("it is damaged")
    return value
