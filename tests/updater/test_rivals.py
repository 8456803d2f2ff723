"""Another writer of the same NRT is named, put right, and not fought."""

import threading
import time

import pytest

from agent.core.nrt import API_VERSION
from testbed.crds import NRTS
from testbed.faults.in_the_cluster import RIVAL, overwrite
from testbed.nrt import amounts
from tests.updater.support import GPU

RIVAL_WRITES = "topology_agent_rival_writes_total"


def events(rig):
    selector = f"involvedObject.name={rig.node.name}"
    return rig.api.client.get("/api/v1/events", fieldSelector=selector)["items"]


def test_a_rival_is_named_once_in_the_log_and_an_event_and_counted_each_time(rig):
    for _ in range(3):
        overwrite(rig)
        rig.until_right()

    assert len(rig.agent.lines(f'"{RIVAL}"', "fix:")) == 1
    assert rig.agent.metric(RIVAL_WRITES, manager=RIVAL) == 3
    [event] = events(rig)
    assert (event["type"], event["reason"]) == ("Warning", "RivalNRTWriter")
    assert RIVAL in event["message"]
    assert event["involvedObject"]["uid"] == rig.api.client.get(rig.node.path)["metadata"]["uid"]


def test_a_rival_that_answers_every_change_causes_no_write_loop(rig, cleanup):
    stop = threading.Event()

    def fight():
        while not stop.is_set():
            for event in rig.api.client.watch(
                NRTS, timeout=1, fieldSelector=f"metadata.name={rig.node.name}"
            ):
                if amounts(event["object"], GPU) != [4, 4] and not stop.is_set():
                    overwrite(rig)

    rival = threading.Thread(target=fight)
    rival.start()
    cleanup.callback(stop.set)
    rig.agent.wait_for_line("keeps being overwritten", "fix:")
    writes = len(rig.writes)
    time.sleep(3)  # a loop would make hundreds
    assert len(rig.writes) - writes <= 1
    assert writes <= 8

    stop.set()
    rival.join()
    rig.add_pod("news")
    rig.until_right(timeout=20)  # a real change does not wait for the next repair, 30 s away
    assert len(events(rig)) == 1


def test_other_peoples_labels_and_annotations_are_no_rivalry(rig):
    mine = {"example.com/team": "ml"}
    rig.api.client.patch(rig.node.nrt_path, {"metadata": {"labels": mine, "annotations": mine}})
    rig.add_pod("a")
    rig.until_right()

    metadata = rig.node.nrt()["metadata"]
    assert mine.items() <= metadata["labels"].items() & metadata["annotations"].items()
    assert (rig.agent.metric(RIVAL_WRITES), events(rig)) == (None, [])


@pytest.mark.parametrize("amount", ["1e999", "9" * 400, "9" * 5000, -1], ids=lambda each: len(str(each)))
def test_any_amount_that_the_crd_allows_is_put_right(api, node, start_agent, amount):
    counts = dict.fromkeys(("capacity", "allocatable", "available"), amount)
    zone = {"name": "node-0", "type": "Node", "resources": [{"name": "memory"} | counts]}
    api.client.create(
        NRTS,
        {
            "apiVersion": API_VERSION,
            "kind": "NodeResourceTopology",
            "metadata": {"name": node.name},
            "zones": [zone],
        },
    )
    assert start_agent(node, "-oneshot").wait_for_exit() == 0
    assert amounts(node.nrt(), GPU) == [4, 4]
