"""When changes are written, and the extra writes that a scheduler's cache needs."""

from itertools import pairwise

import pytest

from agent.core.nrt import FINGERPRINT
from agent.updater.pacing import Nudges, Pacer
from tests.updater.support import expect_free, published

TOUCHED = "topology-agent/touched"


def content(zones="as before", fingerprint="a"):
    attributes = [{"name": FINGERPRINT, "value": fingerprint}]
    return {"zones": zones, "attributes": attributes, "labels": {}, "ownerReferences": []}


@pytest.mark.parametrize(("folding", "due"), [(True, 10.25), (False, 10)])
def test_a_fingerprint_waits_for_a_later_write_unless_a_cache_needs_it(folding, due):
    pacer = Pacer(folding=folding)
    assert pacer.due(content(), content(zones="fuller"), 10) == 10
    assert pacer.due(content(), content(fingerprint="b"), 10) == due


@pytest.mark.parametrize(("folding", "pods", "due"), [(True, 5, 10), (True, 6, 10.4), (False, 6, 10)])
def test_a_burst_is_folded_unless_a_cache_needs_each_pod(folding, pods, due):
    pacer = Pacer(folding=folding)
    pacer.wrote(9.9)
    for _ in range(pods):
        pacer.note_pod(10)
    assert pacer.due(content(), content(zones="fuller"), 10) == pytest.approx(due)


def nudges_after_a_write(resync):
    nudges = Nudges(resync)
    nudges.changed(100)
    while due := nudges.due:
        yield due - 100
        nudges.nudged(due)


@pytest.mark.parametrize(("resync", "count"), [(1, 18), (5, 6), (60, 4)])
def test_nudges_follow_the_next_resync_closely_and_then_end(resync, count):
    times = list(nudges_after_a_write(resync))
    for tenths in range(11):
        tick = resync * tenths / 10
        assert any(0 < moment - tick < resync / 2 for moment in times)
    assert max(later - earlier for earlier, later in pairwise(times)) == pytest.approx(2 * resync)
    assert (len(times), times[-1] > 30) == (count, True)


def test_there_are_no_nudges_by_default():
    assert not list(nudges_after_a_write(0))


def test_a_running_agent_touches_the_nrt_and_changes_nothing_else(start_agent, node):
    agent = start_agent(node, "-scheduler-cache-resync=1s")
    published(agent, node)
    node.add_pod("a", numa=1, gpus=1)
    expect_free(agent, node, [4, 3])
    seen = {}

    def touches():
        nrt = node.nrt()
        seen[nrt["metadata"].get("annotations", {}).get(TOUCHED)] = nrt["zones"]
        return len(seen) > 3

    agent.wait_for(touches, "three touches")
    *_, before, last = seen.values()
    assert before == last
    assert not agent.lines("another writer")


def test_a_period_that_no_scheduler_has_is_refused(refusal, node):
    assert "below 1s" in refusal(node, "-scheduler-cache-resync=1ms")
