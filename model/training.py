"""Train both models on one dataset."""

from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from threading import Event

from threadpoolctl import threadpool_limits

from priorly.model.data import Dataset, ModelError
from priorly.model.data.checks import check_dataset
from priorly.model.features.tokens import ItemTokens
from priorly.model.model import Model
from priorly.model.picks.training import train_pick_model
from priorly.model.ratings.training import Executor, Progress, train_rating_model
from priorly.model.ratings.training.segments import with_segments
from priorly.model.shilling import without_shilling

RATINGS_SHARE = 0.97
"""The rating model's share of the progress that is reported."""
FIRST_STAGE, LAST_STAGE = "Reading the items", "learning what users pick"


def train(
    dataset: Dataset, *, quick: bool = False, progress: Progress | None = None, executor: Executor | None = None
) -> Model:
    """A dataset with interactions and no ratings gives a model of picks alone.

    `progress` is called in the caller's thread with the stage and the fraction done, and may raise to cancel.
    """
    if not len(dataset.ratings) and not len(dataset.interactions):
        raise ModelError("There are no ratings or interactions to learn from.")
    check_dataset(dataset)
    dataset, notes = without_shilling(dataset)
    report = progress or (lambda stage, done: None)
    stopped = Event()

    def heartbeat() -> None:
        if stopped.is_set():
            raise CancelledError

    def result[T](future: Future[T], stage: str, done: float) -> T:
        while wait([future], timeout=0.5).not_done:
            report(stage, done)
        return future.result()

    # The two fits run side by side, so the picks use the cores that the rating model's serial steps leave idle.
    with threadpool_limits(1), ThreadPoolExecutor(1, "priorly-picks") as pool:
        try:
            tokens = result(pool.submit(ItemTokens.of, dataset), FIRST_STAGE, 0)
            fitting = pool.submit(train_pick_model, dataset, tokens, quick=quick, heartbeat=heartbeat)
            ratings = None
            if len(dataset.ratings):
                ratings = train_rating_model(
                    dataset,
                    tokens,
                    quick=quick,
                    progress=lambda stage, done: report(stage, RATINGS_SHARE * done),
                    executor=executor,
                )
                ratings = result(pool.submit(with_segments, ratings, dataset, heartbeat), LAST_STAGE, RATINGS_SHARE)
                ratings = replace(ratings, report=replace(ratings.report, notes=[*ratings.report.notes, *notes]))
            picks = result(fitting, LAST_STAGE, 0 if ratings is None else RATINGS_SHARE)
        finally:
            stopped.set()
    report(LAST_STAGE, 1.0)
    return Model.of(dataset.scale, ratings, picks)
