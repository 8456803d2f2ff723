"""`fabric run` and `fabric purge` on a real API server with NFD's CRDs."""

import asyncio
import signal
import time

import pytest

from agent.core.fabric.changes import Sweeper
from agent.core.fabric.names import object_name
from agent.kube.client import connect
from agent.kube.errors import Conflict
from agent.kube.resources import NODES as NODE_RESOURCE
from testbed.crds import NRTS, install_crd, remove_crd
from testbed.fabrics import NODES, eks_labels, ibnetdiscover
from tests.fabric.support import CLIQUE, fabric

LEAF = "network.topology.nvidia.com/leaf"
MODEL = """\
switches: {top: {switches: [l1, l2]}}
blocks:
- {switch: l1, nodes: [a]}
- {switch: l2, nodes: [b]}
"""


def leaves(cluster):
    return {
        value: "".join(sorted(nodes)) for (tier, value), nodes in cluster.members().items() if tier == "leaf"
    }


def expect(controller, cluster, **wanted):
    controller.wait_for(lambda: leaves(cluster) == wanted, f"leaves {wanted}")


def let_grace_pass(controller, cluster):
    """Shows that the controller has seen all before this call, then waits out several grace periods."""
    cluster.add(marker := f"marker-{time.monotonic_ns()}", {CLIQUE: "marker"})
    controller.wait_for(lambda: marker in cluster.attributes(), "the marker")
    time.sleep(1)


def deletions(cluster):
    return [resource for verb, resource in cluster.writes() if verb == "delete"]


def test_a_node_moves_leaves_the_selector_and_is_deleted(cluster, start):
    for name, leaf in {"a": "l1", "b": "l1", "c": "l2", "d": "l3"}.items():
        cluster.add(name, eks_labels(leaf) | {"pool": "gpu"})
    cluster.add("bare", {"pool": "gpu"})
    cluster.add("other", eks_labels("l9"))
    controller = start("--node-selector=pool=gpu")
    expect(controller, cluster, l1="ab", l2="c", l3="d")
    controller.wait_for(lambda: len(cluster.objects()) == 9, "every object")
    cluster.relabel("a", {"unrelated": "change"})
    cluster.relabel("b", eks_labels("l2"))
    expect(controller, cluster, l1="a", l2="bc", l3="d")
    cluster.relabel("a", {"pool": "cpu"})
    expect(controller, cluster, l2="bc", l3="d")
    cluster.remove("d")
    expect(controller, cluster, l2="bc")
    controller.wait_for(lambda: len(cluster.objects()) == 5, "the cleanup")
    assert [verb for verb, _ in cluster.writes()] == ["create"] * 9 + ["patch"] + ["delete"] * 4
    assert controller.stop() == 0


def test_a_crash_halfway_is_made_good_with_only_the_missing_writes(cluster, start):
    for number in range(200):
        cluster.add(f"n{number}", eks_labels(f"l{number // 20}"))
    events = cluster.api.client.watch(cluster.path())
    first = start()
    next(events)
    first.stop(signal.SIGKILL)
    events.close()
    assert 0 < len(cluster.objects()) < 212
    second = start()
    second.wait_for(lambda: len(cluster.objects()) == 212, "every object")
    assert {verb for verb, _ in cluster.writes()} == {"create"}
    assert len(cluster.writes()) <= 212 + 8  # those in flight at the crash
    assert {obj["metadata"]["generation"] for obj in cluster.objects()} == {1}


def test_edits_are_undone_but_others_additions_stay(cluster, start):
    cluster.add("a", eks_labels("l1"))
    controller = start()
    expect(controller, cluster, l1="a")
    path = f"{cluster.path()}/{cluster.objects()[0]['metadata']['name']}"
    wrong = {"features": {"attributes": {"topograph.network": {"elements": {"leaf": "x", "extra": "y"}}}}}
    cluster.api.client.patch(path, {"metadata": {"labels": {"team": "net"}}, "spec": wrong})
    right = {"a": {"leaf": "l1", "spine": "s1", "core": "c1"}}
    controller.wait_for(lambda: cluster.attributes() == right, "the repair")
    assert cluster.api.client.get(path)["metadata"]["labels"]["team"] == "net"
    cluster.api.client.delete(path)
    controller.wait_for(lambda: cluster.attributes() == right, "a new object")


