"""Other tests lean on these properties of the testbed, and would pass for the wrong reason without them."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from testbed.apiserver import rule
from testbed.client import ApiError, Client
from testbed.processes import spawn
from testbed.programs import FetchError, program


def test_rbac_is_enforced_and_each_request_is_counted_once(api, node_name):
    account = api.service_account(node_name, [rule("", "nodes", "list watch")])
    client = Client.from_kubeconfig(account.kubeconfig)
    client.get("/api/v1/nodes")
    with pytest.raises(ApiError) as refusal:
        client.delete(f"/api/v1/nodes/{node_name}")
    assert refusal.value.status == 403
    list(client.watch("/api/v1/nodes", timeout=1))
    seen = [(request.verb, request.resource, request.is_write) for request in api.requests_by(account.user)]
    assert seen == [("list", "nodes", False), ("delete", "nodes", True), ("watch", "nodes", False)]


def test_a_node_may_register_only_itself(api, node_name):
    client = Client.from_kubeconfig(api.kubeconfig_for(node=node_name))
    client.create("/api/v1/nodes", {"metadata": {"name": node_name}})
    with pytest.raises(ApiError, match="403"):
        client.create("/api/v1/nodes", {"metadata": {"name": f"not-{node_name}"}})


def test_an_outage_is_real_and_loses_nothing(api, node_name):
    created = api.client.create("/api/v1/nodes", {"metadata": {"name": node_name}})
    api.stop()
    with pytest.raises(urllib3.exceptions.HTTPError):
        api.client.get("/version")
    api.start()
    assert api.client.get(f"/api/v1/nodes/{node_name}") == created


def test_a_child_survives_the_thread_that_started_it():
    with ThreadPoolExecutor(1) as thread:
        child = thread.submit(spawn, [sys.executable, "-c", "import time; time.sleep(1)"]).result()
    assert child.wait(60) == 0


def test_an_unusable_cache_folder_names_the_fix(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(FetchError, match="fix: set XDG_CACHE_HOME"):
        program("etcd")


@pytest.mark.full
def test_callers_that_ask_at_once_share_one_fetch(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with ThreadPoolExecutor(3) as threads:
        (etcd,) = set(threads.map(program, ["etcd"] * 3))
    assert etcd.is_relative_to(tmp_path)
    assert spawn([etcd, "--version"]).wait(60) == 0
    assert capfd.readouterr().err.count("Fetching etcd") == 1
