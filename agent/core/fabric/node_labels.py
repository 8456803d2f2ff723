"""A place as Node labels. An annotation records which labels are ours, and no other is ever changed."""

from dataclasses import dataclass

from agent.core.fabric.changes import difference
from agent.core.fabric.graph import NOWHERE, Place
from agent.core.fabric.labels import Labels
from agent.core.fabric.memory import read_place, write_place
from agent.core.fabric.names import label_value
from agent.core.fabric.vocabulary import Vocabulary
from agent.core.types import Json


@dataclass(frozen=True, slots=True)
class Marks:
    """What one Node bears now."""

    record: str = ""  # our label keys with commas, a space, and the place
    own: tuple[tuple[str, str], ...] = ()
    foreign: tuple[tuple[str, str], ...] = ()  # others' labels under keys that we would use

    @property
    def place(self) -> Place:
        return read_place(self.record.partition(" ")[2])


class NodeLabels:
    def __init__(self, instance: str, vocabulary: Vocabulary | None) -> None:
        self._annotation = f"fabric.topology-agent/{label_value(instance)}"
        self._vocabulary = vocabulary
        self._keys = vocabulary.names() if vocabulary else frozenset()

    def read(self, metadata: Json) -> Marks:
        labels: Labels = metadata.get("labels") or {}
        record = (metadata.get("annotations") or {}).get(self._annotation, "")
        own = set(record.partition(" ")[0].split(","))
        return Marks(
            record,
            tuple(pair for pair in labels.items() if pair[0] in own),
            tuple(pair for pair in labels.items() if pair[0] in self._keys and pair[0] not in own),
        )

    def wanted(self, place: Place) -> dict[str, str]:
        return self._vocabulary.describe(place) if self._vocabulary else {}

    def contested(self, marks: Marks, place: Place) -> bool:
        return any(self.wanted(place).get(key, value) != value for key, value in marks.foreign)

    def patch(self, marks: Marks, place: Place = NOWHERE) -> Json:
        """The change to a Node's metadata; empty if there is none. Without a place, ours are removed."""
        labels = self.wanted(place)
        for key, _ in marks.foreign:
            labels.pop(key, None)
        record = f"{','.join(labels)} {write_place(place)}" if labels else ""
        return difference(self._metadata(dict(marks.own), marks.record), self._metadata(labels, record))

    def _metadata(self, labels: Labels, record: str) -> Json:
        return {"labels": labels, "annotations": {self._annotation: record} if record else {}}
