"""What `explain` says of saved NRTs. tests/kubelet/test_explain.py holds it against the real kubelet."""

import json
import random
from dataclasses import replace

import pytest

from agent.core.admission.model import admit
from agent.core.fit.judge import Fleet, judge
from agent.core.fit.site import Site, read_listing
from agent.core.fit.workloads import find_workloads
from agent.core.pods import keep_resources
from testbed.churn.plan import Setup
from testbed.churn.workload import random_pod
from testbed.hardware import GIB, MIB
from testbed.lab.pods import Container, pod
from tests.explain.support import GPU, ZONE, assert_error, nrt, run

NO_GPUS = {"cpu": 32, "memory": 64 * GIB}


def shortages(group):
    return [("+".join(each["zones"]), each["resource"], each["short_by"]) for each in group["shortages"]]


def with_spec(manifest, **fields):
    return manifest | {"spec": manifest["spec"] | fields}


def node(name, labels=None, **status):
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}


def test_the_text(explain):
    busy = {GPU: 1}, {"cpu": 6, GPU: 3}
    nrts = nrt("gpu1", *busy), nrt("gpu2", *busy), nrt("gpu3", {GPU: 0}, {})
    result = explain(pod("train", Container(8, "1Gi", 2)), *nrts, flags=())
    assert result.status == 0
    assert result.out.startswith("""\
Pod/train fits on 1 of 3 nodes
  requests: cpu 8, memory 1Gi, nvidia.com/gpu 2

FITS gpu3
  gets node-1 (single-numa-node, container scope)

NO 2 nodes: gpu[1-2]
  TopologyAffinityError for container app-0 (single-numa-node, container scope)
  node-0: nvidia.com/gpu short by 1 (wants 2, has 1)
  node-1: cpu short by 2 (wants 8, has 6)
  largest that fits: cpu 6, memory 1Gi, nvidia.com/gpu 2

Not considered: taints""")


def test_a_long_answer_is_cut_unless_all_is_asked_for(explain):
    nrts = [nrt(f"n{free}", {"cpu": free}) for free in range(1, 21)]
    short, whole = (explain(pod("p", Container(30)), *nrts, flags=flags) for flags in ((), ["--all"]))
    assert (short.status, short.out.count("\nNO "), whole.out.count("\nNO ")) == (1, 6, 20)
    assert short.out.split("\nNO ")[1].startswith("n20")
    assert "and 14 nodes that come no closer" in short.out


def test_the_largest_memory_is_not_rounded_up(explain):
    result = explain(pod("p", Container(1, "4Gi")), nrt("a", {"memory": 2 * GIB - 1}), flags=())
    assert "largest that fits: cpu 1, memory 2047Mi" in result.out


def test_scopes(explain):
    two = pod("p", Container(gpus=3), Container(gpus=3))
    assert [each["zones"] for each in explain(two, nrt("a")).group["placements"]] == [["node-0"], ["node-1"]]
    group = explain(two, nrt("a", scope="pod")).group
    assert shortages(group) == [("node-0", GPU, 2), ("node-1", GPU, 2)]
    assert (group["container"], group["largest"][GPU]) == (None, 4)


def test_a_later_container_is_short_of_what_earlier_ones_left(explain):
    group = explain(pod("p", Container(gpus=3), Container(gpus=3)), nrt("a", {}, {GPU: 2})).group
    assert (group["container"], shortages(group)) == ("app-1", [("node-0", GPU, 2), ("node-1", GPU, 1)])


