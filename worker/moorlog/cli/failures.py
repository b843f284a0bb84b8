"""Turning a failure into one clear line, and the right exit code."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from moorlog.errors import InputError, MoorlogError


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        click.echo(f"Error: {message}", err=True)
        raise click.exceptions.Exit(2 if isinstance(error, InputError) else 1) from None


def _explain(error: Exception) -> str | None:
    """None for an error that is a bug of ours, and so deserves its traceback."""
    if isinstance(error, MoorlogError | OSError):
        return str(error)

    # Imported late, to keep them off the path of a command that works.
    import psycopg
    from kombu.exceptions import OperationalError as BrokerError
    from redis import RedisError
    from sqlalchemy.exc import DBAPIError

    from moorlog.store.database import describe_failure

    if isinstance(error, DBAPIError | psycopg.Error):
        return f"Postgres (MOORLOG_DATABASE_URL): {describe_failure(error)}"
    if isinstance(error, BrokerError | RedisError):
        return f"Redis (MOORLOG_REDIS_URL): {error}"
    return None
