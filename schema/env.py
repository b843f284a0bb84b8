"""Alembic's entry point. `moorlog migrate` hands it a connection inside a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
