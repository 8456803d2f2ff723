"""Faults of the kubelet and the hardware."""

import json
import time
from collections.abc import Callable

from testbed.fake_kubelet import Fault
from testbed.faults.rig import Rig, Scenario, require
from testbed.hardware import GPU_RESOURCE
from testbed.nrt import amounts
from testbed.simulated_node import KUBELET_CONFIG


def _pod_comes_unheard(rig: Rig, words: str, mend: Callable[[], object]) -> float:
    """The kubelet is already out of reach. Only its answer can tell which zone the pod is in."""
    rig.add_pod("unheard")
    rig.until_failing("kubelet", words)
    rig.until(lambda: amounts(rig.node.nrt(), GPU_RESOURCE) == [0, 2], "a charge to both zones")
    rig.linger()
    mend()
    return rig.until_right()


def _bad_answers(rig: Rig, fault: Fault, words: str) -> float:
    rig.node.kubelet.fault = fault
    return _pod_comes_unheard(rig, words, lambda: setattr(rig.node.kubelet, "fault", None))


def socket_absent(rig: Rig) -> float:
    rig.node.kubelet.stop()
    return _pod_comes_unheard(rig, "does not exist", rig.node.kubelet.start)


def socket_replaced(rig: Rig) -> float:
    """The new kubelet first answers with nothing, then with no pods, as a real one does."""
    kubelet = rig.node.kubelet
    offer, pods = kubelet.allocatable, kubelet.pods
    rig.node.report_status()
    kubelet.stop()
    kubelet.allocatable, kubelet.pods = {}, []
    kubelet.start()
    began = time.monotonic()

    def two_scans() -> None:
        goal = kubelet.calls["List"] + 2
        rig.until(lambda: kubelet.calls["List"] >= goal, "two scans")

    two_scans()
    kubelet.allocatable = offer | {"devices": []}
    two_scans()
    rig.change(GPU_RESOURCE, 1, -1)  # a GPU that does not come back, so that the old NRT is not right
    kubelet.pods = pods
    kubelet.allocatable = offer | {"devices": offer["devices"][:-1]}
    rig.node.report_status()
    rig.until_right()
    return time.monotonic() - began


def socket_hanging(rig: Rig) -> float:
    return _bad_answers(rig, Fault.HANG, "no answer")


def socket_rate_limited(rig: Rig) -> float:
    return _bad_answers(rig, Fault.RATE_LIMIT, "rate-limited")


def reply_oversized(rig: Rig) -> float:
    return _bad_answers(rig, Fault.OVERSIZED, "over 16 MiB")


def reply_garbled(rig: Rig) -> float:
    return _bad_answers(rig, Fault.GARBLED, "cannot be decoded")


def socket_permission_denied(rig: Rig) -> float:
    folder = rig.node.kubelet.socket.parent
    folder.chmod(0)
    return _pod_comes_unheard(rig, "permission denied", lambda: folder.chmod(0o700))


def kubelet_policy_changed(rig: Rig) -> float:
    kubelet = rig.node.kubelet
    kubelet.stop()
    rig.policy = "restricted"
    changed = {"topologyManagerPolicy": rig.policy, "cpuManagerPolicy": "none"}
    rig.node.kubelet_config.write_text(json.dumps(KUBELET_CONFIG | changed))
    kubelet.allocatable = kubelet.allocatable | {"cpu_ids": []}
    for pod in kubelet.pods:
        for container in pod["containers"]:
            container.pop("cpu_ids", None)
    rig.free = rig.free | {"cpu": [16, 16]}  # unmanaged, so the totals
    kubelet.start()
    return rig.until_right()


def cpus_offline(rig: Rig) -> float:
    """A held core and a free one. The kubelet goes on offering both until it restarts."""
    rig.change("cpu", 1, -2)
    (rig.node.sysfs / "devices/system/cpu/online").write_text("0-7,9-14,16-23,25-30\n")
    took = rig.until_right(timeout=120)
    require(amounts(rig.node.nrt(), "cpu", "capacity") == [16, 12], "a lower capacity")
    rig.add_pod("later")
    rig.until_right()
    return took


SCENARIOS = (
    Scenario(socket_absent, 6),
    Scenario(socket_replaced, 6),
    Scenario(socket_hanging, 6),
    Scenario(socket_rate_limited, 6),
    Scenario(socket_permission_denied, 6),
    Scenario(reply_oversized, 6),
    Scenario(reply_garbled, 6),
    Scenario(kubelet_policy_changed, 6),
    Scenario(cpus_offline, 120, slow=True, flags={"sleep-interval": None}),
)
