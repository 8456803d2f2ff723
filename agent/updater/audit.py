"""The alignment audit of the pods in the ledger. It is computed when asked, so it is free when idle."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client.core import GaugeMetricFamily, Metric

from agent.core.affinity.audit import PARTS, UNKNOWN, VERDICTS, PodAudit, audit_pods
from agent.core.affinity.devices import Devices
from agent.core.affinity.paths import PATH_ORDER
from agent.core.ledger.ledger import Ledger
from agent.core.types import Json


def _audits(ledger: Ledger, devices: Devices) -> list[PodAudit]:
    if not (node := ledger.node):
        return []
    running = (
        (key, account.shown)
        for key, account in ledger.accounts()
        if not (account.pending or (account.pod and account.pod.finished))
    )
    return audit_pods(running, node.supply.allocatable, node.supply.machine.nodes, devices)


def audit_page(ledger: Ledger, devices: Devices) -> list[Json] | None:
    """None until the kubelet has answered."""
    return [asdict(audit) for audit in _audits(ledger, devices)] if ledger.node else None


def audit_metrics(ledger: Ledger, devices: Devices) -> Iterator[Metric]:
    """Always the same series. Anything in the cluster can read them, so they name no pod."""
    audits = _audits(ledger, devices)
    if not (ledger.node and (devices.gpus or audits)):
        return
    verdicts = Counter(audit.verdict for audit in audits)
    paths = Counter(audit.nic_path or UNKNOWN for audit in audits)
    astray = Counter(part for audit in audits for part in audit.astray)
    path_names = [path or UNKNOWN for path in PATH_ORDER]
    for name, text, label, values, counts in (
        ("gpu_pods", "Running pods that hold a GPU.", "alignment", VERDICTS, verdicts),
        ("gpu_pods_by_nic_path", "The same pods by their worst GPU-NIC path.", "path", path_names, paths),
        ("misaligned_pods", "Misaligned pods by the part that is astray.", "part", PARTS, astray),
    ):
        family = GaugeMetricFamily(f"topology_agent_{name}", text, labels=[label])
        for value in values:
            family.add_metric([value], counts[value])
        yield family
