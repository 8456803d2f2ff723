"""Faults of the API server, of the agent's right to use it, and of the objects in it."""

import time
from itertools import pairwise

from testbed.client import ApiError, Client
from testbed.crds import NRTS, install_crd, remove_crd
from testbed.faults.proxy import never
from testbed.faults.rig import WATCHES, Rig, Scenario, require
from testbed.hardware import GPU_RESOURCE
from testbed.lab.agent import AGENT_RULES

RIVAL = "rival-updater"
_TOO_FREE = {"name": GPU_RESOURCE, "capacity": "4", "allocatable": "4", "available": "4"}


def overwrite(rig: Rig) -> None:
    """As another updater would."""
    rig.has_rival = True
    zones = [{"name": f"node-{n}", "type": "Node", "resources": [_TOO_FREE]} for n in (0, 1)]
    rig.api.client.patch(rig.node.nrt_path, {"zones": zones}, fieldManager=RIVAL)


def _until_whole(rig: Rig, timeout: float = 40) -> float:
    """Right, and hearing of changes again."""
    return rig.until_right(timeout) + rig.until_watching(timeout)


def nrt_deleted(rig: Rig) -> float:
    rig.api.client.delete(rig.node.nrt_path)
    return rig.until_right()


def nrt_edited(rig: Rig) -> float:
    overwrite(rig)
    return rig.until_right()


def node_recreated(rig: Rig) -> float:
    rig.api.client.delete(rig.node.path)
    rig.until_failing("Node", "deleted")
    rig.api.client.delete(rig.node.nrt_path)  # as the garbage collector would
    rig.add_pod("meanwhile")
    free = rig.free[GPU_RESOURCE]
    rig.until(
        lambda: rig.agent.metric("topology_agent_zone_available", resource=GPU_RESOURCE) == sum(free),
        "the pod to be counted",
    )
    rig.linger()
    require(rig.node.nrt() is None, "no NRT while there is no Node to own it")
    rig.node.register()
    return rig.until_right()


def crd_reinstalled(rig: Rig) -> float:
    remove_crd(rig.api.client)
    rig.until_failing("NRT write", "createCRDs")
    rig.add_pod("meanwhile")
    rig.linger()
    install_crd(rig.api.client)
    return _until_whole(rig, timeout=70)


def api_server_down(rig: Rig) -> float:
    rig.api.stop()
    rig.until_failing("pod watch", "no answer")
    rig.linger()
    rig.api.start()
    rig.add_pod("at-once")
    return _until_whole(rig)


def api_server_refuses_as_it_starts(rig: Rig) -> float:
    """A server whose authorizer has not read the roles yet answers 403."""
    rig.proxy.refuses = lambda _: 503
    rig.proxy.end_watches()
    rig.until_failing("pod watch", "503")
    time.sleep(30)  # a wait that grew with the outage would outlast the limit below
    rig.linger()
    began = time.monotonic()
    rig.proxy.refuses = lambda each: 403 if each.path.endswith("/pods") else None
    rig.until(lambda: any(each.status == 403 for each in rig.requests_since(began)), "a refusal")
    rig.proxy.refuses = never
    rig.add_pod("at-once")
    return _until_whole(rig, timeout=25)


def api_server_slow(rig: Rig) -> float:
    """First each request takes 3 s, which is borne. Then none is answered in time."""
    rig.proxy.holds = lambda each: time.monotonic() - each.at < 3
    rig.add_pod("slow")
    rig.until_right()
    rig.proxy.holds = lambda _: True
    rig.add_pod("stuck")
    rig.until_failing("NRT write", "no answer")
    rig.linger()
    rig.proxy.holds = never
    return rig.until_right()


def _late_write(rig: Rig, successor: str, gpus: int) -> float:
    """A write that frees a GPU times out, and reaches the server when the GPU is taken again."""
    began = time.monotonic()
    rig.proxy.holds = lambda each: each.is_write
    rig.delete_pod("first")
    late = rig.agent.wait_for(lambda: rig.requests_since(began), "a write")[0]
    rig.proxy.holds = lambda each: each is late
    rig.add_pod(successor, gpus)
    rig.agent.wait_for_line("NRT write: recovered", timeout=40)
    rig.until_right()
    took = time.monotonic() - late.at
    rig.proxy.holds = never
    rig.until(lambda: late.status, "the late write to be answered")
    require(late.status == 409, "the server to refuse the late write")
    return took


def write_lands_late(rig: Rig) -> float:
    return _late_write(rig, "next", gpus=3)


def needless_write_lands_late(rig: Rig) -> float:
    """The node is back as the stored NRT has it, so no later write is called for."""
    return _late_write(rig, "first", gpus=1)


