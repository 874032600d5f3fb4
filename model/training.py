"""Train both models on one dataset."""

from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from threading import Event

from threadpoolctl import threadpool_limits

from priorly.model.data import Dataset, Events, ModelError
from priorly.model.data.checks import check_dataset
from priorly.model.features.tokens import ItemTokens
from priorly.model.model import Model
from priorly.model.numerics.shards import NO_SHARDS, Shards
from priorly.model.picks.training import train_pick_model
from priorly.model.ratings.training import Progress, train_rating_model
from priorly.model.ratings.training.segments import with_segments
from priorly.model.sampling import ratings_of, split_off_shards
from priorly.model.shilling import find_shilling

RATINGS_SHARE = 0.97
"""The rating model's share of the progress that is reported."""
FIRST_STAGE, LAST_STAGE = "Reading the items", "learning what users pick"


def train(
    dataset: Dataset, rest: Shards[Events] = NO_SHARDS, *, quick: bool = False, progress: Progress | None = None
) -> Model:
    """A dataset with interactions and no ratings gives a model of picks alone.

    Where `dataset` is a sample of the users, `rest` has the others. The passes over the data run on its executor.
    `progress` is called in the caller's thread with the stage and the fraction done, and may raise to cancel.
    """
    if not len(dataset.ratings) and not len(dataset.interactions):
        raise ModelError("There are no ratings or interactions to learn from.")
    check_dataset(dataset)
    report = progress or (lambda stage, done: None)
    rest, stopped = rest.beating(lambda: report(FIRST_STAGE, 0)), Event()
    if not len(rest):
        dataset, rest = split_off_shards(dataset, rest)
    rated, other_ratings = ratings_of(dataset, rest)
    if shilling := find_shilling(rated, other_ratings):
        dataset, rest = dataset.with_events(shilling.removed_from(dataset.events)), rest.map(shilling.removed_from)
        rated, other_ratings = ratings_of(dataset, rest)
    notes = [shilling.note] if shilling else []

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
            fitting = pool.submit(train_pick_model, dataset, tokens, rest=rest, quick=quick, heartbeat=heartbeat)
            ratings = None
            if len(rated.ratings):
                ratings = train_rating_model(
                    rated,
                    tokens,
                    quick=quick,
                    progress=lambda stage, done: report(stage, RATINGS_SHARE * done),
                    rest=other_ratings,
                )
                ratings = result(pool.submit(with_segments, ratings, rated, heartbeat), LAST_STAGE, RATINGS_SHARE)
                ratings = replace(ratings, report=replace(ratings.report, notes=[*ratings.report.notes, *notes]))
            picks = result(fitting, LAST_STAGE, 0 if ratings is None else RATINGS_SHARE)
        finally:
            stopped.set()
    report(LAST_STAGE, 1.0)
    return Model.of(dataset.scale, ratings, picks)