@pytest.mark.parametrize(
    ("manifest", "saved", "remark", "largest"),
    [
        (pod("p", Container(gpus=5)), nrt("a"), "no single zone has that much nvidia.com/gpu", {GPU: 4}),
        (pod("p", Container(2, gpus=6)), nrt("a", policy="restricted"), "nvidia.com/gpu needs 2", {GPU: 4}),
        (
            pod("p", Container(16), init=[Container(2)]),
            nrt("a", {"cpu": 4}, {}),
            "node-1 has room, but init container init-0 ties the pod's cpu to node-0",
            {"cpu": 4},
        ),
        (
            pod("p", Container(3)),
            nrt("a", attributes={"cpuManagerPolicyOptions": "full-pcpus-only"}),
            "multiples of 2",
            {"cpu": 2},
        ),
        (
            pod("p", Container(40, "100Gi")),
            nrt("a", {"memory": 63 * GIB}, {}, policy="restricted"),
            "memory is pinned to node-0,",
            {"cpu": 32, "memory": 64 * GIB},
        ),
        (
            pod("p", Container(2)),
            nrt("a", {"memory": 0}, {"memory": 30 * GIB}, policy="restricted"),
            "memory is pinned to node-0+node-1",
            {},
        ),
    ],
)
def test_refusals_that_counts_alone_do_not_explain(explain, manifest, saved, remark, largest):
    result = explain(manifest, saved)
    assert result.status == 1
    assert remark in " ".join(result.group["remarks"])
    assert largest.items() <= (result.group["largest"] or {}).items()


@pytest.mark.parametrize(
    ("policy", "zones"), [("best-effort", [["node-0", "node-1"]]), ("none", []), (None, [])]
)
def test_lenient_policies_need_only_the_node_to_have_it(explain, policy, zones):
    saved = nrt("a", {GPU: 2}, {GPU: 2}, policy=policy)
    group = explain(pod("p", Container(gpus=3), guaranteed=False), saved).group
    assert (group["fits"], [each["zones"] for each in group["placements"]]) == (True, zones)
    assert bool(group["remarks"]) == (policy is None)
    assert shortages(explain(pod("p", Container(gpus=5)), saved).group) == [("node-0+node-1", GPU, 1)]


def test_a_burstable_pod_may_exceed_a_zone_but_not_the_node(explain):
    result = explain(pod("p", Container(64, gpus=1), guaranteed=False), nrt("a"))
    assert result.status == 0
    assert "not aligned" in result.pods[0]["notes"][0]
    group = explain(pod("p", Container("64500m"), guaranteed=False), nrt("a")).group
    assert (group["reason"], shortages(group)) == ("OutOfcpu", [("", "cpu", 1)])


@pytest.mark.parametrize(
    ("saved", "why"),
    [
        (nrt("a", attributes={"topology-agent/unmanaged": "cpu,memory"}), "its manager is off"),
        (nrt("a", zone={"cpu": 0, "memory": 0, GPU: 4}), "its manager is off"),
        (nrt("a", zone={GPU: 4}), "no zone lists it"),
    ],
)
def test_what_the_kubelet_does_not_align_is_named_and_not_counted(explain, saved, why):
    group = explain(pod("p", Container(48, "100Gi", 1)), saved).group
    assert (group["fits"], group["not_aligned"]) == (True, {"cpu": why, "memory": why})


def test_a_device_in_no_zone(explain):
    wants, bare = pod("p", Container(gpus=1)), nrt("bare", zone=NO_GPUS)
    assert explain(wants, bare).group["not_aligned"] == {GPU: "no zone lists it"}
    assert explain(wants, bare, nrt("a")).fitting == ["a"]
    assert explain(wants, bare, nrt("a"), node("bare", allocatable={GPU: "1"})).fitting == ["a", "bare"]
    assert explain(wants, bare, node("bare", allocatable={"cpu": "4"})).group["reason"] == f"OutOf{GPU}"
    assert explain(wants, nrt("b", zone=NO_GPUS, attributes={"topology-agent/gpu-count": "0"})).status == 1


def test_huge_pages_that_no_zone_has(explain):
    result = explain(pod("p", Container("1500m", other={"hugepages-1Gi": "1Gi"})), nrt("a"), flags=())
    assert result.status == 1
    assert "requests: cpu 1.5, hugepages-1Gi 1Gi" in result.out
    assert "OutOfhugepages-1Gi" in result.out


def affinity(*terms):
    required = {"nodeSelectorTerms": list(terms)}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}


def term(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("fields", "fitting"),
    [
        ({"nodeName": "b"}, "b"),
        ({"nodeSelector": {"gen": "1"}}, "a"),
        (affinity(term("gen", "NotIn", "1")), "bc"),
        (affinity(term("gen", "Gt", "1")), "b"),
        (affinity(term("gen", "Lt", "2"), term("gen", "DoesNotExist")), "ac"),
        (affinity(term("metadata.name", "In", "c", kind="matchFields")), "c"),
        (affinity({}), ""),
    ],
)
def test_node_selection(explain, fields, fitting):
    nodes = node("a", {"gen": "1"}), node("b", {"gen": "2"}), node("c")
    assert explain(with_spec(pod("p"), **fields), *map(nrt, "abc"), *nodes).fitting == list(fitting)


