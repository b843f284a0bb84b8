"""`moorlog compact`"""

import click

from moorlog.archive.bucket import open_bucket
from moorlog.archive.walrus.client import open_walrus
from moorlog.cli.opening import open_database
from moorlog.cli.terminal import json_option, print_json
from moorlog.ops.upkeep import keep_up
from moorlog.settings import ArchiveSettings, DatabaseSettings, WalrusSettings
from moorlog.wording import counted


class _CompactSettings(DatabaseSettings, ArchiveSettings, WalrusSettings):
    pass


@click.command()
@json_option
def compact(as_json: bool) -> None:
    """Pack the archive's small objects now, and prune old records of transactions.

    With Walrus's settings, it then renews and publishes blobs. The workers do all this every hour.
    It needs no master key. It waits for an audit, a restore or a rotation that is under way.
    """
    settings = _CompactSettings.load()
    engine, bucket = open_database(settings), open_bucket(settings.archive_url)
    with open_walrus(settings) as walrus:
        done = keep_up(engine, bucket, walrus, now=True)
    if as_json:
        print_json(done)
    else:
        click.echo(
            f"Packed {counted(done.objects, 'object')} into {done.packs:,}, "
            f"and pruned the records of {counted(done.attempts, 'transaction')}."
        )
        if walrus:
            click.echo(f"Published {counted(done.blobs, 'blob')}, and renewed {done.renewed:,}.")
        if done.paused:
            click.echo(f"Nothing is published {done.paused}.")
    for problem in done.problems:
        click.echo(problem, err=True)
    raise SystemExit(bool(done.problems))
