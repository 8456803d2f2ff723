"""What NVIDIA's driver has answered: reading an answer, and deciding what outlives a bad one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from agent.core.affinity.devices import NVML, PROC, Gpu, GpuDetails, Mig, pci_address
from agent.core.types import Json

UNKNOWN, UNSUPPORTED, PENDING, FAILED, READY = "unknown", "unsupported", "pending", "failed", "ready"
FABRIC_STATES = (UNKNOWN, UNSUPPORTED, PENDING, FAILED, READY)


@dataclass(frozen=True, slots=True)
class Answer:
    gpus: Mapping[str, GpuDetails] = field(default_factory=dict)  # by PCI address
    driver: str | None = None  # its version
    errors: tuple[str, ...] = ()
    no_library: bool = False


def read_answer(records: Iterable[Json]) -> Answer:
    """`records` are the lines of the NVML child, which may have stopped after any of them."""
    gpus: dict[str, GpuDetails] = {}
    errors = []
    summary: Json = {}
    for record in records:
        address = pci_address(record.get("pci", ""))
        if error := record.get("error"):
            errors.append(f"GPU {address}: {error}" if address else str(error))
        if address:
            gpus = keep_last_good(gpus, {address: _details(record)})
        else:
            summary |= record
    return Answer(gpus, summary.get("driver"), tuple(errors), bool(summary.get("no_library")))


def _details(record: Json) -> GpuDetails:
    def text(key: str) -> str | None:
        return None if record.get(key) is None else str(record[key])

    def number(key: str) -> int | None:
        return None if record.get(key) is None else int(record[key])

    peers = [address for address in map(pci_address, record.get("nvlink_gpus", ())) if address]
    switches = record.get("nvlink_switches", ())
    mig = tuple(Mig(str(uuid), instance) for uuid, instance in record.get("mig") or () if uuid)
    return GpuDetails(
        source=text("source") or NVML,
        uuid=text("uuid"),
        model=text("model"),
        minor=number("minor"),
        memory_mib=number("memory_mib"),
        nvlink_peers={peer: peers.count(peer) for peer in sorted(peers)},
        switch_links=len(switches),
        mig_count=None if record.get("mig") is None else len(record["mig"]),
        fabric_state=record["fabric"] if record.get("fabric") in FABRIC_STATES else UNKNOWN,
        clique=text("clique"),
        cpus=frozenset(map(int, record.get("cpus", ()))),
        memory_nodes=frozenset(map(int, record.get("memory_nodes", ()))),
        switches=tuple(sorted(set(filter(None, map(pci_address, switches))))),
        mig=mig,
        error=text("error"),
    )


def keep_last_good(known: Mapping[str, GpuDetails], new: Mapping[str, GpuDetails]) -> dict[str, GpuDetails]:
    """A poorer answer never replaces a better one, unless it shows that the GPU is another."""
    merged = dict(known)
    for address, details in new.items():
        old = known.get(address)
        swapped = old and old.uuid and details.uuid and old.uuid != details.uuid
        whole = details.source == NVML and not details.error
        richer = old and old.source == PROC and details.uuid and (details.source == NVML or not old.uuid)
        if not old or swapped or whole or richer:
            merged[address] = details
    return merged


def fabric_of(gpus: Iterable[Gpu]) -> tuple[str, str | None]:
    """The node's NVLink fabric state, and its clique when that is ready."""
    nvidia = [gpu for gpu in gpus if gpu.is_nvidia]
    if not nvidia:
        return UNSUPPORTED, None
    states = {gpu.details.fabric_state for gpu in nvidia if gpu.details}
    cliques = {gpu.details.clique for gpu in nvidia if gpu.details and gpu.details.clique}
    if len(cliques) > 1:
        return FAILED, None  # one label cannot be right for all of its GPUs
    state = next((state for state in (FAILED, PENDING, READY, UNSUPPORTED) if state in states), UNKNOWN)
    return state, min(cliques, default=None) if state == READY else None
