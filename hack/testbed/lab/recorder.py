"""Every version of some objects, with the time at which a watcher saw it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import urllib3

from testbed.client import Client, Json


class Seen(NamedTuple):
    at: float  # time.monotonic()
    type: str
    object: Json


class Recorder:
    """Records from its creation until the API server stops."""

    def __init__(self, client: Client, collection: str) -> None:
        self.events: list[Seen] = []
        self._changed = threading.Condition()
        self._stream = client.watch(collection, timeout=6 * 3600)
        threading.Thread(target=self._record, daemon=True).start()

    def _record(self) -> None:
        with suppress(urllib3.exceptions.HTTPError, ValueError):
            for event in self._stream:
                with self._changed:
                    self.events.append(Seen(time.monotonic(), event["type"], event["object"]))
                    self._changed.notify_all()

    def first(self, start: int, matches: Callable[[Seen], bool], timeout: float) -> Seen | None:
        """The first matching event from position `start` on, waiting for it if need be."""
        with self._changed:
            return self._changed.wait_for(lambda: next(filter(matches, self.events[start:]), None), timeout)
