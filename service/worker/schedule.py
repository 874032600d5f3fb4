"""When to train without being asked."""

from typing import NamedTuple

from priorly.service.schemas.enums import Status
from priorly.service.store.state import DataCounts
from priorly.service.store.trainings import TrainingRow

_GROWTH = 0.2
_FEWEST_NEW = 10
_PAUSE_AFTER_FAILURE = 10
_OLDER_FORMAT = "the live model is stored in an older format"


class DueTraining(NamedTuple):
    reason: str
    quick: bool = False


def _has_grown(now: DataCounts, then: DataCounts) -> bool:
    # Ratings teach both models, so they count by themselves too, however many interactions there are.
    growths = (
        (now.ratings - then.ratings, then.ratings),
        (now.events - then.events, then.events),
        (now.editions - then.editions, now.items),
    )
    return any(more >= max(_FEWEST_NEW, _GROWTH * base) for more, base in growths)


def due_training(
    data_counts: DataCounts,
    last: TrainingRow | None,
    live_version: int | None,
    now: float,
    interval: float,
    *,
    predates_erasure: bool = False,
    has_older_format: bool = False,
) -> DueTraining | None:
    """Why a training is due, if one is. `last` is the latest that was asked for.

    `predates_erasure` says that the live model may have learnt from erased data, which a rollback can bring about
    while the data stays as the last training saw it. `has_older_format` says that an earlier release stored it.
    """
    if not data_counts.events or (last and last.status.is_open):
        return None
    first = DueTraining("there is no model", quick=True)
    if last is None or last.data_counts is None or last.finished_at is None:
        return first if live_version is None else DueTraining("the data changed")
    waited, seen, succeeded = now - last.finished_at, last.data_counts, last.status is Status.SUCCEEDED

    # What failed or was cancelled is not tried again at once, unless the data is no longer what it was.
    if live_version is None and (succeeded or not seen.events or waited >= interval):
        return first
    if not succeeded and waited < min(interval, _PAUSE_AFTER_FAILURE):
        return None
    if live_version is None:
        return first if data_counts != seen else None
    # If this was just tried, the training failed or an admin has rolled back from its model, so the next one waits.
    if has_older_format and (last.reason != _OLDER_FORMAT or waited >= interval):
        return DueTraining(_OLDER_FORMAT)
    if succeeded and last.quick and last.model_version == live_version:
        return DueTraining("the live model is a quick one")
    if (data_counts.scale_low, data_counts.scale_high) != (seen.scale_low, seen.scale_high):
        return DueTraining("the scale changed")
    if _has_grown(data_counts, seen):
        return DueTraining("the data has grown")
    if waited >= interval and (data_counts != seen or not succeeded):
        return DueTraining("the data changed" if succeeded else "the last training did not finish")
    if waited >= interval and predates_erasure:
        return DueTraining("the live model predates an erasure")
    return None
