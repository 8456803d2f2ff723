from fractions import Fraction

import pytest

from agent.core.pods import parse_pod, peak_wants
from agent.core.quantity import format_amount, hugepages_name, parse_count, parse_quantity
from testbed.lab.pods import Container
from tests.core.support import GPU, pod_of


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("500m", Fraction(1, 2)),
        (0.5, Fraction(1, 2)),
        (".5", Fraction(1, 2)),
        ("1e9", 10**9),
        (1e21, 10**21),
        ("1E", 10**18),
        ("1E3", 1000),
        ("1.5Gi", 3 * 2**29),
        ("2k", 2000),
        (7, 7),
    ],
)
def test_quantities(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize("text", ["", "1GB", "1gi", "1 Gi", "1e999999999", "١", "Gi", True])
def test_bad_quantities(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)


def test_a_count_of_absurd_length_is_refused():
    assert parse_count(str(2**63)) == 2**63
    with pytest.raises(ValueError, match="not a quantity"):
        parse_count("9" * 400)


def test_names_and_amounts():
    sizes = (2**16, 2**21, 2**29, 2**34)
    assert [hugepages_name(size).removeprefix("hugepages-") for size in sizes] == [
        "64Ki",
        "2Mi",
        "512Mi",
        "16Gi",
    ]
    assert [format_amount("memory", size) for size in (0, 100 * 2**20, 3 * 2**29)] == ["0", "100Mi", "1.5Gi"]


def wants(resources, /, **spec):
    pod = parse_pod({"spec": {"containers": [{"name": "c", "resources": resources}], **spec}})
    return pod.containers[-1].wants


def test_only_guaranteed_pods_pin_cpus_and_memory():
    limits = {"cpu": "2000m", "memory": "1Ki", GPU: 1, "ephemeral-storage": "1Gi"}
    assert wants({"limits": limits}) == {"cpu": 2, "memory": 1024, GPU: 1}
    assert wants({"limits": limits | {"cpu": "1500m"}}) == {"memory": 1024, GPU: 1}
    assert wants({"limits": limits, "requests": {"cpu": 1}}) == {GPU: 1}
    assert wants({"limits": limits}, initContainers=[{"name": "unlimited"}]) == {GPU: 1}
    assert wants({"limits": limits}, resources={"limits": {"cpu": 4}}) == {GPU: 1}


def test_an_init_container_runs_beside_the_sidecars_before_it():
    sidecar, init = Container(cpu=2, sidecar=True), Container(cpu=5)
    assert peak_wants(pod_of("p", Container(cpu=1), init=[sidecar, init]).containers)["cpu"] == 7
    assert peak_wants(pod_of("p", Container(cpu=1), init=[init, sidecar]).containers)["cpu"] == 5
    assert peak_wants(pod_of("p", Container(cpu=4), init=[init, sidecar]).containers)["cpu"] == 6
