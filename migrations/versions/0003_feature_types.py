"""Record where a feature's type comes from, so that one which was only guessed can change."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("features", sa.Column("typed_by", sa.Text(), server_default="values", nullable=False))
