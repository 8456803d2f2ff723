"""The one retry policy. How long to wait depends on the kind of failure; nothing ever gives up."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from agent.core.errors import CrdMissing, InputError, Problem, Refused
from agent.service.status import STALE_AFTER, Status

log = logging.getLogger(__name__)
T = TypeVar("T")


def delay(problem: Problem, streak: int) -> float:
    """Seconds to wait after `streak` earlier failures of the same kind.

    Jitter keeps a cluster's agents from coming back together. The CRD wait has none, because its
    schedule is promised, and agents enter it at different times.
    """
    doubling = float(2 ** min(streak, 16))
    if isinstance(problem, CrdMissing):
        return min(5 * doubling, 60)
    ceiling = min(0.5 * doubling, 30) if isinstance(problem, Refused) else min(0.1 * doubling, 4)
    return max(ceiling * random.uniform(0.5, 1), problem.retry_after * random.uniform(1, 1.25))


@dataclass
class _Backoff:
    """Starts over when the kind of failure changes: a server that is back but says no is news."""

    kind: type | None = None
    streak: int = 0

    def __call__(self, state: RetryCallState) -> float:
        problem = _problem(state)
        self.streak = self.streak + 1 if type(problem) is self.kind else 0
        self.kind = type(problem)
        return delay(problem, self.streak)


def _problem(state: RetryCallState) -> Problem:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, Problem)
    return error


@dataclass(frozen=True)
class Retry:
    """Runs an attempt until it works, and keeps `status` told."""

    status: Status
    subject: str
    unready_after: float | None = None
    tolerated: tuple[type[Problem], ...] = ()  # failures that never make the process unready
    sleep: Callable[[float], Awaitable[Any]] = asyncio.sleep  # replace it to let an event cut a wait short

    async def __call__(self, attempt: Callable[[], Awaitable[T]]) -> T:
        async for trial in AsyncRetrying(
            retry=retry_if_exception(lambda e: isinstance(e, Problem) and not isinstance(e, InputError)),
            wait=_Backoff(),
            before_sleep=self._report,
            sleep=self.sleep,
        ):
            with trial:
                result = await attempt()
        self.status.recover(self.subject)
        return result

    def _report(self, state: RetryCallState) -> None:
        problem = _problem(state)
        limit = None if isinstance(problem, self.tolerated) else self.unready_after
        self.status.fail(self.subject, problem, unready_after=limit)


async def wait_for_crd(status: Status, name: str, check: Callable[[], Awaitable[None]]) -> None:
    """Wait until `check` stops raising CrdMissing. The probes pass meanwhile, and every retry is logged."""

    def report(state: RetryCallState) -> None:
        status.state = f"waiting for CRD {name}"
        log.warning(
            "%s, next check in %.0f s; fix: %s", status.state, state.upcoming_sleep, _problem(state).fix
        )

    async def missing() -> CrdMissing | None:
        try:
            await check()
        except CrdMissing as problem:
            return problem
        return None

    async for trial in AsyncRetrying(
        retry=retry_if_exception(lambda e: isinstance(e, CrdMissing)), wait=_Backoff(), before_sleep=report
    ):
        with trial:
            # An unreachable API server is another fault, with a quicker schedule.
            if problem := await Retry(status, "API server", STALE_AFTER)(missing):
                raise problem
    if trial.retry_state.attempt_number > 1:
        log.info("CRD %s is installed", name)