def test_a_selector_without_nodes_is_said_to_be_ignored(explain):
    result = explain(with_spec(pod("p"), nodeSelector={"gen": "1"}), nrt("a"))
    assert "nodeSelector and affinity are not considered" in result.pods[0]["notes"][0]


def test_one_node_can_be_asked_about(explain):
    nrts = nrt("a"), nrt("b", {"cpu": 0})
    result = explain(pod("p"), *nrts, flags=("--node", "b", "-o", "json"))
    assert (result.status, result.group["nodes"]) == (1, ["b"])
    assert_error(explain(pod("p"), *nrts, flags=("--node", "c")), "no NRT named c")


def test_names_cannot_drive_the_terminal(explain):
    result = explain(pod("p\x1b[2J\nFITS"), nrt("a\x1b[31m"), flags=())
    assert "\x1b" not in result.out
    assert result.out.count("\nFITS") == 1


@pytest.mark.parametrize("peer", ["nfd", "rte"])
def test_nrts_that_other_updaters_wrote(shared_data, peer):
    def ask(cpu, gpus):
        manifest = json.dumps(pod("p", Container(cpu, "64Gi", gpus))).encode()
        return run("-f", "-", "--nrt", shared_data / f"peers/{peer}.yaml", "-o", "json", stdin=manifest)

    assert ask(86, 1).group["placements"] == [{"container": "app-0", "zones": ["node-0"]}]
    assert ask(87, 2).group["largest"] == {"cpu": 86, "memory": 64 * GIB, GPU: 1}


@pytest.mark.parametrize("policy", ["single-numa-node", "restricted"])
@pytest.mark.parametrize("scope", ["container", "pod"])
def test_folding_changes_no_verdict(policy, scope):
    """Counts are capped so that nodes share an answer. The model must say the same of the uncapped ones."""
    rng = random.Random(f"{policy} {scope}")
    outcomes = set()
    for _ in range(400):
        zones = [{name: rng.randint(0, size) for name, size in ZONE.items()} for _ in range(3)]
        listing = read_listing(nrt("a", *zones, policy=policy, scope=scope))
        (workload,) = find_workloads(random_pod("p", rng, Setup(policy)))
        state = Site(listing.shape, tuple(listing.rows.items())).state()
        admission = admit(keep_resources(workload.containers, ZONE), state, listing.shape.policy)
        ((verdict, _),) = judge(workload, Fleet({"a": listing}, {}))
        if not (verdict.reason or "").startswith("OutOf"):
            assert verdict.reason == (admission.refusal and admission.refusal.reason)
        if verdict.fits:
            zones = [
                tuple(f"node-{zone}" for zone in p.nodes) for p in admission.placements if p.container.wants
            ]
            assert [zones for _, zones in verdict.placements] == zones
        if verdict.largest and verdict.container:
            earlier = [placement.container for placement in admission.placements]
            cut = replace(workload.containers[len(earlier)], wants=dict(verdict.largest))
            assert not admit([*earlier, cut], state, listing.shape.policy).refusal
        outcomes.add(verdict.fits)
    assert outcomes == {True, False}


def test_the_largest_request_fits_and_one_more_of_what_was_cut_does_not(explain):
    rng = random.Random(7)
    wants = {"cpu": 30, "memory": 60 * GIB, GPU: 4}

    def ask(amounts, saved):
        return explain(pod("p", Container(amounts["cpu"], amounts["memory"], amounts[GPU])), saved).group

    for _ in range(20):
        zones = [
            {"cpu": rng.randint(1, 29), "memory": rng.randint(1, 65536) * MIB, GPU: rng.randint(1, 4)}
            for _ in range(2)
        ]
        largest = ask(wants, saved := nrt("a", *zones))["largest"]
        assert ask(largest, saved)["fits"]
        for name in (name for name in wants if largest[name] < wants[name]):
            assert not ask(largest | {name: largest[name] + 1}, saved)["fits"]
