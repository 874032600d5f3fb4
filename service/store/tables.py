"""The schema. Times are epoch seconds on the database's clock.

`id` is a row's number, never reused; `name` is the id that clients know it by.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# One row. A transaction locks it last, and one that only rates described or confirmed items never does.
state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("scale_low", Double, nullable=False),
    Column("scale_high", Double, nullable=False),
    Column("catalogue_revision", BigInteger, nullable=False),
    Column("keys_revision", BigInteger, nullable=False),
    # Collects the revisions of erased users, so that the sum of all revisions only ever rises.
    Column("erased_revision", BigInteger, nullable=False),
    Column("live_model", Integer),
    # The key of the hashes in `deletions`.
    Column("hash_key", Text, nullable=False, server_default=""),
    # How many times a stored user was erased, or a stored item purged.
    Column("erasures", BigInteger, nullable=False, server_default="0"),
    Column("scenarios_revision", BigInteger, nullable=False, server_default="0"),
)

users = Table(
    "users",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("ratings", Integer, nullable=False, server_default="0"),
    # The user's rows in `interaction_log`.
    Column("interactions", Integer, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

user_features = Table(
    "user_features",
    metadata,
    Column("user", Integer, primary_key=True),
    Column("name", Text, primary_key=True, index=True),
    Column("kind", Text, nullable=False),
    # As JSON.
    Column("value", Text, nullable=False),
    sqlite_with_rowid=False,
)

items = Table(
    "items",
    metadata,
    Column("id", Integer, primary_key=True),
    # A purged item leaves a row with no name and no content, from which API processes learn that it is gone.
    Column("name", Text, unique=True),
    Column("title", Text),
    Column("features", Text, nullable=False, server_default="{}"),
    Column("hidden", Boolean, nullable=False, server_default="0"),
    # Hidden only because a sync of the catalogue lacked it, so that a later sync may show it again.
    Column("missing", Boolean, nullable=False, server_default="0"),
    # Rises when something changes that the model learns from.
    Column("edition", BigInteger, nullable=False, server_default="0"),
    # The catalogue's revision at the last change; null only inside the transaction that makes one.
    Column("revision", BigInteger, index=True),
    sqlite_autoincrement=True,
)

features = Table(
    "features",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("filter_only", Boolean, nullable=False, server_default="0"),
    Column("typed_by", Text, nullable=False, server_default="values"),
)

# Ratings and interactions have no foreign keys, which would slow an import several times over. Every writer locks its
# users, and a purge runs alone, so no row can outlive its user or its item.
ratings = Table(
    "ratings",
    metadata,
    Column("user", Integer, primary_key=True),
    Column("item", Integer, primary_key=True),
    Column("rating", Double, nullable=False),
    Column("at", Double),
    Index("ix_ratings_at", "at", sqlite_where=text("at IS NOT NULL"), postgresql_where=text("at IS NOT NULL")),
    sqlite_with_rowid=False,
)

# The summary of `interaction_log`: how often a user did one thing with an item, and when last.
interactions = Table(
    "interactions",
    metadata,
    Column("user", Integer, primary_key=True),
    Column("item", Integer, primary_key=True),
    Column("kind", Integer, primary_key=True),
    Column("at", Double),
    Column("count", Integer, nullable=False, server_default="1"),
    sqlite_with_rowid=False,
)

NO_TIME = -1e12
"""The `at` of a row of the log that has no time, since a key cannot be null. It is earlier than any real time."""

# Every interaction. The key reads one user's in the order of time, and the index everyone's.
interaction_log = Table(
    "interaction_log",
    metadata,
    Column("user", Integer, primary_key=True),
    Column("at", Double, primary_key=True, index=True),
    Column("item", Integer, primary_key=True),
    Column("kind", Integer, primary_key=True),
    Column("amount", Double),
    Column("list_id", Text),
    sqlite_with_rowid=False,
)

DISMISSED = 3
"""The kind of interaction that is no pick."""
OFF_LISTS = (2, DISMISSED)
"""The kinds that take an item off its user's lists: consumed and dismissed."""

