"""`moorlog compact`"""

import click

from moorlog.archive.bucket import open_bucket
from moorlog.cli.opening import open_database
from moorlog.cli.terminal import json_option, print_json
from moorlog.ops.upkeep import keep_up
from moorlog.settings import ArchiveSettings, DatabaseSettings
from moorlog.wording import counted


class _CompactSettings(DatabaseSettings, ArchiveSettings):
    pass


@click.command()
@json_option
def compact(as_json: bool) -> None:
    """Pack the archive's small objects now, and prune old records of transactions.

    The workers do this every hour. It needs no master key, and is safe beside everything else. It
    waits for an audit, a restore or a rotation that is under way.
    """
    settings = _CompactSettings.load()
    done = keep_up(open_database(settings), open_bucket(settings.archive_url), now=True)
    if as_json:
        print_json(done)
    else:
        click.echo(
            f"Packed {counted(done.objects, 'object')} into {done.packs:,}, "
            f"and pruned the records of {counted(done.attempts, 'transaction')}."
        )
    for problem in done.problems:
        click.echo(problem, err=True)
    raise SystemExit(bool(done.problems))
