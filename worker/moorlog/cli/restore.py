"""`moorlog restore`"""

import re
from itertools import chain, repeat

import click
import msgspec

from moorlog.archive.objects import NOT_VOUCHED
from moorlog.archive.walrus.client import BLOB_ID, Walrus
from moorlog.archive.walrus.fetching import Fetched, fetch
from moorlog.audit.session import OnProgress, Site
from moorlog.cli.audit import AuditSettings, open_site, print_findings, stages
from moorlog.cli.terminal import json_option
from moorlog.errors import InputError
from moorlog.restore import restore as restoring
from moorlog.restore.restore import Move, Restored
from moorlog.settings import MasterKeySettings
from moorlog.store import keys
from moorlog.wording import counted


class _RestoreSettings(MasterKeySettings, AuditSettings):
    pass


@click.command()
@click.option(
    "--set-aside",
    is_flag=True,
    help="Go on without what is beyond repair and was never anchored. Its rows are kept in the "
    "table set_aside, and later memories move down.",
)
@click.option(
    "--trust-unsigned",
    is_flag=True,
    help="Believe every object in the form of release 0.1, vouched for or not. Anyone who can "
    "write to the bucket can forge one.",
)
@click.option(
    "--from-walrus",
    "blob_id",
    metavar="BLOB_ID",
    help="First fill the archive from the replica on Walrus, given its newest blob's id.",
)
@json_option
def restore(set_aside: bool, trust_unsigned: bool, blob_id: str | None, as_json: bool) -> None:
    """Rebuild an empty, stale or damaged database from the archive and the chain.

    Also mends the archive from Postgres. Prints each index that moved, and exits 1 if anything is
    beyond repair. If it is interrupted, run it again.
    """
    # Moves are printed as they are read, since there may be millions.
    leads = chain([b'{"moved":['], repeat(b","))

    def print_json_move(move: Move) -> None:
        click.echo(next(leads) + msgspec.json.encode(move), nl=False)

    with open_site(settings := _RestoreSettings.load()) as site, stages() as advance:
        fetched = None if blob_id is None else _fetch(settings, site, blob_id, advance)
        on_move = print_json_move if as_json else _print_move
        restored = restoring.restore(
            site, on_move, advance, set_aside=set_aside, trust_unsigned=trust_unsigned
        )
    if as_json:
        rest = msgspec.json.encode({**msgspec.to_builtins(restored), "walrus": fetched})
        click.echo(next(leads).rstrip(b",") + b"]," + rest[1:])
    else:
        if fetched:
            click.echo(f"Read {counted(fetched.blobs, 'blob')} from Walrus.")
            for lost in fetched.lost_blobs:
                click.echo(f"Blob {lost} is gone from Walrus, and what it held is left out.")
        print_findings(restored.audit)
        click.echo(_summary(restored) + _about_unsigned_objects(restored))
    raise SystemExit(0 if restored.audit.ok and not (fetched and fetched.lost_blobs) else 1)


def _fetch(settings: _RestoreSettings, site: Site, blob_id: str, advance: OnProgress) -> Fetched:
    if not re.fullmatch(BLOB_ID, blob_id):
        raise InputError("--from-walrus takes a blob id, as `moorlog status` showed it")
    if not settings.walrus_aggregator_url:
        raise InputError("MOORLOG_WALRUS_AGGREGATOR_URL is not set")
    with site.engine.connect() as db:
        ours = keys.read_secret(db)
    assert site.master_keys is not None
    with Walrus(settings) as walrus:
        return fetch(ours, site.bucket, walrus, blob_id, site.master_keys, advance)


def _print_move(move: Move) -> None:
    what = f"{move.owner}, index {move.from_index}"
    where = f"set aside: {what}" if move.to_index is None else f"moved: {what} -> {move.to_index}"
    click.echo(f"{where} (memory {move.id})" if move.id else where)


def _summary(restored: Restored) -> str:
    if not (restored.found or restored.logs):
        return "Nothing needed restoring."
    found = ", ".join(f"{count:,} {kind}" for kind, count in restored.found.items())
    done = f"Rebuilt {counted(restored.logs, 'log')}, and wrote {counted(restored.memories)}."
    left = "The audit is clean." if restored.audit.ok else "What is listed above is beyond repair."
    if restored.started_archive:
        done += " The archive was missing, and has been written anew from Postgres."
    return f"Found: {found or 'commits that Postgres lacked'}.\n{done} {left}"


def _about_unsigned_objects(restored: Restored) -> str:
    if restored.vouched:
        return f"\n{restored.vouched:,} unsigned objects were taken on trust, as release 0.1's."
    if not restored.audit.ok and any(NOT_VOUCHED in it.detail for it in restored.audit.warnings):
        return "\nIf release 0.1 did write the unsigned objects, run this with --trust-unsigned."
    return ""
