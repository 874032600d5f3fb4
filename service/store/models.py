"""Trained models, as checksummed bytes. They are stored in chunks, since pg_dump fails on very large values."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from priorly.service.errors import Conflict, NotFound
from priorly.service.store.dialect import Now
from priorly.service.store.tables import model_chunks, models, state

_CHUNK = 8 * 2**20


class StoredModel(NamedTuple):
    version: int
    format: int
    created_at: float
    quick: bool
    ratings: int
    bytes: int
    checksum: str
    damaged: bool
    report: dict[str, Any]


def checksum(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()


def add(
    connection: Connection, data: memoryview, *, format: int, quick: bool, ratings: int, report: Mapping[str, Any]
) -> int:
    """Store a model, not yet live, and return its version."""
    values = {"format": format, "quick": quick, "ratings": ratings, "bytes": len(data), "checksum": checksum(data)}
    statement = insert(models).values(**values, created_at=Now(), report=json.dumps(report))
    version: int = connection.execute(statement.returning(models.c.version)).scalar_one()
    for position, start in enumerate(range(0, len(data), _CHUNK)):
        chunk = {"version": version, "position": position, "data": bytes(data[start : start + _CHUNK])}
        connection.execute(insert(model_chunks), chunk)
    return version


def _stored(rows: Iterable[Any]) -> list[StoredModel]:
    return [StoredModel(*row[:-1], json.loads(row[-1])) for row in rows]  # type: ignore[call-arg]


def every(connection: Connection) -> list[StoredModel]:
    """Newest first."""
    return _stored(connection.execute(select(models).order_by(models.c.version.desc())))


def live(connection: Connection) -> StoredModel | None:
    rows = connection.execute(select(models).join(state, state.c.live_model == models.c.version))
    return next(iter(_stored(rows)), None)


def chunks(connection: Connection, version: int) -> Iterator[bytes]:
    of_model = model_chunks.c.version == version
    for position in connection.scalars(select(model_chunks.c.position).where(of_model).order_by("position")).all():
        yield connection.execute(
            select(model_chunks.c.data).where(of_model, model_chunks.c.position == position)
        ).scalar_one()


def make_live(connection: Connection, version: int) -> None:
    connection.execute(update(state).values(live_model=version))
    kept = {model.version: model for model in every(connection)}
    if version not in kept:
        raise NotFound(f"Model {version} is not kept. Kept: {', '.join(map(str, kept)) or 'none'}.")
    if kept[version].damaged:
        raise Conflict(f"Model {version} is damaged, and cannot be served.")


def pass_over(connection: Connection, version: int) -> None:
    """Mark a model as damaged. If it was live, the newest sound one before it takes its place."""
    before = select(func.max(models.c.version)).where(models.c.version < version, ~models.c.damaged)
    connection.execute(update(state).where(state.c.live_model == version).values(live_model=before.scalar_subquery()))
    connection.execute(update(models).where(models.c.version == version).values(damaged=True))


def outdated(connection: Connection, *, keep: int, seconds: float) -> list[int]:
    """The models, but for the live one, that are not among the newest `keep`, or are older than `seconds`."""
    rows = connection.execute(select(models.c.version, Now() - models.c.created_at).order_by(models.c.version.desc()))
    dated = [version for place, (version, age) in enumerate(rows.all()) if place >= keep or age > seconds]
    live_version = connection.scalar(select(state.c.live_model))
    return [version for version in dated if version != live_version]


def prune(connection: Connection, *, keep: int, seconds: float) -> None:
    connection.execute(select(state.c.id).with_for_update())  # so that none of them is made live meanwhile
    connection.execute(delete(models).where(models.c.version.in_(outdated(connection, keep=keep, seconds=seconds))))


def remove_all(connection: Connection) -> None:
    connection.execute(update(state).values(live_model=None))
    connection.execute(delete(models))
