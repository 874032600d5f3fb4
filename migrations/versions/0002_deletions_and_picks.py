"""Records of deletions, the picks of bare items, and the count of erasures that a model has seen."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_deletions()
    _add_erasures()
    _add_picks()


def _add_deletions() -> None:
    op.create_table(
        "deletions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("subject", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Integer(), nullable=False),
        sa.Column("item", sa.BigInteger(), nullable=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("target", sa.BigInteger(), nullable=True),
        sa.Column("target_name", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deletions")),
    )
    for column in ("subject", "at", "target"):
        op.create_index(op.f(f"ix_deletions_{column}"), "deletions", [column], unique=False)
    op.add_column("state", sa.Column("hash_key", sa.Text(), server_default="", nullable=False))
    op.execute(sa.text("UPDATE state SET hash_key = :key").bindparams(key=secrets.token_hex(32)))


def _add_erasures() -> None:
    for table in ("state", "models"):
        op.add_column(table, sa.Column("erasures", sa.BigInteger(), server_default="0", nullable=False))
    # Nothing says when earlier erasures and purges happened. If there was any, one is assumed after each stored model.
    op.execute(
        "UPDATE state SET erasures = 1 + (SELECT coalesce(max(version), 0) FROM models) "
        "WHERE erased_revision > 0 OR EXISTS (SELECT 1 FROM items WHERE name IS NULL)"
    )
    op.execute("UPDATE models SET erasures = version WHERE (SELECT erasures FROM state) > 0")


def _add_picks() -> None:
    op.create_table(
        "first_picks",
        sa.Column("item", sa.Integer(), nullable=False),
        sa.Column("user", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("item", "user", name=op.f("pk_first_picks")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_first_picks_user"), "first_picks", ["user"], unique=False)
    op.create_table(
        "confirmed_items",
        sa.Column("item", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("item", name=op.f("pk_confirmed_items")),
    )
    op.create_index(op.f("ix_confirmed_items_revision"), "confirmed_items", ["revision"], unique=False)

    # An interaction of kind 3 is a dismissal, which is no pick.
    picks = """
        FROM (SELECT item, "user" FROM ratings UNION ALL SELECT item, "user" FROM interactions WHERE kind <> 3) AS picks
        WHERE item IN (
            SELECT id FROM items WHERE coalesce(title, '') = '' AND features = '{}'
            EXCEPT SELECT item FROM confirmed_items
        )"""
    op.execute(
        f"INSERT INTO confirmed_items (item, revision) SELECT item, (SELECT catalogue_revision FROM state) {picks} "
        'GROUP BY item HAVING count(DISTINCT picks."user") >= 3'
    )
    op.execute(f'INSERT INTO first_picks (item, "user") SELECT DISTINCT item, picks."user" {picks}')