# What was deleted lately. Ids appear only as keyed hashes.
deletions = Table(
    "deletions",
    metadata,
    Column("id", Integer, primary_key=True),
    # The hash of the user's id, or of the item's if it was purged or hidden.
    Column("subject", BigInteger, nullable=False, index=True),
    Column("kind", Integer, nullable=False),
    # The item of a deleted rating or interaction.
    Column("item", BigInteger),
    Column("at", Double, nullable=False, index=True),
    # The user that a merged one became, until they are erased. Their name also goes when they are merged in turn.
    Column("target", BigInteger, index=True),
    Column("target_name", Text),
)

# Who has picked an item that has no title and no feature, until enough users have.
first_picks = Table(
    "first_picks",
    metadata,
    Column("item", Integer, primary_key=True),
    Column("user", Integer, primary_key=True, index=True),
    sqlite_with_rowid=False,
)

# Items with no title and no feature that enough users have picked, with the catalogue's revision at that moment.
confirmed_items = Table(
    "confirmed_items",
    metadata,
    Column("item", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False, index=True),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    # Requests a minute. Null is the default of the key's role, and 0 is no limit.
    Column("rate_limit", Integer),
    sqlite_autoincrement=True,
)

_IS_OPEN = text("status IN ('queued', 'running')")

trainings = Table(
    "trainings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("status", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("quick", Boolean, nullable=False),
    Column("requested_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("stage", Text),
    Column("progress", Double, nullable=False, server_default="0"),
    Column("error", Text),
    Column("model_version", Integer),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("lease_token", Text),
    Column("lease_until", Double),
    # How much data there was when the training was claimed, as JSON.
    Column("census", Text, key="data_counts"),
    # Sentences for the admin, as a JSON list.
    Column("notes", Text, nullable=False, server_default="[]"),
    Index("one_queued_and_one_running", "status", unique=True, sqlite_where=_IS_OPEN, postgresql_where=_IS_OPEN),
    sqlite_autoincrement=True,
)

models = Table(
    "models",
    metadata,
    Column("version", Integer, primary_key=True),
    Column("format", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("quick", Boolean, nullable=False),
    Column("ratings", BigInteger, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("checksum", Text, nullable=False),
    Column("damaged", Boolean, nullable=False, server_default="0"),
    Column("report", Text, nullable=False),
    # `state.erasures` when the training read its data. If that has risen since, the model may hold erased data.
    Column("erasures", BigInteger, nullable=False, server_default="0"),
    # Null in a model that was stored before they were counted.
    Column("interactions", BigInteger),
    sqlite_autoincrement=True,
)

model_chunks = Table(
    "model_chunks",
    metadata,
    Column("version", ForeignKey("models.version", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# Cursors that have grown too long to travel in a URL.
cursors = Table(
    "cursors",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("token", Text, nullable=False, unique=True),
    Column("expires_at", Double, nullable=False, index=True),
    Column("content", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

cursor_users = Table(
    "cursor_users",
    metadata,
    Column("cursor", ForeignKey("cursors.id", ondelete="CASCADE"), primary_key=True),
    Column("user", ForeignKey("users.id"), primary_key=True, index=True),
)

scenarios = Table(
    "scenarios",
    metadata,
    Column("name", Text, primary_key=True),
    # As JSON.
    Column("variants", Text, nullable=False),
    # `state.scenarios_revision` at the last change of the variants. No two experiments have the same.
    Column("revision", BigInteger, nullable=False),
    Column("changed_at", Double, nullable=False),
)

# The lists that scenarios showed.
impressions = Table(
    "impressions",
    metadata,
    # The keyed hash of the user's id, since being shown a list does not make a stored user.
    Column("user", BigInteger, primary_key=True),
    Column("list_id", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("scenario", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    # Its place among the scenario's variants.
    Column("variant", Integer, nullable=False),
    # The items' ids, as little-endian 32-bit integers.
    Column("items", LargeBinary, nullable=False, key="item_ids"),
    sqlite_with_rowid=False,
)

# Predictions scored against the ratings that then arrived, summed by the hour.
live_errors = Table(
    "live_errors",
    metadata,
    Column("hour", BigInteger, primary_key=True, autoincrement=False),
    Column("ratings", BigInteger, nullable=False),
    Column("squared_error", Double, nullable=False),
    Column("variance", Double, nullable=False),
)
