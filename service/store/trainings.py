"""The queue of trainings. At most one waits and one runs, and whoever runs it holds a lease.

Every change first locks the state's row, so changes happen one at a time; a unique index backs that up.
"""

import json
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from priorly.service.errors import Conflict, NotFound
from priorly.service.schemas.enums import Status
from priorly.service.store import state
from priorly.service.store.expressions import Now
from priorly.service.store.state import DataCounts
from priorly.service.store.tables import trainings

MAX_ATTEMPTS = 3
HISTORY = 1_000


class LeaseLost(Exception):
    """The training was cancelled, or another worker has taken it over."""


class TrainingRow(NamedTuple):
    id: int
    status: Status
    reason: str
    quick: bool
    requested_at: float
    started_at: float | None
    finished_at: float | None
    stage: str | None
    progress: float
    error: str | None
    model_version: int | None
    attempts: int
    data_counts: DataCounts | None
    notes: Sequence[str] = ()


class Lease(NamedTuple):
    training: int
    token: str
    quick: bool


_TRAINING = select(*(trainings.c[name].label(name) for name in TrainingRow._fields)).order_by(trainings.c.id.desc())
_QUEUED, _RUNNING = (trainings.c.status == status.value for status in (Status.QUEUED, Status.RUNNING))
_ABANDONED = _RUNNING & (trainings.c.lease_until < Now())


def _find(connection: Connection, *conditions: Any, limit: int = 1) -> list[TrainingRow]:
    return [
        TrainingRow(*row)._replace(
            status=Status(row.status),
            data_counts=row.data_counts and DataCounts(*json.loads(row.data_counts)),
            notes=json.loads(row.notes),
        )
        for row in connection.execute(_TRAINING.where(*conditions).limit(limit))
    ]


def _end(connection: Connection, condition: Any, status: Status, **values: Any) -> bool:
    ended = {"status": status.value, "finished_at": Now(), "lease_token": None, "stage": None}
    return bool(connection.execute(update(trainings).where(condition).values(ended | values)).rowcount)


def get(connection: Connection, id_: int) -> TrainingRow:
    if not (found := _find(connection, trainings.c.id == id_)):
        raise NotFound(f"There is no training {id_}.")
    return found[0]


def latest(connection: Connection, limit: int, *, before: int | None = None) -> list[TrainingRow]:
    return _find(connection, *([trainings.c.id < before] if before else []), limit=limit)


def request(connection: Connection, reason: str, *, quick: bool = False) -> TrainingRow:
    """Queue a training, or join the one that waits. It is quick only if all who asked wanted that."""
    state.lock(connection)
    joined = update(trainings).where(_QUEUED).values(quick=trainings.c.quick if quick else False)
    id_ = connection.scalar(joined.returning(trainings.c.id))
    if id_ is None:
        values = {"status": Status.QUEUED.value, "reason": reason, "quick": quick, "requested_at": Now()}
        id_ = connection.execute(insert(trainings).values(values).returning(trainings.c.id)).scalar_one()
        connection.execute(delete(trainings).where(trainings.c.id <= id_ - HISTORY, ~_RUNNING))
    return get(connection, id_)


def request_if_idle(connection: Connection, reason: str, *, quick: bool, after: int | None) -> None:
    """Queue a training, unless one newer than `after` exists: several workers may see the same need."""
    state.lock(connection)
    if next((training.id for training in latest(connection, 1)), None) == after:
        request(connection, reason, quick=quick)


def refit(connection: Connection, reason: str) -> None:
    """Queue a training if there is a model, since what it was fitted under has changed."""
    if state.shared_revisions(connection).model is not None:
        request(connection, reason)


def is_abandoned(connection: Connection) -> bool:
    """Whether a training's lease has run out."""
    return bool(_find(connection, _ABANDONED))


def is_claimable(connection: Connection) -> bool:
    return is_abandoned(connection) or bool(_find(connection, _QUEUED) and not _find(connection, _RUNNING))


def claim(connection: Connection, seconds: float) -> Lease | None:
    """Take over a training whose lease has run out, or else start the one that waits."""
    data_counts = state.count_data(connection)
    state.lock(connection)
    gave_up = f"The worker stopped answering on each of {MAX_ATTEMPTS} attempts. It may be running out of memory."
    _end(connection, _ABANDONED & (trainings.c.attempts >= MAX_ATTEMPTS), Status.FAILED, error=gave_up)
    token = secrets.token_hex(16)
    values = {
        "status": Status.RUNNING.value,
        "started_at": Now(),
        "stage": "starting",
        "progress": 0,
        "attempts": trainings.c.attempts + 1,
        "lease_token": token,
        "lease_until": Now() + seconds,
        "data_counts": json.dumps(data_counts),
    }
    statement = update(trainings).where(_ABANDONED if _find(connection, _RUNNING) else _QUEUED).values(values)
    row = connection.execute(statement.returning(trainings.c.id, trainings.c.quick)).first()
    return Lease(row[0], token, row[1]) if row else None


def _held(lease: Lease) -> Any:
    # Only the token is checked, so an expired lease still holds until another worker takes it over.
    return _RUNNING & (trainings.c.lease_token == lease.token)


def is_held(connection: Connection, lease: Lease) -> bool:
    return bool(_find(connection, _held(lease)))


def renew(connection: Connection, lease: Lease, seconds: float, stage: str, progress: float) -> None:
    statement = (
        update(trainings).where(_held(lease)).values(lease_until=Now() + seconds, stage=stage, progress=progress)
    )
    if not connection.execute(statement).rowcount:
        raise LeaseLost


def release(connection: Connection, lease: Lease) -> None:
    """Let another worker take over at once. The attempt does not count."""
    values = {
        "lease_until": 0,
        "lease_token": None,
        "attempts": trainings.c.attempts - 1,
        "stage": "waiting for a worker",
    }
    connection.execute(update(trainings).where(_held(lease)).values(values))


def succeed(connection: Connection, lease: Lease, model_version: int, notes: Sequence[str] = ()) -> None:
    """Raises `LeaseLost`, and so undoes the transaction that publishes, unless the lease is still held."""
    state.lock(connection)
    if not _end(
        connection, _held(lease), Status.SUCCEEDED, progress=1, model_version=model_version, notes=json.dumps(notes)
    ):
        raise LeaseLost


def fail(connection: Connection, lease: Lease, cause: str) -> None:
    _end(connection, _held(lease), Status.FAILED, error=f"No model was published: {cause}.")


def cancel(connection: Connection, id_: int) -> TrainingRow:
    state.lock(connection)
    _end(
        connection,
        (trainings.c.id == id_) & (_QUEUED | _RUNNING),
        Status.CANCELLED,
        data_counts=json.dumps(state.count_data(connection)),
    )
    if (training := get(connection, id_)).status is not Status.CANCELLED:
        raise Conflict(f"Training {id_} has already {training.status}.")
    return training
