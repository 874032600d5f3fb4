"""Runs the migrations inside the transaction that `priorly.service.store.schema` has opened."""

from alembic import context

from priorly.service.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
