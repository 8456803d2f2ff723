"""The waits between retries, and when a failure counts as staleness."""

import random
from collections import Counter

import pytest

from agent.core.errors import Problem, Refused
from agent.service import status as status_module
from agent.service.retry import delay
from agent.service.status import STALE_AFTER, Status
from agent.updater import rivals

DOWN = Problem("down", "wait")


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1000.0

        def monotonic(self):
            return self.now

    fake = Clock()
    monkeypatch.setattr(status_module, "time", fake)
    monkeypatch.setattr(rivals, "time", fake)
    return fake


@pytest.mark.parametrize(
    ("problem", "least", "most"),
    [(DOWN, 2, 4), (Refused("no", "allow it"), 15, 30), (Problem("busy", "wait", retry_after=8), 8, 10)],
)
def test_5000_agents_do_not_retry_together(problem, least, most):
    random.seed(0)
    waits = [delay(problem, streak=1000) for _ in range(5000)]
    assert least <= min(waits) <= max(waits) <= most
    assert max(Counter(int(wait * 10) for wait in waits).values()) < 320  # in any tenth of a second


def test_time_spent_in_a_harmless_failure_does_not_count_towards_staleness(clock):
    status = Status()
    status.fail("watch", Refused("not in the role", "grant it"))
    clock.now += 3600
    status.fail("watch", DOWN, unready_after=STALE_AFTER)
    assert not status.stale()
    clock.now += STALE_AFTER
    status.fail("watch", DOWN, unready_after=STALE_AFTER)
    assert status.stale() == {"watch": DOWN}


def test_a_rival_that_writes_once_a_minute_is_always_repaired_at_once(clock):
    noted = rivals.Rivals()
    for _ in range(100):
        clock.now += 60
        noted.note(None)
        assert noted.repair_at == clock.now


def test_a_rival_that_answers_each_repair_gets_two_a_minute(clock):
    noted, began = rivals.Rivals(), clock.now
    for _ in range(5 + 120):
        noted.note(None)
        clock.now = noted.repair_at
    assert 3600 <= clock.now - began <= 3640
