"""Who else has written an NRT, as its managed fields tell."""

from agent.core.types import Json
from agent.kube.client import MANAGER

RIVAL_EVENT = "RivalNRTWriter"
ONE_WRITER = "run one NRT updater per node: switch off nfd-topology-updater, RTE or koordlet's"


def _others(nrt: Json) -> list[Json]:
    return [entry for entry in nrt["metadata"].get("managedFields") or () if entry.get("manager") != MANAGER]


def _owns_content(entry: Json) -> bool:
    return not {"f:zones", "f:attributes"}.isdisjoint(entry.get("fieldsV1", ()))


def last_writer(nrt: Json) -> str:
    # A writer that only removes fields leaves no entry, and a second copy of this agent has our name.
    last = max(_others(nrt), key=lambda entry: (_owns_content(entry), entry.get("time", "")), default=None)
    return str(last.get("manager")) if last else "unknown"


def rival_in(nrt: Json) -> str | None:
    """Whose zones or attributes it holds now, if not ours. Adding a label makes nobody a rival."""
    return last_writer(nrt) if any(map(_owns_content, _others(nrt))) else None
