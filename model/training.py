"""Train both models on one dataset."""

from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from threading import Event

from threadpoolctl import threadpool_limits

from priorly.model.data import Dataset
from priorly.model.model import Model
from priorly.model.picks import train_pick_model
from priorly.model.ratings.training import Executor, Progress, train_rating_model

PREDICTOR_SHARE = 0.97
"""Of the progress reported."""
LAST_STAGE = "learning what users pick"


def train(
    dataset: Dataset, *, quick: bool = False, progress: Progress | None = None, executor: Executor | None = None
) -> Model:
    """`progress` is called in the caller's thread with the stage and the fraction done, and may raise to cancel."""
    report = progress or (lambda stage, done: None)
    stopped = Event()

    def checkpoint() -> None:
        if stopped.is_set():
            raise CancelledError

    # The two fits share nothing, so the picks use the cores that the predictor's serial steps leave idle.
    with threadpool_limits(1), ThreadPoolExecutor(1, "priorly-picks") as pool:
        try:
            picks = pool.submit(train_pick_model, dataset, quick=quick, checkpoint=checkpoint)
            predictor = train_rating_model(
                dataset,
                quick=quick,
                progress=lambda stage, done: report(stage, PREDICTOR_SHARE * done),
                executor=executor,
            )
            while wait([picks], timeout=0.5).not_done:
                report(LAST_STAGE, PREDICTOR_SHARE)
        finally:
            stopped.set()
    model = Model(predictor, picks.result())
    report(LAST_STAGE, 1.0)
    return model
