"""Prometheus metrics. Those of requests are summed over the server's processes; the rest come from the database."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from priorly.service.schemas.admin import ServiceStatus
from priorly.service.schemas.enums import Status

_OWN = CollectorRegistry()
_REQUESTS = Counter("priorly_requests", "Requests answered.", ["method", "route", "status"], registry=_OWN)
_LATENCY = Histogram(
    "priorly_request_seconds",
    "Time to answer.",
    ["method", "route"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=_OWN,
)
LOST_IMPRESSIONS = Counter("priorly_impressions_lost", "Lists that were shown, but not recorded.", registry=_OWN)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _LATENCY.labels(method, route)


def observe_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, latency = _series(method, route, status)
    requests.inc()
    latency.observe(seconds)


class _StatusCollector(Collector):
    def __init__(self, status: ServiceStatus) -> None:
        self.status = status

    def collect(self) -> Iterator[Metric]:
        status = self.status
        model, training, live = status.model, status.training, status.live_error
        took = training and training.started_at and training.finished_at and training.finished_at - training.started_at
        gauges: dict[str, tuple[str, Any]] = {
            "users": ("Users stored.", status.users),
            "items": ("Items stored.", status.items),
            "ratings": ("Ratings stored.", status.ratings),
            "interactions": ("Interactions stored.", status.interactions),
            "model_version": ("The live model.", model and model.version),
            "model_age_seconds": ("Time since the live model was trained.", status.model_age_seconds),
            "model_held_out_rmse": (
                "Its error on held-out ratings.",
                model and (model.report["held_out"] or {}).get("rmse"),
            ),
            "training_progress": ("Of the running or latest training, from 0 to 1.", training and training.progress),
            "training_seconds": ("How long the latest training took.", took.total_seconds() if took else None),
            "live_ratings": ("New ratings scored in the last 24 hours.", live and live.ratings),
            "live_rmse": ("The error of the predictions for them.", live and live.rmse),
            "live_variance_ratio": ("Their squared error over their stated variance.", live and live.variance_ratio),
        }
        for name, (text, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"priorly_{name}", text, value)
        states = GaugeMetricFamily("priorly_training_status", "Of the running or latest training.", labels=["status"])
        for state in Status:
            states.add_metric([state.value], bool(training and training.status is state))
        yield states


def exposition(status: ServiceStatus) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_OWN)
    registry.register(_StatusCollector(status))
    return generate_latest(registry)
