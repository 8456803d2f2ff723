"""Hidden holds as an annotation on the NRT, so that a restarted agent need not fall back on bounds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from xxhash import xxh32_hexdigest

from agent.core.allocation import ListedPod, MemoryBlock
from agent.core.cpulist import format_cpulist, parse_cpulist
from agent.core.ledger.hold import Hold
from agent.core.ledger.spans import NO_SPANS, Spans
from agent.core.nrt import PREFIX
from agent.core.types import Json

HOLDS = PREFIX + "holds"
VERSION = 1


class SavedHold(NamedTuple):
    listed: (
        str  # a digest of what List showed: if the kubelet lost its state and chose anew, the hold is void
    )
    hold: Hold
    retaken: Hold  # empty unless the kubelet has restarted under the pod


@dataclass(frozen=True, slots=True)
class Saved:
    pods: Mapping[str, SavedHold] = field(default_factory=dict)  # by UID
    leaked: Mapping[str, Hold] = field(default_factory=dict)  # by the UID of a pod that may be gone
    kubelet_started: float = 0  # the kubelet that leaked it
    spans: Spans = NO_SPANS


def digest(listed: ListedPod) -> str:
    total = listed.total
    ids = sorted(total.cpus), sorted({(device.resource, device.id) for device in total.devices}), total.memory
    return xxh32_hexdigest(json.dumps(ids).encode())


def write_holds(saved: Saved) -> dict[str, str]:
    document: Json = {
        "version": VERSION,
        "pods": {uid: _entry(*each) for uid, each in sorted(saved.pods.items())},
    }
    if saved.leaked:
        document["leaked"] = {uid: _fields(hold) for uid, hold in sorted(saved.leaked.items())}
    if spans := saved.spans:
        document["spans"] = _fields(Hold(memory=spans.blocks, amounts=spans.reserved)) | {
            "beside": _fields(Hold(amounts=spans.beside)),
            "split_off": sorted(spans.split_off),
        }
    if saved.leaked or spans:
        document["kubelet_started"] = saved.kubelet_started
    worth_saving = saved.pods or saved.leaked or spans
    return {HOLDS: json.dumps(document, separators=(",", ":"))} if worth_saving else {}


def _entry(listed: str, hold: Hold, retaken: Hold) -> Json:
    return {"listed": listed, **_fields(hold), **({"retaken": _fields(retaken)} if retaken else {})}


def _fields(hold: Hold) -> Json:
    entry = {
        "cpus": format_cpulist(hold.cpus),
        "memory": hold.memory,
        "amounts": sorted((*slot, amount) for slot, amount in hold.amounts.items()),
        "doubt": sorted(hold.doubt),
    }
    return {key: value for key, value in entry.items() if value}


def read_holds(annotations: Mapping[str, str]) -> Saved:
    """Raises ValueError on another version or a damaged value."""
    if HOLDS not in annotations:
        return Saved()
    try:
        document = json.loads(annotations[HOLDS])
        if document["version"] != VERSION:
            raise ValueError(f"its version is {document['version']!r}, not {VERSION}")
        return Saved(
            pods={
                uid: SavedHold(entry["listed"], _hold(entry), _hold(entry.get("retaken", {})))
                for uid, entry in document["pods"].items()
            },
            leaked={uid: _hold(entry) for uid, entry in document.get("leaked", {}).items()},
            kubelet_started=float(document.get("kubelet_started", 0)),
            spans=_spans(document.get("spans", {})),
        )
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


def _spans(entry: Json) -> Spans:
    wide, beside = _hold(entry), _hold(entry.get("beside", {}))
    split_off = frozenset(map(_natural, entry.get("split_off", ())))
    return Spans(wide.memory, wide.amounts, beside.amounts, split_off)


def _natural(value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise ValueError("it is damaged")
    return value
