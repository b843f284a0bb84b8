"""The Alembic migrations, installed as `moorlog.schema`."""
