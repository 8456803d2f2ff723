"""The controller's inputs: the metadata of Nodes and NodeResourceTopologies, and the source files."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from agent.core.errors import InputError, Problem
from agent.core.fabric.build import combine, labels_of
from agent.core.fabric.graph import Fabric, Place
from agent.core.fabric.labels import AGENT_STATE, labelled_place, reported_clique
from agent.core.fabric.memory import settle
from agent.core.fabric.node_labels import Marks, NodeLabels
from agent.core.fabric.selector import selects
from agent.core.types import Json
from agent.fabric.files import readers
from agent.fabric.settings import Settings
from agent.fabric.watch import Watch
from agent.kube.client import Client
from agent.kube.resources import NODES, NRTS
from agent.service.status import STALE_AFTER, Status

log = logging.getLogger(__name__)

_FILE_POLL = 0.5


@dataclass(frozen=True, slots=True)
class NodeFacts:
    place: Place
    selected: bool
    marks: Marks


class SourceFile:
    """Read again when it changes. A version that cannot be read leaves the last good one in force."""

    def __init__(self, path: str, read: Callable[[], Fabric]) -> None:
        self._path, self._read = path, read
        self._stamp = self._look()
        self.fabric = read()
        self.failed = False

    def _look(self) -> object:
        try:
            stat = Path(self._path).stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_ctime_ns, stat.st_size

    async def run(self, status: Status, notify: Callable[[], None]) -> None:
        while True:
            before = self._look()
            await asyncio.sleep(_FILE_POLL)
            # One that is still being written is left until it rests.
            if before == self._stamp or before != self._look():
                continue
            self._stamp = before
            try:
                self.fabric, self.failed = await asyncio.to_thread(self._read), False
                status.recover(self._path)
                log.info("read %s again: %d hosts", self._path, len(self.fabric.hosts))
            except InputError as error:
                self.failed = True
                kept = Problem(f"{error.cause}; its last good version stays, and cleanup waits", error.fix)
                status.fail(self._path, kept, unready_after=STALE_AFTER)
            notify()


class Sources:
    def __init__(self, client: Client, settings: Settings, files: list[SourceFile]) -> None:
        self.labels = NodeLabels(settings.instance, settings.label_vocabulary)
        self.listeners: list[Callable[[], None]] = []
        self._scheme, self._selector = settings.scheme, settings.selector
        self._files = files
        self._fabric: Fabric | None = None
        self.nodes = Watch(client, NODES, self._parse_node, self._changed, metadata_only=True)
        self._nrts = Watch(
            client,
            NRTS,
            lambda nrt: (reported_clique(labels_of(nrt)), labels_of(nrt).get(AGENT_STATE, "")),
            self._changed,
            metadata_only=True,
            if_forbidden=", so the agents' cliques are not used",
        )

    def start(self, tasks: asyncio.TaskGroup, status: Status) -> None:
        tasks.create_task(self.nodes.run(status, optional=False))
        tasks.create_task(self._nrts.run(status, optional=True))
        for file in self._files:
            tasks.create_task(file.run(status, self._changed))

    @property
    def current(self) -> bool:
        return self.nodes.informer.watching and self._nrts.informer.answered.is_set()

    @property
    def failed(self) -> bool:
        return any(file.failed for file in self._files)

    @property
    def fabric(self) -> Fabric:
        if self._fabric is None:
            nodes = self.nodes.items
            self._fabric = combine(
                {name: node.facts.place for name, node in nodes.items()},
                {name: nrt.facts[0] for name, nrt in self._nrts.items.items()},
                [file.fabric for file in self._files],
                {name for name, node in nodes.items() if node.facts.selected},
            )
        return self._fabric

    def places(self, published: Mapping[str, Place]) -> dict[str, Place]:
        nodes = self.nodes.items
        return settle(
            self.fabric,
            {
                name: place
                for name, place in published.items()
                if name in nodes and nodes[name].facts.selected
            },
            {name: nrt.facts[1] for name, nrt in self._nrts.items.items()},
        )

    def _parse_node(self, node: Json) -> NodeFacts:
        labels = labels_of(node)
        place = labelled_place(labels, self._scheme)
        return NodeFacts(place, selects(self._selector, labels), self.labels.read(node["metadata"]))

    def _changed(self) -> None:
        self._fabric = None
        for listener in self.listeners:
            listener()


def read_files(settings: Settings) -> list[SourceFile]:
    return [SourceFile(path, read) for path, read in readers(settings)]
