"""When a change is written. Counts go out at once; what can share a later write waits for it."""

import math
from collections import deque

from agent.core.nrt import FINGERPRINT, read_attributes
from agent.core.types import Json

_BURST_PODS = 6
_BURST_WINDOW = 0.5
_BOOKKEEPING_DELAY = 0.25
_FIRST_NUDGES = (0.4, 0.8, 1.2)  # resync periods after a write
_NUDGE_FOR = 30.0


def _substance(content: Json) -> tuple[object, ...]:
    attributes = read_attributes(content)
    attributes.pop(FINGERPRINT, None)
    return content["zones"], attributes, content["labels"], content["ownerReferences"]


class Pacer:
    def __init__(self, *, folding: bool) -> None:
        """A scheduler's cache wants no `folding`: a resync drops what it reserved for unwritten pods."""
        self._folding = folding
        self._pod_changes: deque[float] = deque(maxlen=_BURST_PODS)
        self._last_write = -_BURST_WINDOW
        self._waiting_since: float | None = None

    def note_pod(self, now: float) -> None:
        """A pod came or went."""
        self._pod_changes.append(now)

    def due(self, sent: Json | None, wanted: Json, now: float) -> float:
        """When to write `wanted`, given the content last sent."""
        due = now
        if not self._folding:
            return due
        if sent and _substance(sent) == _substance(wanted):
            self._waiting_since = self._waiting_since or now
            due = self._waiting_since + _BOOKKEEPING_DELAY
        changes = self._pod_changes
        if len(changes) == _BURST_PODS and now - changes[0] < _BURST_WINDOW:
            due = max(due, self._last_write + _BURST_WINDOW)
        return due

    def settled(self) -> None:
        self._waiting_since = None

    def wrote(self, now: float) -> None:
        self._last_write, self._waiting_since = now, None


class Nudges:
    """When to touch the NRT for the scheduler's sake.

    Its cache takes in a change only at the resync after a pod was refused, and then does not try that pod
    again. An update of any NRT does make it try. We cannot see its queue, so updates repeat for a while.

    The first ones come close together, so that one falls just after the resync. A pod placed just before a
    resync would lose its reservation while the NRT does not show it yet.
    """

    def __init__(self, resync: float) -> None:
        first = [periods * resync for periods in _FIRST_NUDGES] if resync else []
        later = range(1, math.ceil(_NUDGE_FOR / (2 * resync)) + 1) if resync else ()
        self._delays = [*first, *(first[-1] + 2 * resync * n for n in later)]
        self._changed = 0.0
        self.due: float | None = None

    def changed(self, now: float) -> None:
        self._changed = now
        self.nudged(now)

    def nudged(self, now: float) -> None:
        moments = (self._changed + delay for delay in self._delays)
        self.due = next((moment for moment in moments if moment > now), None)
