"""Names whoever else changes this node's NRT, and keeps the repairs from becoming a fight."""

import logging
import random
import time

from agent.core.types import Json
from agent.kube.writers import ONE_WRITER, last_writer
from agent.updater import metrics

log = logging.getLogger(__name__)

_PROMPT_REPAIRS = 5  # in a row; one more is earned every _REPAIR_EVERY
_REPAIR_EVERY = 30.0
_FORGET_AFTER = 300.0
_MOST_NAMES = 8  # they become a metric's labels


class Rivals:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._reported: set[str] = set()
        self._credit: float = _PROMPT_REPAIRS
        self._slowed = False
        self._last = 0.0
        self.repair_at = 0.0

    def note(self, nrt: Json | None) -> str | None:
        """Someone changed the NRT, or with None deleted it. Returns a message when that is news."""
        now = time.monotonic()
        if now - self._last > _FORGET_AFTER:
            self._slowed, self._reported = False, set()
        earned = min(self._credit + (now - self._last) / _REPAIR_EVERY, _PROMPT_REPAIRS)
        self._credit, self._last = max(earned - 1, -1), now
        self.repair_at = now + max(-self._credit, 0) * _REPAIR_EVERY * random.uniform(1, 1.1)
        if self._credit < 0 and not self._slowed:
            self._slowed = True
            log.warning(
                "the NRT keeps being overwritten, so repairs slow to two a minute; fix: %s", ONE_WRITER
            )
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
        message = f'another writer, "{name}", changed the NRT; fix: {ONE_WRITER}'
        log.warning("%s", message)
        return message
