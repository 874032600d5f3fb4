"""Everyone's latest ratings can be read without a scan, for trends and audiences."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    is_timed = sa.text("at IS NOT NULL")
    op.create_index("ix_ratings_at", "ratings", ["at"], sqlite_where=is_timed, postgresql_where=is_timed)
