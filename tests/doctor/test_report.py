"""`report` from a real API server, and its page in a real browser."""

import json

import pytest

from agent.core.errors import InputError
from testbed.browser import browser_page, chromium
from testbed.fabrics import eks_labels
from testbed.fleet import Model, publish
from testbed.hardware import GIB, HostSpec
from tests.doctor.support import altered, model, run

MARKUP = "</title><img src=x onerror=alert(1)>\"'{{7*7}}"


@pytest.fixture
def cluster(api):
    clique = {"nvidia.com/gpu.clique": "rack.1"}
    odd = Model(HostSpec(cores_per_node=2, gpus_per_node=1, nics_per_node=0), gpu=MARKUP)
    publish(
        api,
        [
            model().node("gpu1", eks_labels("leaf1") | clique),
            model().nrt("gpu1", (4, 1)),
            model().node("gpu2", eks_labels("leaf2")),
            model(memory_per_node=1023 * GIB).nrt(
                "gpu2", found=altered("nics", 0, state="down", rdma=MARKUP)
            ),
            odd.node("small", {"node.kubernetes.io/instance-type": "small"}),
            odd.nrt("small"),
            model().node("bare"),
        ],
    )
    return f"--kubeconfig={api.kubeconfig}"


def test_the_data(cluster):
    status, output = run("report", "-o", "json", cluster)
    said = json.loads(output)
    assert (status, said["nodes"], said["gpus"], said["free"]) == (0, 4, 18, 13)
    assert [(row["free"], row["zones"]) for row in said["zones_by_free_gpus"]] == [
        (4, 2),
        (3, 1),
        (1, 2),
        (0, 1),
    ]
    leaves = said["fabric"]["switches"][0]["switches"][0]["switches"]
    assert [(leaf["name"], leaf["free"], leaf["domains"][0]["name"]) for leaf in leaves] == [
        ("leaf1", 3, "rack.1"),
        ("leaf2", 8, ""),
    ]
    assert [(node["name"], node["remark"]) for node in said["unplaced"]] == [
        ("bare", "no NRT"),
        ("small", ""),
    ]
    assert [kind["nodes"] for kind in said["kinds"]] == [["gpu1", "gpu2"], ["small"]]
    assert said["kinds"][0]["sockets"][0]["memory"] == "1023Gi–1024Gi"


def test_an_empty_cluster_and_a_file_that_cannot_be_written(api, tmp_path):
    cluster = f"--kubeconfig={api.kubeconfig}"
    run("report", "-o", tmp_path / "empty.html", cluster)
    assert "No zone offers a GPU" in (tmp_path / "empty.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="cannot write"):
        run("report", "-o", tmp_path / "absent/cluster.html", cluster)


def test_the_page_in_a_browser(need, cluster, tmp_path):
    need("chromium", chromium())
    file = tmp_path / "cluster.html"
    run("report", "-o", file, "--title", MARKUP, cluster)
    with browser_page() as page:
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror"):
            page.on(event, lambda complaint: complaints.append(str(complaint)))
        page.goto(file.as_uri())

        def visible():
            return page.locator(".node:visible b").all_text_contents()

        assert page.title() == f"Topology of {MARKUP}"
        assert MARKUP in page.text_content("#findings")
        assert MARKUP in page.text_content("#kinds")
        assert page.locator("img").count() == 0
        assert page.text_content("#free-gpus") == "13"
        assert page.locator(".node").first.locator("i").all_text_contents() == ["0", "3"]
        kind = page.locator(".kind").first
        assert [kind.locator(part).count() for part in (".socket", ".pcie", ".gpu", ".rdma")] == [2, 8, 8, 8]

        assert visible() == ["gpu1", "gpu2", "bare", "small"]
        page.fill("#least", "4")
        assert (visible(), page.locator("summary:visible", has_text="leaf1").count()) == (["gpu2"], 0)
        page.fill("#least", "")
        page.check("#troubled")
        assert visible() == ["gpu2", "bare"]
        page.fill("#name", "BA")
        assert (visible(), page.text_content("#shown")) == (["bare"], "1 of 4 nodes")

        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert (requests, complaints) == ([file.as_uri()], [])
