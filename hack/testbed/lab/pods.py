"""Pod manifests in a line or two, for tests and churn runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from testbed.client import Json
from testbed.hardware import GPU_RESOURCE

RDMA_RESOURCE = "rdma/ib"
IMAGE = "localhost/busybox:lab"
FOREVER = 2**31 - 1


@dataclass(frozen=True)
class Container:
    cpu: int | str = 1
    memory: int | str = "128Mi"
    gpus: int = 0
    # Hugepages and other devices: {"hugepages-1Gi": "2Gi", "rdma/ib": 1}.
    other: Mapping[str, int | str] = field(default_factory=dict)
    # Among `init` containers, one that keeps running beside the app.
    sidecar: bool = False
    # Seconds until it exits. Unset, an ordinary init container exits at once and the others never do.
    run_for: float | None = None
    exit_code: int = 0


def pod(
    name: str,
    *containers: Container,
    init: Sequence[Container] = (),
    guaranteed: bool = True,
    namespace: str = "default",
    restart_policy: str = "Never",
) -> Json:
    """A pod whose containers are named `init-0`, … and `app-0`, …; Burstable unless `guaranteed`."""
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "initContainers": [
                _container(f"init-{index}", each, guaranteed, FOREVER if each.sidecar else 0)
                for index, each in enumerate(init)
            ],
            "containers": [
                _container(f"app-{index}", each, guaranteed, FOREVER)
                for index, each in enumerate(containers or [Container()])
            ],
            "restartPolicy": restart_policy,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
        },
    }


def _container(name: str, container: Container, guaranteed: bool, default_run_for: float) -> Json:
    compute = {"cpu": str(container.cpu), "memory": str(container.memory)}
    # Devices and hugepages need a limit in every QoS class.
    exact = {resource: str(amount) for resource, amount in container.other.items()}
    if container.gpus:
        exact[GPU_RESOURCE] = str(container.gpus)
    run_for = default_run_for if container.run_for is None else container.run_for
    return {
        "name": name,
        "image": IMAGE,
        "imagePullPolicy": "Never",
        # A real runtime runs this; the in-memory one reads it.
        "command": ["sh", "-c", f"sleep {run_for}; exit {container.exit_code}"],
        "resources": {"requests": compute | exact, "limits": compute | exact if guaranteed else exact},
        **({"restartPolicy": "Always"} if container.sidecar else {}),
    }


def phase(manifest: Json) -> str:
    return str(manifest.get("status", {}).get("phase", "Pending"))


def is_finished(manifest: Json) -> bool:
    return phase(manifest) in ("Succeeded", "Failed")


def is_decided(manifest: Json) -> bool:
    """Whether the kubelet has admitted or refused it. A refused pod too can be Pending with a `startTime`."""
    return "containerStatuses" in manifest.get("status", {}) or is_finished(manifest)


def rejection(manifest: Json) -> str | None:
    """Why the kubelet refused the pod (`TopologyAffinityError`, `OutOfcpu`, …), if it did."""
    status = manifest.get("status", {})
    return str(status["reason"]) if status.get("message", "").startswith("Pod was rejected") else None


def kubelet_uid(manifest: Json) -> str:
    """The UID in the kubelet's own records, which for a static pod is not its mirror's."""
    metadata = manifest["metadata"]
    return str(metadata.get("annotations", {}).get("kubernetes.io/config.mirror", metadata["uid"]))