def test_others_objects_are_untouched_by_cleanup_and_purge(cluster, start):
    def foreign(name, labels):
        kind = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeature", "spec": {}}
        return cluster.api.client.create(
            cluster.path(), kind | {"metadata": {"name": name, "labels": labels}}
        )

    others = [
        foreign("topographs", {"app.kubernetes.io/managed-by": "topograph"}),
        foreign(
            "sibling", {"app.kubernetes.io/managed-by": "topology-agent", "topology-agent/fabric": "two"}
        ),
        foreign(object_name("topology-agent", "node", "c"), {}),
    ]
    for name in "abc":
        cluster.add(name, eks_labels(f"l{name}"))
    controller = start("--node-labels")
    controller.wait_for_line("exists without our ownership labels")
    expect(controller, cluster, la="a", lb="b", lc="")
    cluster.remove("b")
    cluster.remove("c")
    expect(controller, cluster, la="a")
    controller.stop()

    purge = ("purge", "--kubeconfig", cluster.api.kubeconfig, "--nfd-namespace", cluster.namespace)
    assert fabric(*purge, "--dry-run").stdout.count("would remove") == 5
    assert (len(cluster.objects()), cluster.labels("a")[LEAF]) == (4, "la")
    assert fabric(*purge).returncode == 0
    assert (cluster.objects(), cluster.labels("a")) == ([], eks_labels("la"))
    assert [cluster.api.client.get(f"{cluster.path()}/{o['metadata']['name']}") for o in others] == others


@pytest.mark.parametrize("flag", ["--no-cleanup", "--cleanup-grace=1h"])
def test_cleanup_can_be_off_and_waits_its_time(cluster, start, flag):
    cluster.add("a", eks_labels("l1"))
    cluster.add("b", eks_labels("l2"))
    controller = start(flag)
    expect(controller, cluster, l1="a", l2="b")
    cluster.remove("b")
    let_grace_pass(controller, cluster)
    assert controller.metric("topology_agent_fabric_stale") == 2
    assert deletions(cluster) == []


def test_a_pass_deletes_no_more_than_the_cap(cluster, start):
    for name in "abcdef":
        cluster.add(name, eks_labels("l1"))
    first = start()
    expect(first, cluster, l1="abcdef")
    first.stop()
    for name in "bcdef":
        cluster.remove(name)
    second = start("--cleanup-limit=2")
    second.wait_for(lambda: len(second.lines("delete nodefeatures")) == 3, "three passes")
    assert [line[-1] for line in second.lines("delete nodefeatures")] == ["2", "2", "1"]


def test_the_grace_period_starts_over_and_separates_full_passes():
    sweeper = Sweeper(grace=10, cap=2)
    sweeper.see("abcd", 0)
    sweeper.see("bcd", 5)
    sweeper.see("abcd", 6)
    assert (sweeper.take(9), sweeper.take(10)) == ([], ["b", "c"])
    sweeper.see("ad", 10)
    assert (sweeper.take(19), sweeper.next_due(), sweeper.take(20)) == ([], 20, ["a", "d"])


def test_a_delete_spares_a_new_object_of_the_same_name(cluster):
    cluster.add("a")
    uid = cluster.api.client.get(f"{NODES}/a")["metadata"]["uid"]
    cluster.remove("a")
    cluster.add("a")

    async def delete():
        async with connect(str(cluster.api.kubeconfig)) as client:
            await client.delete(NODE_RESOURCE, "a", uid)

    with pytest.raises(Conflict):
        asyncio.run(delete())


def test_nothing_is_deleted_when_no_node_has_a_place(cluster, start):
    cluster.add("a", eks_labels("l1"))
    controller = start()
    expect(controller, cluster, l1="a")
    cluster.relabel("a", dict.fromkeys(eks_labels("l1")))
    controller.wait_for_line("nothing is removed")
    time.sleep(1)
    assert deletions(cluster) == []


DUMP = ibnetdiscover([("a mlx5_0", "l1"), ("b mlx5_0", "l2")], [("l1", "top"), ("l2", "top")])


@pytest.mark.parametrize(
    ("flag", "good", "bad", "told"),
    [
        ("model", MODEL, "", "last good version"),
        ("model", MODEL, None, "cannot read"),
        ("model", MODEL, MODEL[: MODEL.rindex("- {")], "may be cut short"),
        ("ibnetdiscover", DUMP, DUMP[: DUMP.index('Switch\t65 "S-l2"')], "cut short"),
    ],
    ids=["empty", "missing", "cut model", "cut dump"],
)
def test_a_broken_file_deletes_nothing(cluster, start, tmp_path, flag, good, bad, told):
    (file := tmp_path / "source").write_text(good)
    for name in "abc":
        cluster.add(name)
    controller = start(f"--{flag}={file}")
    controller.wait_for(lambda: len(cluster.objects()) == 5, "every object")
    before = cluster.members()
    file.unlink() if bad is None else file.write_text(bad)
    controller.wait_for_line(told)
    let_grace_pass(controller, cluster)
    assert before.items() <= cluster.members().items()
    assert deletions(cluster) == []

    file.write_text(good.replace("[b]", "[c]").replace('"b ', '"c '))
    controller.wait_for(lambda: sorted(leaves(cluster).values()) == ["a", "c"], "the mended file")


