"""Prometheus metrics. Every label comes from a fixed set, never from a caller."""

import os
from collections.abc import Iterable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from poolcast.combining.disagreement import KINDS
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.data import status as member_status

_BUCKETS = (0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 5, 30, 120)
_STATUSES = (200, 400, 401, 408, 413, 422, 499, 500, 503)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"poolcast_{name}", about, labels, registry=self._registry)

        latency = Histogram(
            "poolcast_request_seconds",
            "Time to answer a request.",
            ["route"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._latency = cache(latency.labels)
        self._requests = cache(counter("requests", "Requests answered.", "route", "status").labels)
        self._kinds = cache(counter("forecasts", "Forecasts by disagreement.", "kind").labels)
        self._exclusions = cache(counter("exclusions", "Members left out.", "reason").labels)
        self._failures = cache(counter("failures", "Failed forecasts in batches.", "code").labels)

    def start_at_zero(self, routes: Iterable[str]) -> None:
        """A series that is born at 1 shows no increase, and its first alert would be missed."""
        for route in routes:
            self._latency(route)
            for status in _STATUSES:
                self._requests(route, status)
        for kind in KINDS:
            self._kinds(kind)
        for status, reason in member_status.CODES.items():
            if status < member_status.FATAL:
                self._exclusions(reason)
        for code in Code:
            self._failures(code)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._latency(route).observe(seconds)

    def count_forecasts(self, tally: Tally) -> None:
        for counter, counts in (
            (self._kinds, tally.kinds),
            (self._exclusions, tally.exclusions),
            (self._failures, tally.errors),
        ):
            for name, count in counts.items():
                counter(name).inc(count)

    def render(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        all_workers = CollectorRegistry()
        MultiProcessCollector(all_workers)  # type: ignore[no-untyped-call]
        return generate_latest(all_workers)
