"""Train in this process, through the same queue as the workers."""

import time

from priorly.service.settings import Settings
from priorly.service.store import trainings
from priorly.service.store.database import Database
from priorly.service.store.trainings import TrainingRow
from priorly.service.worker.job import ShowProgress, run_training


def train_now(database: Database, settings: Settings, *, quick: bool, show: ShowProgress) -> TrainingRow:
    """Queue a training, run it when its turn comes, and return it. If a worker claims it, show its progress."""
    with database.writing() as connection:
        training = trainings.request(connection, "the command line asked", quick=quick)
        lease = trainings.claim(connection, settings.lease)
    try:
        while True:
            if lease:
                run_training(database, settings, lease, show)
            with database.reading() as connection:
                training, is_claimable = trainings.get(connection, training.id), trainings.is_claimable(connection)
            if not training.status.is_open:
                return training
            show(training.stage or "waiting for the training that is under way", training.progress)
            lease = None
            if is_claimable:
                with database.writing() as connection:
                    lease = trainings.claim(connection, settings.lease)
            else:
                time.sleep(0.2)
    except KeyboardInterrupt, SystemExit:
        with database.writing() as connection:
            if trainings.get(connection, training.id).status.is_open:
                trainings.cancel(connection, training.id)
            if lease:
                trainings.release(connection, lease)
        raise
