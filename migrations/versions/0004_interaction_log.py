"""Interactions become a log, with the table `interactions` as its summary. A model records how many it learnt from."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "interaction_log",
        sa.Column("user", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("item", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Integer(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=True),
        sa.Column("list_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("user", "at", "item", "kind", name=op.f("pk_interaction_log")),
        sqlite_with_rowid=False,
    )
    op.add_column("interactions", sa.Column("count", sa.Integer(), server_default="1", nullable=False))
    op.add_column("models", sa.Column("interactions", sa.BigInteger(), nullable=True))
    # A time is now part of a key, so it must be exactly the whole microsecond that a writer would look for.
    op.execute("UPDATE interactions SET at = round(at * 1e6) / 1e6 WHERE at <> round(at * 1e6) / 1e6")
    # In the log, -1e12 stands for no time.
    op.execute(
        'INSERT INTO interaction_log ("user", at, item, kind) '
        'SELECT "user", coalesce(at, -1e12), item, kind FROM interactions ORDER BY 1, 2, 3, 4'
    )
    op.create_index(op.f("ix_interaction_log_at"), "interaction_log", ["at"], unique=False)
