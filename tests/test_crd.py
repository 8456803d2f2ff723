"""On a real API server, our CRD and the upstream one give each object the same verdict."""

import copy

import pytest
import yaml

from testbed.apiserver import ApiServer
from testbed.client import ApiError
from testbed.crds import CRDS, NRT_CRD_FILE, install_crd, remove_crd

GROUP = "topology.node.k8s.io"
ABSENT = object()

COMPLETE = {
    "kind": "NodeResourceTopology",
    "metadata": {"name": "gpu-1"},
    "topologyPolicies": ["SingleNUMANodeContainerLevel"],
    "attributes": [{"name": "topologyManagerPolicy", "value": "single-numa-node"}],
    "zones": [
        {
            "name": "node-0",
            "type": "Node",
            "parent": "socket-0",
            "attributes": [{"name": "topology-agent/numa-id", "value": "0"}],
            "costs": [{"name": "node-0", "value": 10}],
            "resources": [{"name": "cpu", "capacity": "8", "allocatable": "6", "available": "2"}],
        }
    ],
}

QUANTITIES = [f"zones.0.resources.0.{field}" for field in ("capacity", "allocatable", "available")]
REQUIRED_STRINGS = [
    "zones.0.name",
    "zones.0.type",
    "zones.0.attributes.0.name",
    "zones.0.attributes.0.value",
    "zones.0.costs.0.name",
    "zones.0.resources.0.name",
]
COST = "zones.0.costs.0.value"

# Each case changes one field of COMPLETE.
ACCEPTED = [
    ("zones", []),
    ("zones", COMPLETE["zones"] * 2),  # a list that declared keys would refuse a repeat
    ("zones.0.type", "Socket"),
    ("attributes", ABSENT),
    ("topologyPolicies", ["AnyWord"]),
    (COST, 2**63 - 1),
    *[(f"zones.0.{field}", ABSENT) for field in ("parent", "attributes", "costs", "resources")],
    *[(field, value) for field in QUANTITIES for value in (0, 2**41, "1Gi", "500m", "1e3", "-1", ".5")],
]
REFUSED = [
    ("zones", {}),
    ("zones.0.parent", 1),
    ("topologyPolicies", [1]),
    (COST, "10"),
    (COST, 1.5),
    *[(field, ABSENT) for field in ("zones", COST, *REQUIRED_STRINGS, *QUANTITIES)],
    *[(field, 1) for field in REQUIRED_STRINGS],
    *[(field, value) for field in QUANTITIES for value in ("", "1GB", "1 Gi", "1K", 1.5, True)],
]
VERSIONS = ["v1alpha1", "v1alpha2"]


def changed(version, field, value):
    nrt = copy.deepcopy(COMPLETE) | {"apiVersion": f"{GROUP}/{version}"}
    *parents, last = field.split(".")
    holder = nrt
    for step in parents:
        holder = holder[int(step) if step.isdigit() else step]
    if value is ABSENT:
        del holder[last]
    else:
        holder[last] = value
    return nrt


def stored(client, nrt):
    """What the server would keep of `nrt`, or None if it finds it invalid."""
    try:
        kept = client.create(f"/apis/{nrt['apiVersion']}/noderesourcetopologies", nrt, dryRun="All")
    except ApiError as error:
        if error.status != 422:
            raise
        return None
    return kept | {"metadata": nrt["metadata"]}


def without_descriptions(node):
    if isinstance(node, list):
        return [without_descriptions(item) for item in node]
    if isinstance(node, dict):
        kept = {key: without_descriptions(value) for key, value in node.items() if key != "description"}
        return kept | {key: sorted(kept[key]) for key in kept.keys() & {"required"}}
    return node


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One of its own, because these tests swap the CRD."""
    with ApiServer(tmp_path_factory.mktemp("crd")) as server:
        yield server


@pytest.fixture(scope="module", params=["ours", "upstream"])
def client(request, server):
    file = NRT_CRD_FILE
    if request.param == "upstream":
        file = request.getfixturevalue("shared_data") / "crds/noderesourcetopologies.yaml"
    install_crd(server.client, file)
    yield server.client
    remove_crd(server.client, file)


@pytest.mark.parametrize("version", VERSIONS)
def test_valid_objects_are_kept_whole(client, version):
    for field, value in ACCEPTED:
        nrt = changed(version, field, value)
        expected = {key: nrt[key] for key in nrt if (version, key) != ("v1alpha1", "attributes")}
        assert stored(client, nrt) == expected, (field, value)


@pytest.mark.parametrize("version", VERSIONS)
def test_invalid_objects_are_refused(client, version):
    assert [case for case in REFUSED if stored(client, changed(version, *case))] == []


def test_only_the_old_version_requires_topology_policies(client):
    assert not stored(client, changed("v1alpha1", "topologyPolicies", ABSENT))
    assert stored(client, changed("v1alpha2", "topologyPolicies", ABSENT))


@pytest.mark.parametrize("field", ["name", "value"])
def test_top_level_attributes_need_both_strings(client, field):
    assert not stored(client, changed("v1alpha2", f"attributes.0.{field}", ABSENT))
    assert not stored(client, changed("v1alpha2", f"attributes.0.{field}", 1))


def test_unknown_fields_are_dropped(client):
    assert stored(client, changed("v1alpha2", "zones.0.colour", "red"))["zones"] == COMPLETE["zones"]


def test_the_server_reads_the_same_schema_as_ours(client):
    """Covers what the cases above do not think of."""

    def comparable(crd):
        spec = without_descriptions(crd["spec"])
        return spec["group"], spec["scope"], spec["names"], {v["name"]: v for v in spec["versions"]}

    installed = client.get(f"{CRDS}/noderesourcetopologies.{GROUP}")
    assert comparable(installed) == comparable(yaml.safe_load(NRT_CRD_FILE.read_bytes()))
