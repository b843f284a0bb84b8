"""`moorlog reencrypt`"""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from moorlog.archive.bucket import open_bucket
from moorlog.cli.audit import stages
from moorlog.cli.opening import open_vault
from moorlog.cli.terminal import json_option, print_json
from moorlog.errors import MoorlogError
from moorlog.ops import reencryption
from moorlog.ops.rekeying import Rekeying, rekeying
from moorlog.settings import VaultSettings
from moorlog.wording import counted


@click.command()
@json_option
def reencrypt(as_json: bool) -> None:
    """Bring what release 0.1 stored to the form that can be erased, with the same ids and proofs.

    It also applies MOORLOG_PLAIN_METADATA to every memory. It runs beside the live service. If it
    is interrupted, run it again.
    """
    with start_rekeying(VaultSettings.load()) as work:
        report = reencryption.reencrypt(work)
    if as_json:
        print_json(report)
    else:
        click.echo(f"Rewrote {counted(report.memories)} and {counted(report.segments, 'segment')}.")
        click.echo("\n".join(report.problems) or "Every memory can be erased.")
    if report.problems:
        raise MoorlogError("not all could be done: run `moorlog restore`, then this again")


@contextmanager
def start_rekeying(settings: VaultSettings) -> Iterator[Rekeying]:
    vault, bucket = open_vault(settings), open_bucket(settings.archive_url)
    with (
        stages() as advance,
        rekeying(vault.engine, bucket, vault.master_keys, settings.plain_metadata, advance) as work,
    ):
        yield work
