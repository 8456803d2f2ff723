"""Random pods. About half have init containers, which often want more than the app does."""

import random
from collections.abc import Mapping

from testbed.churn.plan import SINGLE, Setup
from testbed.client import Json
from testbed.hardware import GPU_RESOURCE, MIB
from testbed.lab.pods import FOREVER, RDMA_RESOURCE, Container, pod


def random_pod(name: str, rng: random.Random, setup: Setup) -> Json:
    guaranteed = rng.random() < 0.85
    wide = setup.policy != SINGLE and rng.random() < 0.1
    apps = [_container(rng, guaranteed, wide=wide) for _ in range(rng.choice((1, 1, 1, 2)))]
    init = [_container(rng, guaranteed, sidecar=True)] if rng.random() < 0.2 else []
    if setup.init and rng.random() < 0.5:
        init += [_container(rng, guaranteed, large=True) for _ in range(rng.choice((1, 1, 1, 2)))]
        rng.shuffle(init)
        if rng.random() < 0.1:  # a pod that is still initialising
            init.insert(0, _container(rng, guaranteed, run_for=FOREVER))
    return pod(name, *apps, init=init, guaranteed=guaranteed)


def _container(
    rng: random.Random,
    guaranteed: bool,
    *,
    large: bool = False,
    wide: bool = False,
    sidecar: bool = False,
    run_for: float | None = None,
) -> Container:
    cpu: int | str = rng.randint(1, 12 if large else 2 if sidecar else 6)
    memory = rng.randint(1, 16 if large else 8) * 1024
    gpus = 0 if sidecar else rng.choice((0, 0, 1, 2, 3) if large else (0, 0, 0, 1, 1, 2))
    if wide:
        cpu, memory, gpus = rng.choice(((50, memory, 0), (50, 130 * 1024, 5), (cpu, memory, 5)))
    other: dict[str, int | str] = {}
    if rng.random() < 0.15:
        other[RDMA_RESOURCE] = 1
    if guaranteed and rng.random() < 0.15:
        other |= rng.choice(({"hugepages-1Gi": "1Gi"}, {"hugepages-2Mi": "256Mi"}))
    if rng.random() < 0.12:
        cpu = "500m"
    return Container(cpu, f"{memory}Mi", gpus, other, sidecar, run_for)


def probe_wants(free: Mapping[str, int], rng: random.Random) -> dict[str, int]:
    """A request that takes all that one zone has of one resource, or one unit more."""
    wants = {"cpu": 1, "memory": 128 * MIB}
    name = rng.choice(("cpu", "cpu", GPU_RESOURCE, GPU_RESOURCE, "memory"))
    unit = MIB if name == "memory" else 1
    return wants | {name: max(1, free[name] // unit + rng.randint(0, 1)) * unit}


def probe_pod(name: str, wants: Mapping[str, int]) -> Json:
    return pod(name, Container(wants["cpu"], wants["memory"], wants.get(GPU_RESOURCE, 0)))
