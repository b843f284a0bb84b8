"""`moorlog migrate`"""

import click

from moorlog.settings import DatabaseSettings
from moorlog.store.database import connect
from moorlog.store.migrations import upgrade


@click.command()
def migrate() -> None:
    """Create or upgrade the database schema. Safe to run again, and beside another run."""
    version = upgrade(connect(DatabaseSettings.load().database_url))
    click.echo(f"The schema is at version {version}.")
