"""What to write so that the cluster matches, and when something unwanted may go."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agent.core.types import Json


def difference(held: Json, wanted: Json) -> Json:
    """The JSON merge patch from one to the other. An empty mapping counts as none."""
    patch: Json = {key: None for key in held if key not in wanted and held[key] != {}}
    for key, value in wanted.items():
        old = held.get(key)
        if old != value:
            if not (isinstance(old, dict) and isinstance(value, dict)):
                patch[key] = value
            elif inner := difference(old, value):
                patch[key] = inner
    return patch


@dataclass
class Sweeper:
    """Lets a thing go once it has been unwanted for `grace` seconds without a break, `cap` at a time."""

    grace: float
    cap: int
    _due: dict[str, float] = field(default_factory=dict)
    _paused_until: float = 0

    def see(self, stale: Iterable[str], now: float) -> None:
        self._due = {uid: self._due.get(uid, now + self.grace) for uid in stale}

    def take(self, now: float) -> list[str]:
        """Those that may go now, in the order seen. After a full pass comes another grace period."""
        if now < self._paused_until:
            return []
        ripe = [uid for uid, due in self._due.items() if due <= now][: self.cap]
        if len(ripe) == self.cap:
            self._paused_until = now + self.grace
        return ripe

    def next_due(self) -> float | None:
        return max(min(self._due.values()), self._paused_until) if self._due else None
