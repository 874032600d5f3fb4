"""Trained models, as checksummed bytes. They are stored in chunks, since pg_dump fails on very large values."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import dropwhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from priorly.service.errors import Conflict, NotFound
from priorly.service.store import trainings
from priorly.service.store.expressions import Now
from priorly.service.store.state import lock, now
from priorly.service.store.tables import model_chunks, models, state

_CHUNK = 8 * 2**20


class ModelRow(NamedTuple):
    version: int
    format: int
    created_at: float
    quick: bool
    ratings: int
    bytes: int
    checksum: str
    damaged: bool
    report: dict[str, Any]
    erasures: int
    interactions: int | None
    live: bool

    @property
    def training_data(self) -> str:
        """In words, such as "120 ratings and 9,000 interactions"."""
        counts = {"rating": self.ratings, "interaction": self.interactions}
        return " and ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count)


def checksum(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()


def add(
    connection: Connection,
    data: memoryview,
    *,
    format: int,
    quick: bool,
    ratings: int,
    report: Mapping[str, Any],
    erasures: int = 0,
    interactions: int = 0,
) -> int:
    """Store a model, not yet live, and return its version. `erasures` is as in `DatasetSnapshot`."""
    values = {"format": format, "quick": quick, "ratings": ratings, "bytes": len(data), "checksum": checksum(data)}
    statement = insert(models).values(
        **values, interactions=interactions, erasures=erasures, created_at=Now(), report=json.dumps(report)
    )
    version: int = connection.execute(statement.returning(models.c.version)).scalar_one()
    for position, start in enumerate(range(0, len(data), _CHUNK)):
        chunk = {"version": version, "position": position, "data": bytes(data[start : start + _CHUNK])}
        connection.execute(insert(model_chunks), chunk)
    return version


def every(connection: Connection) -> list[ModelRow]:
    """Newest first."""
    is_live = select(state.c.id).where(state.c.live_model == models.c.version).exists()
    rows = connection.execute(select(models, is_live).order_by(models.c.version.desc()))
    return [ModelRow(*row)._replace(report=json.loads(row.report)) for row in rows]


def live(connection: Connection) -> ModelRow | None:
    return next((model for model in every(connection) if model.live), None)


def previous(connection: Connection) -> int:
    """The newest undamaged model before the live one."""
    older = dropwhile(lambda model: not model.live, every(connection))
    if (version := next((model.version for model in older if not model.live and not model.damaged), None)) is None:
        raise Conflict("There is no earlier model to roll back to.")
    return version


def chunks(connection: Connection, version: int) -> Iterator[bytes]:
    of_model = model_chunks.c.version == version
    for position in connection.scalars(select(model_chunks.c.position).where(of_model).order_by("position")).all():
        yield connection.execute(
            select(model_chunks.c.data).where(of_model, model_chunks.c.position == position)
        ).scalar_one()


def make_live(connection: Connection, version: int) -> ModelRow:
    connection.execute(update(state).values(live_model=version))
    kept = {model.version: model for model in every(connection)}
    if version not in kept:
        raise NotFound(f"Model {version} is not kept. Kept: {', '.join(map(str, kept)) or 'none'}.")
    if kept[version].damaged:
        raise Conflict(f"Model {version} is damaged, and cannot be served.")
    return kept[version]


def roll_back(connection: Connection, version: int | None) -> ModelRow:
    """Make a kept model live, by default the previous one. If it predates an erasure, queue a training."""
    model = make_live(connection, version or previous(connection))
    if model.erasures < max(kept.erasures for kept in every(connection)):
        trainings.request(connection, "the live model predates an erasure")
    return model


def mark_damaged(connection: Connection, version: int) -> None:
    """Mark a model as damaged. If it was live, the newest undamaged one before it takes its place."""
    before = select(func.max(models.c.version)).where(models.c.version < version, ~models.c.damaged)
    connection.execute(update(state).where(state.c.live_model == version).values(live_model=before.scalar_subquery()))
    connection.execute(update(models).where(models.c.version == version).values(damaged=True))


def live_predates_erasure(connection: Connection) -> bool:
    """Whether the live model may have learnt from a user who was erased since, or an item that was purged."""
    query = select(models.c.version).where(models.c.version == state.c.live_model, models.c.erasures < state.c.erasures)
    return connection.scalar(query) is not None


def prune(connection: Connection, *, keep: int, seconds: float) -> None:
    """Remove the models, but for the live one, that are not among the newest `keep`, or are older than `seconds`.

    After a rollback past an erasure, the newest undamaged model stays too. It goes live when the live one expires.
    """
    lock(connection)  # so that none of them is made live meanwhile
    kept, oldest = every(connection), now(connection) - seconds
    needed = [model for model in kept if model.live]
    newest = next((model for model in kept if not model.damaged), None)
    if needed and newest and needed[0].erasures < newest.erasures:
        needed = [make_live(connection, newest.version)] if needed[0].created_at < oldest else [*needed, newest]
    dated = {model.version for place, model in enumerate(kept) if place >= keep or model.created_at < oldest}
    connection.execute(delete(models).where(models.c.version.in_(dated - {model.version for model in needed})))


def remove_all(connection: Connection) -> None:
    connection.execute(update(state).values(live_model=None))
    connection.execute(delete(models))
