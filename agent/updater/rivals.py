"""Names whoever else changes this node's NRT, and keeps the repairs from becoming a fight."""

import logging
import random
import time

from agent.core.types import Json
from agent.kube.client import MANAGER
from agent.updater import metrics

log = logging.getLogger(__name__)

_PROMPT_REPAIRS = 5
_FORGET_AFTER = 300.0
_MOST_NAMES = 8  # they become a metric's labels
_FIX = "run one NRT updater per node: switch off nfd-topology-updater, RTE or koordlet's"


def last_writer(nrt: Json) -> str:
    entries = nrt["metadata"].get("managedFields") or ()
    others = [entry for entry in entries if entry.get("manager") != MANAGER]

    def rank(entry: Json) -> tuple[bool, str]:
        return not {"f:zones", "f:attributes"}.isdisjoint(entry.get("fieldsV1", ())), entry.get("time", "")

    # A writer that only removes fields leaves no entry, and a second copy of this agent has our name.
    return str(max(others, key=rank).get("manager")) if others else "unknown"


class Rivals:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._reported: set[str] = set()
        self._streak = 0
        self._last = 0.0
        self.repair_at = 0.0

    def note(self, nrt: Json | None) -> str | None:
        """Someone changed the NRT, or with None deleted it. Returns a message when that is news."""
        now = time.monotonic()
        if now - self._last > _FORGET_AFTER:
            self._streak, self._reported = 0, set()
        self._streak, self._last = self._streak + 1, now
        excess = self._streak - _PROMPT_REPAIRS
        self.repair_at = now + (min(2 ** min(excess, 6), 60) * random.uniform(0.8, 1) if excess > 0 else 0)
        if excess == 1:
            log.warning("the NRT keeps being overwritten, so repairs slow to one a minute; fix: %s", _FIX)
        if nrt is None:
            return None
        name = last_writer(nrt)
        if len(self._names) < _MOST_NAMES:
            self._names.add(name)
        name = name if name in self._names else "other"
        metrics.RIVAL_WRITES.labels(name).inc()
        if name in self._reported:
            return None
        self._reported.add(name)
        message = f'another writer, "{name}", changed the NRT; fix: {_FIX}'
        log.warning("%s", message)
        return message
