"""The state that all processes share: the revisions that tell when a cache is stale, and the scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, func, select, true, update

from priorly.model.data import Scale
from priorly.model.data.scale import scale_warning
from priorly.service import limits
from priorly.service.errors import Conflict, Invalid
from priorly.service.store import direct
from priorly.service.store.database import Database, before_commit
from priorly.service.store.expressions import Now, in_list, list_parameters
from priorly.service.store.tables import items, ratings, state, users


class SharedRevisions(NamedTuple):
    """The revisions of all that is shared."""

    catalogue: int
    erased: int
    keys: int
    model: int | None
    scenarios: int


class UserRevision(NamedTuple):
    """No two states of any users' data have the same value."""

    id: int
    revision: int
    ratings: int
    interactions: int


class DataCounts(NamedTuple):
    """How much there is to learn from. `revision` rises with every change of the data that a model could notice."""

    users: int
    items: int
    ratings: int
    editions: int
    revision: int
    scale_low: float
    scale_high: float
    interactions: int = 0
    """Last, since a training stores these counts as a list, and earlier ones end before it."""

    @property
    def events(self) -> int:
        return self.ratings + self.interactions


_SHARED = (
    state.c.catalogue_revision,
    state.c.erased_revision,
    state.c.keys_revision,
    state.c.live_model,
    state.c.scenarios_revision,
)
USER_REVISION = tuple(users.c[name] for name in UserRevision._fields)
_SAMPLE = 20_000
_NOW = select(Now())
_SCALE = select(state.c.scale_low, state.c.scale_high)
_RAISE = update(state).values(catalogue_revision=state.c.catalogue_revision + 1).returning(state.c.catalogue_revision)
_STAMP = update(items).where(items.c.revision.is_(None)).values(revision=bindparam("raised", None))
_OF_USERS = select(*_SHARED, users.c.name, *USER_REVISION)
REVISIONS = _OF_USERS.select_from(state.outerjoin(users, in_list(users.c.name)))
_OF_ONE_USER = _OF_USERS.select_from(state.outerjoin(users, users.c.name == bindparam("name")))


def read_revisions(database: Database, names: Sequence[str] = ()) -> tuple[SharedRevisions, dict[str, UserRevision]]:
    """The shared revisions, and those of the named users that exist, in one query."""
    if len(names) == 1:
        return revisions_in(database.fetch_direct(_OF_ONE_USER, {"name": names[0]}))
    return revisions_in(database.fetch_direct(REVISIONS, list_parameters(names)))


def revisions_in(rows: Sequence[Any]) -> tuple[SharedRevisions, dict[str, UserRevision]]:
    """From rows that begin with the columns of `REVISIONS`."""
    return SharedRevisions(*rows[0][:5]), {row[5]: UserRevision(*row[6:10]) for row in rows if row[5] is not None}


def shared_revisions(connection: Connection) -> SharedRevisions:
    return SharedRevisions(*connection.execute(select(*_SHARED)).one())


def now(connection: Connection) -> float:
    return connection.execute(_NOW).scalar_one()


def count_data(connection: Connection) -> DataCounts:
    sums = (func.sum(users.c[name]).label(name) for name in ("ratings", "interactions", "revision"))
    of_users = select(func.count().label("users"), *sums).subquery()
    of_items = select(func.count(items.c.name).label("number"), func.sum(items.c.edition).label("sum")).subquery()
    query = select(of_users, of_items, state.c.erased_revision).select_from(
        state.join(of_users, true()).join(of_items, true())
    )
    row = connection.execute(query).one()
    n_users, n_ratings, n_interactions, revisions, n_items, editions, erased = (int(number or 0) for number in row)
    revision, scale = revisions + erased + editions, get_scale(connection)
    return DataCounts(n_users, n_items, n_ratings, editions, revision, scale.low, scale.high, n_interactions)


def lock(connection: Connection) -> None:
    """Lock the state's row. A transaction does that after it has taken its other locks."""
    connection.execute(select(state.c.id).with_for_update())


def erasures(connection: Connection) -> int:
    """How many times a stored user was erased, or a stored item purged."""
    count: int = connection.execute(select(state.c.erasures)).scalar_one()
    return count


def count_erasure(connection: Connection) -> None:
    connection.execute(update(state).values(erasures=state.c.erasures + 1))


def raise_catalogue_revision(connection: Connection) -> int:
    revision: int = direct.fetch(connection, _RAISE)[0][0]
    return revision


def _set_item_revisions(connection: Connection) -> None:
    direct.run(connection, _STAMP, {"raised": raise_catalogue_revision(connection)})


def catalogue_changed(connection: Connection) -> None:
    """Raise the catalogue's revision, and give it to the items whose own was cleared.

    The lock on the state's row makes revisions commit in order. It is taken last, so a long import holds no one up.
    """
    before_commit(connection, _set_item_revisions)


def get_scale(connection: Connection) -> Scale:
    return Scale(*connection.execute(_SCALE).one())


def warning_on_scale(connection: Connection) -> str | None:
    """A sentence for the admin if the stored ratings, judged by a sample, plainly do not fit the scale."""
    sample = connection.scalars(select(ratings.c.rating).limit(_SAMPLE)).all()
    warning = scale_warning(np.array(sample, float), get_scale(connection))
    return warning and f"{warning} An admin sets it with PUT /v1/admin/scale, or `priorly import --scale LOW:HIGH`."


def check_scale(scale: Scale) -> Scale:
    if not -limits.MAGNITUDE <= scale.low <= scale.high - 1e-6 <= limits.MAGNITUDE:
        raise Invalid(f"A scale's low end is below its high end, and both lie within ±{limits.MAGNITUDE:,.0f}.")
    return scale


def set_scale(connection: Connection, scale: Scale) -> bool:
    """Change the scale, in a transaction that runs alone. Returns whether it changed."""
    if check_scale(scale) == get_scale(connection):
        return False
    outside = select(func.count(), func.min(ratings.c.rating), func.max(ratings.c.rating)).where(
        ~ratings.c.rating.between(scale.low, scale.high)
    )
    count, lowest, highest = connection.execute(outside).one()
    if count:
        raise Conflict(
            f"The scale {scale.low:g} to {scale.high:g} would strand {count:,} stored ratings, "
            f"from {lowest:g} to {highest:g}. Choose one that holds them, or delete them first."
        )
    connection.execute(update(state).values(scale_low=scale.low, scale_high=scale.high))
    catalogue_changed(connection)
    return True
