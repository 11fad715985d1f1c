"""Alembic's entry point. The caller supplies a connection that is locked and inside a transaction."""

from alembic import context

from moltune.db.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
