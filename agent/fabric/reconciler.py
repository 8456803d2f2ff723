"""The loop that writes an output's differences, and the guards on what it may remove."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import prometheus_client

from agent.core.errors import Problem, Refused
from agent.core.fabric.changes import Sweeper
from agent.core.types import Json
from agent.fabric.settings import Settings
from agent.fabric.sources import Sources
from agent.fabric.watch import ECHO_LIMIT, Seen, Watch
from agent.kube.client import Client
from agent.kube.errors import Conflict, Forbidden, NotFound
from agent.service.retry import Retry
from agent.service.status import STALE_AFTER, Status
from agent.service.wakeup import Wakeup

log = logging.getLogger(__name__)

_WRITES = prometheus_client.Counter(
    "topology_agent_fabric_writes", "Writes that worked.", ["resource", "verb"]
)
_ERRORS = prometheus_client.Counter("topology_agent_fabric_write_errors", "Writes that failed.", ["resource"])
_NODES = prometheus_client.Gauge("topology_agent_fabric_nodes", "Nodes that have a place.", ["output"])
_STALE = prometheus_client.Gauge("topology_agent_fabric_stale", "What awaits cleanup.", ["output"])

_AT_ONCE = 8
_BATCH = 500  # then the plan is made again, so that a long first run acts on fresh facts
_WATCH_POLL = 0.25


@dataclass(frozen=True, slots=True)
class Write:
    verb: Literal["create", "patch", "delete"]
    watch: Watch[Any]
    name: str
    body: Json = field(default_factory=dict)
    held: Seen[Any] | None = None  # what it was planned against


@dataclass(slots=True)
class Plan:
    placed: int
    writes: list[Write] = field(default_factory=list)
    stale: dict[str, Write] = field(default_factory=dict)  # by UID
    notes: list[str] = field(default_factory=list)


class Reconciler:
    def __init__(
        self, subject: str, client: Client, settings: Settings, status: Status, sources: Sources
    ) -> None:
        self.wake = Wakeup()
        sources.listeners.append(self.wake)
        self._subject = subject
        self._client = client
        self._settings = settings
        self._status = status
        self._sources = sources
        self._sweeper = Sweeper(settings.cleanup_grace, settings.cleanup_limit)
        self._failed: set[str] = set()
        self._told: set[str] = set()

    async def run(self, watches: Sequence[Watch[Any]], plan: Callable[[], Plan]) -> None:
        retry = Retry(self._status, self._subject, STALE_AFTER, sleep=self.wake.wait)
        while True:
            await self.wake.wait(await retry(lambda: self._pass(watches, plan)))

    async def _pass(self, watches: Sequence[Watch[Any]], make_plan: Callable[[], Plan]) -> float | None:
        """Returns how long the next pass can wait if nothing happens."""
        while not (self._sources.current and all(watch.informer.watching for watch in watches)):
            self._sweeper.see((), 0)
            await self.wake.wait(_WATCH_POLL)
        plan = make_plan()
        if plan.stale and not plan.placed:
            plan.notes.append("no node has a place, so nothing is removed; `fabric purge` removes it all")
        self._tell(plan)
        may_remove = self._settings.cleanup and plan.placed and not self._sources.failed
        self._sweeper.see(plan.stale if may_remove else (), time.monotonic())

        lagging = set().union(*(watch.lagging() for watch in watches))
        if writes := [write for write in plan.writes if write.name not in lagging]:
            # Those that failed before go last, so that they cannot starve the rest.
            await self._send_all(sorted(writes, key=lambda write: write.name in self._failed)[:_BATCH])
            return 0 if len(writes) > _BATCH else ECHO_LIMIT
        self._failed.clear()
        if lagging:
            return ECHO_LIMIT
        if ripe := self._sweeper.take(time.monotonic()):
            await self._send_all([plan.stale[uid] for uid in ripe])
            return ECHO_LIMIT
        due = self._sweeper.next_due()
        return None if due is None else due - time.monotonic()

    def _tell(self, plan: Plan) -> None:
        _NODES.labels(self._subject).set(plan.placed)
        _STALE.labels(self._subject).set(len(plan.stale))
        for note in plan.notes:
            if note not in self._told:
                log.warning("%s: %s", self._subject, note)
        self._told = set(plan.notes)

    async def _send_all(self, writes: Iterable[Write]) -> None:
        queue = iter(writes)
        problems: list[Problem] = []
        done: Counter[str] = Counter()

        async def work() -> None:
            while len(problems) < _AT_ONCE and (write := next(queue, None)):
                plural = write.watch.resource.plural
                try:
                    if await self._send(write):
                        _WRITES.labels(plural, write.verb).inc()
                        done[f"{write.verb} {plural}"] += 1
                except Problem as problem:
                    _ERRORS.labels(plural).inc()
                    self._failed.add(write.name)
                    problems.append(problem)

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
        if done:
            log.info("%s: %s", self._subject, ", ".join(f"{what}: {count}" for what, count in done.items()))
        if problems:
            raise problems[0]

    async def _send(self, write: Write) -> bool:
        """False if the object was not as planned, which the watch is about to show."""
        resource, held = write.watch.resource, write.held
        try:
            if not held:
                answer = await self._client.create(resource, write.body)
            elif write.verb == "delete":
                answer = await self._client.delete(resource, write.name, held.uid)
            else:
                # With its UID, a patch fails on another object that has taken the name.
                meta = write.body.get("metadata", {}) | {"uid": held.uid}
                answer = await self._client.merge(resource, write.name, write.body | {"metadata": meta})
        except Forbidden as error:
            raise Forbidden(error.cause, "grant it (the chart does with fabric.rbac.create=true)") from None
        except (NotFound, Conflict) as error:
            if held:
                write.watch.expect(write.name, held.version + 1)
            elif isinstance(error, NotFound):
                raise Refused(
                    error.cause, "install NFD, or pass its namespace with --nfd-namespace"
                ) from None
            else:
                await self._check_is_ours(write)
            return False
        if version := answer["metadata"].get("resourceVersion"):
            write.watch.expect(write.name, int(version))
        elif held and write.name in write.watch.items:
            write.watch.expect(write.name, held.version + 1)
        return True

    async def _check_is_ours(self, write: Write) -> None:
        meta = (await self._client.get(write.watch.resource, write.name))["metadata"]
        if not self._settings.nfd.owner.items() <= (meta.get("labels") or {}).items():
            raise Refused(
                f"{write.body['kind']} {write.name} exists without our ownership labels, and is left alone",
                "delete it, or choose another --instance",
            )
        write.watch.expect(write.name, int(meta["resourceVersion"]))
