"""A seeded slice of `hack/churn`: the NRT against the real kubelet's checkpoints and admissions."""

from contextlib import closing

import pytest

from testbed.churn import score
from testbed.churn.plan import Setup
from testbed.churn.run import churn
from testbed.hardware import GIB
from testbed.lab.agent import NRT, LabAgent, published_free
from testbed.lab.lab import Lab
from testbed.lab.pods import Container, pod

pytestmark = [pytest.mark.kubelet, pytest.mark.full, pytest.mark.timeout(900)]

OPERATIONS = 30


@pytest.mark.parametrize("setup", [Setup(), Setup("best-effort", "pod", 4, active_pods_only=False)], ids=str)
def test_never_too_free_where_list_alone_is(lab_can_run, setup):
    tally = churn(setup, seed=0, operations=OPERATIONS, kubelet_restarts=1)
    assert (tally["states"], tally["kubelet restarts"]) == (OPERATIONS, 1)
    assert score.is_safe(tally), tally
    assert tally["List too free"] > 0
    assert tally["exact"] > tally["List exact"]


def test_exact_without_init_containers(lab_can_run):
    tally = churn(Setup(scope="pod", init=False), seed=0, operations=OPERATIONS)
    assert tally["exact"] == OPERATIONS
    assert tally["probes"] > 0
    assert (tally["false fit"], tally["false refusal"]) == (0, 0)


def test_memory_that_the_kubelet_leaves_reserved_for_no_pod_is_charged(lab_can_run):
    with Lab(Setup("best-effort", zones=4).lab) as lab, closing(LabAgent(lab)) as agent:

        def run(name, container, **options):
            return lab.wait_for_phase(lab.create_pod(pod(name, container, **options)), "Running")

        def memory(free):
            return [zone["memory"] for zone in free.values()]

        agent.wait_for_line("created NRT")
        empty = memory(lab.truth())
        large = run("large", Container("500m", "70Gi"))  # fills zone 0 and spills into zone 1
        small = run("small", Container(30, "4Gi"))  # its CPUs span those zones, so its memory does
        gpus = [run(f"gpus-{zone}", Container(gpus=4), guaranteed=False) for zone in range(4)]
        lab.delete_pod(large)
        lab.delete_pod(gpus[0])
        narrow = run("narrow", Container("500m", "6Gi", gpus=2))  # only zone 0 has GPUs
        lab.delete_pod(small)
        run("frees-small", Container(), guaranteed=False)  # the kubelet frees memory at its next admission
        lab.delete_pod(narrow)

        real = memory(lab.truth())
        assert [was - now for was, now in zip(empty, real, strict=True)] == [0, 4 * GIB, 0, 0]
        agent.wait_for(lambda: memory(published_free(lab.client.find(NRT))) == real, "the leak to be charged")