def test_a_clique_outlasts_restarts_of_its_agent_and_of_the_controller(cluster, start):
    cluster.add("a")
    cluster.add("b", eks_labels("l1"))
    cluster.add("c")
    for name in "abc":
        cluster.report(name, "ready", "u.1")
    first = start()
    first.wait_for(lambda: cluster.members().get(("accelerator", "u.1")) == set("abc"), "the clique")
    cluster.report("a", "unknown")
    cluster.report("b", "pending")
    cluster.api.client.delete(f"{NRTS}/c")
    let_grace_pass(first, cluster)
    first.stop()
    second = start()
    let_grace_pass(second, cluster)
    assert {verb for verb, _ in cluster.writes()} == {"create"}

    cluster.report("a", "unsupported")
    cluster.report("b", "failed")
    cluster.relabel("c", {CLIQUE: "v.2"})
    second.wait_for(lambda: ("accelerator", "u.1") not in cluster.members(), "the clique to go")
    second.wait_for(lambda: "a" not in cluster.attributes(), "its last place to go")
    assert "accelerator" not in cluster.attributes()["b"]
    assert cluster.attributes()["c"] == {"accelerator": "v.2"}


def test_node_labels_follow_the_node_and_spare_others(cluster, start):
    cluster.add("a", eks_labels("l1") | {CLIQUE: "u.1", "pool": "gpu"})
    cluster.add("b", eks_labels("l1") | {"x.io/rack": "theirs", "pool": "gpu"})
    before = {name: cluster.labels(name) for name in "ab"}
    keys = ("--write-tier-label=x.io/rack", "--write-tier-label=x.io/row", "--write-domain-label=x.io/nvl")
    controller = start("--node-labels", "--node-selector=pool", *keys)

    def expect_labels(name, labels):
        controller.wait_for(lambda: cluster.labels(name) == labels, f"{name} to have {labels}")

    ours = {"x.io/rack": "l1", "x.io/row": "s1"}
    expect_labels("a", before["a"] | ours | {"x.io/nvl": "u.1"})
    expect_labels("b", before["b"] | {"x.io/row": "s1"})
    controller.wait_for_line("someone else set", "on b")
    cluster.relabel("a", {CLIQUE: None})
    expect_labels("a", eks_labels("l1") | {"pool": "gpu"} | ours)
    cluster.relabel("b", {"pool": None})
    expect_labels("b", eks_labels("l1") | {"x.io/rack": "theirs"})
    assert cluster.writes().count(("patch", "nodes")) == 4


def test_it_waits_for_nfd_and_needs_no_nrt_crd(cluster, start, nfd_crds):
    remove_crd(cluster.api.client)
    remove_crd(cluster.api.client, nfd_crds)
    cluster.add("a", eks_labels("l1"))
    cluster.add("b", eks_labels("l2"))
    controller = start("--node-labels")
    controller.wait_for_line("waiting for CRD nodefeatures")
    controller.wait_for(lambda: cluster.labels("a").get(LEAF) == "l1", "labels, which need no NFD")
    assert (controller.status("/healthz"), controller.status("/readyz")) == (200, 200)
    install_crd(cluster.api.client, nfd_crds)
    controller.wait_for(lambda: leaves(cluster) == {"l1": "a", "l2": "b"}, "the objects", 90)
    cluster.remove("b")
    expect(controller, cluster, l1="a")


def test_it_says_when_groups_stay_empty_or_the_namespace_is_missing(cluster, start):
    cluster.add("a", {CLIQUE: "u.1"})
    start("--nfd-namespace=absent").wait_for_line('"absent" not found', "--nfd-namespace")
    controller = start("--group-patience=300ms")
    controller.wait_for_line("groups stay empty", "NodeFeatureGroupAPI", cluster.namespace)
    group = f"{cluster.path('nodefeaturegroups')}/{cluster.objects()[1]['metadata']['name']}"
    cluster.api.client.patch(f"{group}/status", {"status": {"nodes": [{"name": "a"}]}})
    controller.wait_for_line("NodeFeatureGroups: recovered")


@pytest.mark.full
def test_an_outage_of_the_api_server_causes_no_write(cluster, start):
    cluster.add("a", eks_labels("l1"))
    controller = start()
    controller.wait_for(lambda: len(cluster.objects()) == 4, "every object")
    cluster.api.stop()
    controller.wait_for_line("no answer from the API server")
    cluster.api.start()
    cluster.add("b", eks_labels("l1"))
    controller.wait_for(lambda: leaves(cluster) == {"l1": "ab"}, "the new node", 120)
    assert [verb for verb, _ in cluster.writes()] == ["create"] * 5
