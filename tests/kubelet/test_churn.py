"""A seeded slice of `hack/churn`: the NRT against the real kubelet's checkpoints and admissions."""

import pytest

from testbed.churn import score
from testbed.churn.plan import Setup
from testbed.churn.run import churn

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
