"""An informer that speaks up only for changes that matter, and knows when it lags behind our own writes."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from agent.core.errors import CrdMissing
from agent.core.types import Json
from agent.kube.client import Client, Query
from agent.kube.errors import Forbidden
from agent.kube.informer import Informer
from agent.kube.resources import Resource
from agent.service.retry import Retry
from agent.service.status import STALE_AFTER, Status

T = TypeVar("T")

ECHO_LIMIT = 5.0


@dataclass(frozen=True, slots=True)
class Seen(Generic[T]):
    name: str
    uid: str
    version: int = field(compare=False)
    facts: T


class Watch(Generic[T]):
    def __init__(
        self,
        client: Client,
        resource: Resource,
        parse: Callable[[Json], T],
        notify: Callable[[], None],
        query: Query | None = None,
        *,
        metadata_only: bool = False,
        if_forbidden: str = "",
    ) -> None:
        def see(obj: Json) -> Seen[T]:
            meta = obj["metadata"]
            return Seen(meta["name"], meta["uid"], int(meta["resourceVersion"]), parse(obj))

        self.resource = resource
        self.informer = Informer(
            client,
            resource,
            see,
            self._on_change,
            query,
            metadata_only=metadata_only,
            if_forbidden=if_forbidden,
        )
        self.items: dict[str, Seen[T]] = {}  # by name
        self._notify = notify
        self._awaited: dict[str, tuple[int, float]] = {}

    async def run(self, status: Status, *, optional: bool) -> None:
        """An optional watch may lack its CRD or its permission and leave the process ready."""
        tolerated = (Forbidden, CrdMissing) if optional else ()
        await self.informer.run(Retry(status, f"watch of {self.resource.plural}", STALE_AFTER, tolerated))

    def expect(self, name: str, version: int) -> None:
        if name not in self.items or self.items[name].version < version:
            self._awaited[name] = version, time.monotonic() + ECHO_LIMIT

    def lagging(self) -> set[str]:
        """The names whose last write the watch has yet to show."""
        now = time.monotonic()
        self._awaited = {name: entry for name, entry in self._awaited.items() if entry[1] > now}
        return set(self._awaited)

    def _on_change(self, key: str | None) -> None:
        if key is None:
            self.items = {item.name: item for item in self.informer.items.values()}
            self._notify()
            return
        name, item = key.rpartition("/")[2], self.informer.items.get(key)
        before = self.items.pop(name, None)
        if item:
            self.items[name] = item
        if echoed := name in self._awaited and (not item or item.version >= self._awaited[name][0]):
            del self._awaited[name]
        if echoed or item != before:
            self._notify()
