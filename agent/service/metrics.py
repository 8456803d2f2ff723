"""Metrics that every daemon has, and a way to compute others only when they are scraped."""

from collections.abc import Callable, Iterable

import prometheus_client
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from agent.service.status import Status

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


class _OnScrape(Collector):
    def __init__(self, collect: Callable[[], Iterable[Metric]]) -> None:
        self._collect = collect

    def collect(self) -> Iterable[Metric]:
        return self._collect()


def on_scrape(collect: Callable[[], Iterable[Metric]]) -> None:
    prometheus_client.REGISTRY.register(_OnScrape(collect))


def export_status(status: Status) -> None:
    def collect() -> Iterable[Metric]:
        yield GaugeMetricFamily("topology_agent_stale", "1 while /readyz fails.", value=bool(status.stale()))
        failing = GaugeMetricFamily(
            "topology_agent_failing", "1 for each part that fails now.", labels=["part"]
        )
        for subject in status.troubles():
            failing.add_metric([subject], 1)
        yield failing

    on_scrape(collect)
