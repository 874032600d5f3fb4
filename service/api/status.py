"""The service's status, for the admin and for the metrics."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection

from priorly.service.schemas.admin import LiveError, ServiceStatus
from priorly.service.schemas.enums import Status
from priorly.service.store import live_errors, models, state, trainings

_UNCLAIMED = 15
"""Seconds after which a queued training suggests that no worker runs."""


def _live_error(hours: Sequence[live_errors.HourlyErrors]) -> LiveError:
    _, count, squared_error, variance = map(sum, zip(*hours, strict=True))
    figures = {"ratings": count, "rmse": math.sqrt(squared_error / count), "variance_ratio": squared_error / variance}
    return LiveError.model_validate({"since": hours[0].start, **figures})


def _summary(events: int, model: models.ModelRow | None, training: trainings.TrainingRow | None, now: float) -> str:
    if not events:
        return "There are no ratings or interactions yet. Import a file, or post to /v1/ratings or /v1/interactions."
    serving = f"Model {model.version} is live, trained on {model.training_data}." if model else "There is no model yet."
    if training and training.status is Status.RUNNING:
        return f"{serving} A training is {training.progress:.0%} done."
    if training and training.status is Status.FAILED:
        return f"{serving} The latest training failed: {training.error}"
    if training and training.status is Status.QUEUED and now - training.requested_at > _UNCLAIMED:
        return f"{serving} A training is waiting, and no worker has taken it: is `priorly worker` running?"
    if training and training.status is Status.CANCELLED and not model:
        return "There is no model, since the training was cancelled."
    return serving if model else f"{serving} A worker trains one within seconds; without one, run `priorly train`."


def read_status(connection: Connection, write_fault: str | None = None) -> ServiceStatus:
    census, model, now = state.count_data(connection), models.live(connection), state.now(connection)
    latest, hours = trainings.latest(connection, 10), live_errors.hours(connection)
    training = next(
        (training for training in latest if training.status is Status.RUNNING), latest[0] if latest else None
    )
    today = [hour for hour in hours if hour.start > now - 24 * 3600]
    sentences = write_fault, _summary(census.events, model, training, now), state.warning_on_scale(connection)
    return ServiceStatus.model_validate(
        {
            "summary": " ".join(filter(None, sentences)),
            "database": connection.dialect.name,
            "users": census.users,
            "items": census.items,
            "ratings": census.ratings,
            "interactions": census.interactions,
            "scale": vars(state.get_scale(connection)),
            "model": model,
            "model_age_seconds": model and now - model.created_at,
            "training": training,
            "live_error": _live_error(today) if today else None,
            "live_error_by_hour": [_live_error([hour]) for hour in hours],
        },
        from_attributes=True,
    )
