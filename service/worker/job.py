"""Run one training: read the data, fit and check a model, and publish it or record why that failed."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, History, ModelError
from priorly.model.lists.warm_up import load_kernels
from priorly.model.model import Model
from priorly.model.storage import FORMAT
from priorly.model.training import train
from priorly.service.errors import Refused, Unavailable
from priorly.service.settings import Settings
from priorly.service.store import models, trainings
from priorly.service.store.bundle import Bundle, pack
from priorly.service.store.database import Database
from priorly.service.store.failures import READ_ONLY
from priorly.service.store.trainings import Lease, LeaseLost
from priorly.service.worker.training_data import training_data

ShowProgress = Callable[[str, float], None]

_OUTAGE = 300
"""Seconds for which a training waits for the database to come back."""

log = logging.getLogger(__name__)


@contextmanager
def _heartbeat(database: Database, lease: Lease, seconds: float, show: ShowProgress) -> Iterator[ShowProgress]:
    """Renews the lease from a thread. Yields a function for the progress, which raises once the lease is lost."""
    done, lost, latest = threading.Event(), threading.Event(), [("starting", 0.0)]

    def beat() -> None:
        while not done.wait(min(0.5, seconds / 4)):
            try:
                with suppress(Unavailable), database.writing(wait=1, brief=True) as connection:
                    trainings.renew(connection, lease, seconds, *latest[0])
            except LeaseLost:
                lost.set()
                break

    def report(stage: str, fraction: float) -> None:
        if lost.is_set():
            raise LeaseLost
        latest[0] = (stage, fraction)
        show(stage, fraction)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield report
    finally:
        done.set()
        thread.join()


def _retry_while_unavailable[T](step: Callable[[], T]) -> T:
    deadline, logged = time.monotonic() + _OUTAGE, None
    while True:
        try:
            return step()
        except Unavailable as error:
            # A failover is read-only for a moment. Any other refusal lasts.
            if time.monotonic() > deadline or (isinstance(error, Refused) and str(error) != READ_ONLY):
                raise
            if logged != (logged := str(error)):
                log.warning("a training waits for the database: %s", error)
            time.sleep(0.5)


def _record_failure(database: Database, lease: Lease, cause: str, patience: float) -> None:
    """What failed the training, such as a full disk, may hold this up too."""
    deadline = time.monotonic() + patience
    while True:
        try:
            with database.writing() as connection:
                return trainings.fail(connection, lease, cause)
        except Unavailable:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.5)


def check_fit(model: Model, history: History) -> None:
    """Raises ModelError for a model that must not be served."""
    rows = np.append(history.items, UNKNOWN_ITEM)
    predictions = model.ratings.posterior(history).predict(rows, time.time())
    if not (np.isfinite(predictions.rating).all() and np.isfinite(predictions.variance).all()):
        raise ModelError("its predictions are not finite")
    if not all(math.isfinite(figure) for figure in model.report["picks"].values() if isinstance(figure, float)):
        raise ModelError("its figures on held-out picks are not finite")
    held_out, baseline = (model.report.get(part) or {} for part in ("held_out", "baseline"))
    if held_out.get("rmse") is not None and baseline.get("rmse") is not None and held_out["ratings"] >= 30:
        # A model fails if it is 5% worse than the baseline, plus what chance explains on this many ratings. The last
        # term allows for ratings so alike that the baseline has no error.
        scale = model.ratings.scale
        allowed = baseline["rmse"] * (1.05 + 2 / math.sqrt(held_out["ratings"])) + 0.02 * (scale.high - scale.low)
        if not held_out["rmse"] <= allowed:
            raise ModelError(
                f"its error on held-out ratings, {held_out['rmse']:.3f}, is clearly worse than the "
                f"{baseline['rmse']:.3f} of plain user and item means"
            )


def _train_and_publish(database: Database, settings: Settings, lease: Lease, report: ShowProgress) -> int:
    with ExitStack() as stack:
        reading = partial(report, "reading the data", 0)
        reading()
        snapshot = _retry_while_unavailable(lambda: stack.enter_context(training_data(database, settings, reading)))
        if not snapshot.ratings and not snapshot.interactions:
            raise ModelError("there are no ratings or interactions to learn from: import or post some first")
        model = train(
            snapshot.dataset,
            snapshot.rest,
            quick=lease.quick,
            progress=lambda stage, done: report(stage, 0.03 + 0.94 * done),
        )
    ratings = snapshot.dataset.ratings
    sample = ratings[np.flatnonzero(np.isin(ratings.users, ratings.users[:1]))[:100]]
    check_fit(model, History.of(sample))
    load_kernels(model)  # so that no server on this host has to compile them while requests wait
    data = pack(Bundle(model, snapshot.item_ids, snapshot.item_editions))

    def publish() -> int:
        report("publishing", 0.97)
        with database.writing() as connection:
            version = models.add(
                connection,
                data,
                format=FORMAT,
                quick=lease.quick,
                ratings=snapshot.ratings,
                interactions=snapshot.interactions,
                report=model.report,
                erasures=snapshot.erasures,
            )
            trainings.succeed(connection, lease, version, model.report["notes"])
            models.make_live(connection, version)
            models.prune(connection, keep=settings.keep_models, seconds=settings.keep_models_for)
        return version

    return _retry_while_unavailable(publish)


def run_training(
    database: Database,
    settings: Settings,
    lease: Lease,
    show: ShowProgress = lambda stage, done: None,
    *,
    patience: float = 0,
) -> None:
    """The result goes into the training's row. Raises `Unavailable` if a failure cannot, after `patience` seconds."""
    try:
        with _heartbeat(database, lease, settings.lease, show) as report:
            version = _train_and_publish(database, settings, lease, report)
        log.info("training %d published model %d", lease.training, version)
    except LeaseLost:
        log.info("training %d was cancelled or taken over", lease.training)
    except Exception as error:
        if isinstance(error, MemoryError):
            cause = "it ran out of memory"
        elif isinstance(error, ModelError):
            cause = str(error).rstrip(".")
        elif isinstance(error, Unavailable):
            cause = (str(error)[0].lower() + str(error)[1:]).rstrip(".")
        else:
            cause = f"{type(error).__name__}: {error}"
            log.exception("training %d met an unexpected error", lease.training)
        log.warning("training %d failed: %s", lease.training, cause)
        _record_failure(database, lease, cause, patience)
