"""A seeded slice of the agreement run: `explain` against the real kubelet."""

import pytest

from testbed.bench.agreement import agreement
from testbed.churn.plan import Setup

pytestmark = [pytest.mark.kubelet, pytest.mark.full]


@pytest.mark.parametrize(
    "setup", [Setup("single-numa-node", "pod"), Setup("restricted", "container")], ids=str
)
def test_explain_agrees_with_the_kubelet(lab_can_run, setup):
    tally = agreement(setup, seed=0, total=20)
    assert tally["agreed"] == tally["pods"] >= 20
    assert 0 < tally["admitted"] < tally["pods"]
    assert tally["same zones"] == tally["zones compared"] > 0
