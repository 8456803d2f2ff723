"""Nothing of a pod stays in the ledger once it has gone, whichever way it went."""

import gc
from dataclasses import replace
from types import FunctionType, ModuleType

from testbed.fake_kubelet import device, listed_pod
from testbed.lab.pods import Container
from tests.core.support import Bench, pod_of


def objects_in(root):
    seen, waiting = {}, [root]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen[id(each)] = each
            waiting += gc.get_referents(each)
    return len(seen)


def live_and_go(bench, name, way):
    pod = pod_of(name, Container(gpus=1), init=[Container(gpus=2)], guaranteed=False)
    entry = listed_pod(name, {"name": "app-0", "devices": [device("GPU-0", 0)]})
    if way != "static":
        bench.see(pod)
    if way not in ("rejected", "deleted unlisted"):
        bench.scan(entry)
        assert bench.free()[0] < 4
    if way in ("finished", "rejected"):
        bench.see(replace(pod, phase="Failed", admitted=True))
    if way == "kubelet restart":
        bench.see(replace(pod, phase="Running", admitted=True))
        bench.ledger.see_kubelet_start(bench.now)
        bench.scan(young=True)
    if way == "missed by the watch":
        bench.ledger.see_pods({}, bench.now)
    elif way != "static":
        bench.delete(pod)
    if way == "finished":
        bench.scan(entry)  # as kubelets before 1.34 do
    bench.scan()


WAYS = (
    "deleted",
    "finished",
    "rejected",
    "deleted unlisted",
    "static",
    "kubelet restart",
    "missed by the watch",
)


def test_the_ledger_does_not_grow_with_the_pods_that_have_been():
    bench, sizes = Bench(), []
    for round_ in range(50):
        for index, way in enumerate(WAYS):
            live_and_go(bench, f"pod-{round_}-{index}", way)
        assert bench.free() == [4, 4]
        sizes.append(objects_in(bench.ledger))
    assert sizes[-1] == sizes[1]
