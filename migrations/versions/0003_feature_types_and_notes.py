"""Record where a feature's type comes from, so that a guess can change, and what a training has to say."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("features", sa.Column("typed_by", sa.Text(), server_default="values", nullable=False))
    op.add_column("trainings", sa.Column("notes", sa.Text(), server_default="[]", nullable=False))
