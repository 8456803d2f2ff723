"""What is wrong right now. The log, `/readyz` and the metrics all tell it from here."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from agent.core.errors import Problem

log = logging.getLogger(__name__)

STALE_AFTER = 30.0  # a restart of the kubelet or the API server passes without notice
_REMIND_EVERY = 300.0
_CAUSES_KEPT = 8


@dataclass
class _Trouble:
    problem: Problem
    since: float
    unready_after: float | None
    reminded: float
    causes: set[str]
    failures: int = 0
    harmless_until: float = 0  # when it turned into a failure that counts against readiness


class Status:
    def __init__(self) -> None:
        self.state = "starting"
        self.loaded = asyncio.Event()  # the daemon's modules are imported, and so its metrics exist
        self.debug_pages: dict[str, Callable[[], object]] = {}
        self._troubles: dict[str, _Trouble] = {}

    def fail(self, subject: str, problem: Problem, *, unready_after: float | None = None) -> None:
        """Note a failure. Each new cause is logged once; repeats are only counted.

        `unready_after` is how long it may last before `/readyz` fails. None: it never matters there.
        """
        now = time.monotonic()
        trouble = self._troubles.setdefault(subject, _Trouble(problem, now, unready_after, now, set()))
        if trouble.unready_after is None:
            trouble.harmless_until = now
        trouble.problem, trouble.unready_after = problem, unready_after
        trouble.failures += 1
        level = logging.WARNING if unready_after is None else logging.ERROR
        if problem.cause not in trouble.causes and len(trouble.causes) < _CAUSES_KEPT:
            trouble.causes.add(problem.cause)
            log.log(level, "%s: %s", subject, problem)
        elif unready_after is not None and now - trouble.reminded >= _REMIND_EVERY:
            trouble.reminded = now
            lasted = now - trouble.since
            log.log(level, "%s: %d failures in %.0f s: %s", subject, trouble.failures, lasted, problem)

    def recover(self, subject: str) -> None:
        if trouble := self._troubles.pop(subject, None):
            lasted = time.monotonic() - trouble.since
            log.info("%s: recovered after %.1f s (failures: %d)", subject, lasted, trouble.failures)

    def troubles(self) -> dict[str, Problem]:
        return {subject: trouble.problem for subject, trouble in self._troubles.items()}

    def stale(self) -> dict[str, Problem]:
        """The troubles that have lasted long enough to make this process unready."""
        now = time.monotonic()
        return {
            subject: trouble.problem
            for subject, trouble in self._troubles.items()
            if trouble.unready_after is not None
            and now - max(trouble.since, trouble.harmless_until) >= trouble.unready_after
        }
