"""The daemon's metrics."""

from collections.abc import Iterable, Iterator

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric

from agent import __version__
from agent.core.zones import Amounts, Zone

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

SCANS = Counter("topology_agent_scans", "Reads of the pod-resources socket.")
SCAN_ERRORS = Counter("topology_agent_scan_errors", "Reads that failed.")
SCAN_SECONDS = Histogram("topology_agent_scan_duration_seconds", "Time per read.", buckets=_SECONDS)
LAST_SCAN = Gauge("topology_agent_last_scan_success_timestamp_seconds", "When a read last worked.")
WRITES = Counter("topology_agent_writes", "Writes of the NRT that worked.")
WRITE_ERRORS = Counter("topology_agent_write_errors", "Writes of the NRT that failed.")
WRITE_SECONDS = Histogram("topology_agent_write_duration_seconds", "Time per write.", buckets=_SECONDS)
RIVAL_WRITES = Counter("topology_agent_rival_writes", "Changes that others made to the NRT.", ["manager"])

# Dashboards made for nfd-topology-updater read these two.
NFD_SCAN_ERRORS = Counter("nfd_topology_updater_scan_errors", "Reads that failed.")
_BUILD_INFO = Gauge("nfd_topology_updater_build_info", "The version, and when it started.", ["version"])
_BUILD_INFO.labels(__version__).set_to_current_time()


def zone_metrics(zones: Iterable[Zone], unmanaged: frozenset[str], inferred: Amounts) -> Iterator[Metric]:
    families = {
        name: GaugeMetricFamily(f"topology_agent_zone_{name}", text, labels=["zone", "resource"])
        for name, text in {
            "capacity": "All that the zone has.",
            "allocatable": "What the kubelet can hand out.",
            "available": "What is free. Absent where the resource is unmanaged.",
            "unmanaged": "1 where the kubelet's manager is off, so that use is unknown.",
            "inferred": "What is charged although the kubelet does not list it.",
        }.items()
    }
    for zone in zones:
        for resource, counts in zone.resources.items():
            values = counts._asdict() | {"inferred": inferred.get((resource, zone.numa_id), 0)}
            if resource in unmanaged:
                values = {"capacity": counts.capacity, "allocatable": counts.allocatable, "unmanaged": 1}
            for name, value in values.items():
                families[name].add_metric([zone.name, resource], value)
    yield from families.values()