def too_many_requests(rig: Rig) -> float:
    began = time.monotonic()
    rig.proxy.refuses = lambda _: 429
    rig.proxy.end_watches()
    rig.add_pod("meanwhile")
    rig.until_failing("NRT write", "429")

    def gaps(path: str) -> list[float]:
        times = [each.at for each in rig.requests_since(began) if each.path == path]
        return [later - earlier for earlier, later in pairwise(times)]

    paths = ("/api/v1/pods", "/api/v1/nodes", NRTS, rig.node.nrt_path)
    rig.until(lambda: all(len(gaps(path)) >= 3 for path in paths), "three retries of each request")
    waits = [gap / rig.proxy.retry_after for path in paths for gap in gaps(path)[:3]]
    require(min(waits) >= 1, f"no retry before Retry-After: {waits}")
    require(max(waits) - min(waits) > 0.03, f"jitter: {waits}")
    rig.linger()
    rig.proxy.refuses = never
    return _until_whole(rig)


def watch_expired(rig: Rig) -> float:
    rig.proxy.silence_watches()
    rig.add_pod("missed", gpus=2)
    rig.delete_pod("first")
    began = time.monotonic()
    rig.proxy.end_watches(expired=True)
    took = _until_whole(rig)
    listed = {each.path for each in rig.requests_since(began) if not (each.is_watch or each.is_write)}
    require(len(listed) >= WATCHES, "each kind of object to be listed again")
    return took


def watch_keeps_expiring(rig: Rig) -> float:
    began = time.monotonic()
    rig.proxy.expires = lambda _: True
    rig.proxy.end_watches(expired=True)
    rig.add_pod("meanwhile")
    rig.until_right()
    time.sleep(8)
    rig.linger()
    watches = sum(each.is_watch for each in rig.requests_since(began))
    require(watches <= WATCHES * (4 + (time.monotonic() - began) / 2), f"a backoff, not {watches} watches")
    rig.proxy.expires = never
    return rig.until_watching()


def watch_silent(rig: Rig) -> float:
    """Timed from the start of the fault, which never ends: the agent has to give the watches up."""
    rig.proxy.silence_watches()
    rig.add_pod("unheard")
    rig.api.client.delete(rig.node.nrt_path)
    return _until_whole(rig, timeout=180)


def token_rotated(rig: Rig) -> float:
    api, old = rig.api, rig.account
    api.client.delete(f"/api/v1/namespaces/{old.namespace}/serviceaccounts/{old.name}")
    new = api.service_account(old.name, AGENT_RULES, old.namespace)
    rig.proxy.write_kubeconfig(rig.kubeconfig, new.token)
    rig.until(lambda: is_revoked(Client.from_kubeconfig(old.kubeconfig)), "the old token to stop working")
    rig.add_pod("afterwards")
    took = rig.until_right()
    require(any(each.status == 401 for each in rig.proxy.exchanges), "the old token to have been tried")
    require(not rig.agent.lines("fix:"), "nothing to be reported")
    return took


def is_revoked(client: Client) -> bool:
    """The server goes on accepting a token for 10 s after it last checked it. Closes the client."""
    try:
        client.get("/version")
    except ApiError as error:
        return error.status == 401
    finally:
        client.close()
    return False


def rbac_removed(rig: Rig) -> float:
    rig.api.service_account(rig.account.name, [], rig.account.namespace)
    rig.proxy.end_watches()  # a role is only checked when a watch opens
    rig.until_failing("pod watch", "not allowed")
    rig.add_pod("meanwhile")
    rig.until_failing("NRT write", "403")
    rig.linger()
    rig.api.service_account(rig.account.name, AGENT_RULES, rig.account.namespace)
    return _until_whole(rig, timeout=120)


SCENARIOS = (
    Scenario(nrt_deleted, 2),
    Scenario(nrt_edited, 2),
    Scenario(node_recreated, 2),
    Scenario(crd_reinstalled, 60, alone=True),
    Scenario(api_server_down, 10, alone=True),
    Scenario(api_server_refuses_as_it_starts, 10, slow=True),
    Scenario(api_server_slow, 10, slow=True),
    Scenario(write_lands_late, 10),
    Scenario(needless_write_lands_late, 10, slow=True),
    Scenario(too_many_requests, 10),
    Scenario(watch_expired, 10),
    Scenario(watch_keeps_expiring, 10),
    Scenario(watch_silent, 120, slow=True, flags={"sleep-interval": None}),
    Scenario(token_rotated, 2),
    Scenario(rbac_removed, 120),
)
