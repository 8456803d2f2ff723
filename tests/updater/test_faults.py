"""Under each fault the real agent stays up, writes nothing wrong, says what it is, and comes right.

The set-ups and their checks are in `testbed.faults`; its benchmark holds them to the stated bounds.
"""

import json

import pytest

from testbed.fake_kubelet import Fault
from testbed.faults import in_the_cluster, on_the_node
from testbed.faults.proxy import never
from testbed.faults.rig import Rig
from testbed.nrt import amounts
from tests.updater.support import GPU, expect

SCENARIOS = [
    pytest.param(each, id=each.name, marks=[pytest.mark.full] * each.slow)
    for each in (*on_the_node.SCENARIOS, *in_the_cluster.SCENARIOS)
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_agent_comes_right(api, tmp_path, scenario):
    with Rig(api, tmp_path, scenario.flags) as rig:
        scenario.run(rig)
        assert rig.is_right()


def test_the_rig_catches_a_write_that_is_too_free(api, tmp_path):
    with pytest.raises(AssertionError, match="only right writes"), Rig(api, tmp_path) as rig:
        rig.change(GPU, 1, -1)  # held, but neither the API nor the kubelet shows it
        rig.forget_the_past()
        api.client.delete(rig.node.nrt_path)
        rig.until(lambda: len(rig.writes) > 1, "a second write")


def test_the_kubelet_is_polled_while_the_pod_watch_is_down(rig):
    rig.proxy.refuses = lambda each: 503 if each.path.endswith("/pods") else None
    rig.proxy.end_watches()
    rig.until_failing("pod watch", "503")
    for name in ("a", "b"):  # the second, because the other watches' return may cause one scan
        rig.add_pod(name)
        rig.until_right()
    since = len(rig.writes)
    rig.proxy.refuses = never
    rig.until_watching()
    rig.until(lambda: rig.writes[since:], "the fingerprint to catch up")
    assert [amounts(nrt, GPU) for nrt in rig.writes[since:]] == [rig.free[GPU]] * len(rig.writes[since:])


@pytest.mark.full
@pytest.mark.parametrize("part", ["kubelet", "NRT write"])
def test_a_lasting_fault_shows_as_staleness(rig, part):
    agent = rig.agent
    if part == "kubelet":
        rig.node.kubelet.fault = Fault.RATE_LIMIT
    else:
        rig.proxy.refuses = lambda each: 500 if each.is_write else None
    rig.add_pod("a")
    rig.until_failing(part)
    assert (agent.status("/readyz"), agent.metric("topology_agent_stale")) == (200, 0)
    assert f"{part}: " in agent.probe("/readyz")[1]

    expect(agent, lambda: agent.status("/readyz"), 503, timeout=60)
    assert agent.probe("/readyz")[1].startswith(f"stale\n{part}: ")
    assert (agent.status("/healthz"), agent.metric("topology_agent_stale")) == (200, 1)

    rig.node.kubelet.fault, rig.proxy.refuses = None, never
    rig.until_right()
    expect(agent, lambda: (agent.status("/readyz"), agent.metric("topology_agent_stale")), (200, 0))
    assert len(agent.lines(f"{part}: recovered")) == 1


def test_hidden_holds_are_in_a_metric_and_on_the_debug_page(rig):
    def inferred():
        name = "topology_agent_zone_inferred"
        return [rig.agent.metric(name, zone=zone, resource=GPU) for zone in ("node-0", "node-1")]

    def holds():
        return json.loads(rig.agent.probe("/debug/holds")[1])

    assert inferred() == [2, 0]
    [hold] = holds()
    assert hold["pod"] == f"{rig.node.namespace}/hider"
    assert [(each["resource"], each["numa_node"], each["amount"]) for each in hold["charges"]] == [
        (GPU, 0, 2)
    ]

    rig.change(GPU, 0, 3)
    rig.node.delete_pod("hider")
    rig.until_right()
    assert (inferred(), holds()) == ([0, 0], [])
