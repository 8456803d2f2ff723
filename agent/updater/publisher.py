"""Keeps the stored NRT equal to the desired one, and is silent while they are."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from agent.core.errors import Problem
from agent.core.nrt import describe_change
from agent.core.types import Json
from agent.kube.client import Client
from agent.kube.errors import Unavailable
from agent.kube.events import warn_about_node
from agent.service.retry import Retry
from agent.service.status import STALE_AFTER, Status
from agent.service.wakeup import Wakeup
from agent.updater import metrics
from agent.updater.pacing import Nudges, Pacer
from agent.updater.rivals import Rivals
from agent.updater.settings import Settings
from agent.updater.writer import Writer, content

log = logging.getLogger(__name__)


def _is_older(nrt: Json, than: Json | None) -> bool:
    return bool(than and int(nrt["metadata"]["resourceVersion"]) < int(than["metadata"]["resourceVersion"]))


class Publisher:
    def __init__(self, settings: Settings, status: Status, client: Client) -> None:
        self._settings = settings
        self._status = status
        self._client = client
        self._writer = Writer(client, settings.node_name)
        self._rivals = Rivals()
        self._nudges = Nudges(settings.scheduler_cache_resync)
        self._sent: Json | None = None  # the content of the last write
        self._stored: Json | None = None  # what the server made of it; None once someone changes that
        self._in_doubt: Json | None = None  # the content of a write that got no answer, and may still land
        self._blind = False
        self.current: Json | None = None
        self.pacer = Pacer(folding=not settings.scheduler_cache_resync)
        self.wake = Wakeup()

    def see(self, nrt: Json | None, *, relisted: bool) -> None:
        """News from the watch, which may echo a write older than our latest."""
        older = nrt is not None and _is_older(nrt, self.current)
        if relisted and older:  # a list that our write overtook, or a restored etcd: not a rival's doing
            self._stored = None
        if relisted or not older:
            self.current = nrt
            if nrt is None or content(nrt) != self._stored:
                self.wake()

    def look_again(self) -> None:
        """The watch was refused once more, so only a read can tell."""
        self._blind = True
        self.wake()

    async def look_if_blind(self) -> None:
        if self._blind:
            self._blind = False
            with suppress(Problem):  # if it matters, the next write will fail and say why
                self.current = await self._writer.read()

    async def run(self, desired: Callable[[], Json | None]) -> None:
        retry = Retry(self._status, "NRT write", STALE_AFTER)
        while True:
            wait = await retry(lambda: self._publish(desired))
            if self._settings.oneshot and self._sent:
                return
            await self.wake.wait(wait)

    async def _publish(self, build: Callable[[], Json | None]) -> float | None:
        """Returns the time until the next write, if one is planned."""
        await self.look_if_blind()
        if not (desired := build()):
            return None
        wanted, held = content(desired), self.current and content(self.current)
        if self._stored and held != self._stored:
            self._stored = None
            if message := self._rivals.note(self.current):
                await self._tell_cluster(message, desired)
                return 0
        if held == wanted and self._in_doubt not in (None, wanted):
            # Nothing is left to write, yet only a new version stops that write from landing.
            self.current, self._in_doubt = await self._count(self._writer.touch()), None
            return 0
        if held == wanted or (self._stored and wanted == self._sent):
            if not self._sent:
                log.info("NRT %s is up to date", self._settings.node_name)
            self._note_published(wanted, held)
            self.pacer.settled()
            return await self._nudge()
        now = time.monotonic()
        due = self._rivals.repair_at if wanted == self._sent else self.pacer.due(self._sent, wanted, now)
        if due > now:
            return due - now
        await self._write(desired)
        self._nudges.changed(time.monotonic())
        return await self._nudge()

    async def _nudge(self) -> float | None:
        """Returns the time until the next one."""
        if self._nudges.due and self._nudges.due <= time.monotonic():
            await self._count(self._writer.touch())
            self._nudges.nudged(time.monotonic())
        return self._nudges.due and self._nudges.due - time.monotonic()

    async def _count(self, write: Awaitable[Json]) -> Json:
        try:
            with metrics.WRITE_SECONDS.time():
                stored = await write
        except Problem:
            metrics.WRITE_ERRORS.inc()
            raise
        metrics.WRITES.inc()
        return stored

    async def _write(self, desired: Json) -> None:
        before = self.current
        self._stored = None  # a write that times out may still land, and is not a rival's
        try:
            stored = await self._count(self._writer.write(desired, before))
        except Unavailable:
            self._in_doubt = content(desired)
            raise
        self.pacer.wrote(time.monotonic())
        if self.current is before or not _is_older(stored, self.current):
            self.current = stored
        if before is None:
            log.info("created NRT %s", self._settings.node_name)
        else:
            changes = ", ".join(describe_change(before, stored))
            log.info("%s%s", "" if self._sent else "took over the NRT: ", changes)
        self._note_published(content(desired), content(stored))

    def _note_published(self, sent: Json, stored: Json | None) -> None:
        self._sent, self._stored, self._in_doubt = sent, stored, None
        self._status.state = "publishing"

    async def _tell_cluster(self, message: str, desired: Json) -> None:
        uid = next((owner["uid"] for owner in content(desired)["ownerReferences"]), None)
        with suppress(Problem):  # nfd-topology-updater's roles may not create Events; the log has it
            await warn_about_node(self._client, self._settings.node_name, uid, "RivalNRTWriter", message)
