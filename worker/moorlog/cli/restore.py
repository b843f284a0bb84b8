"""`moorlog restore`"""

from itertools import chain, repeat

import click
import msgspec

from moorlog.archive.objects import NOT_VOUCHED
from moorlog.cli.audit import AuditSettings, open_site, print_findings, stages
from moorlog.cli.terminal import json_option
from moorlog.restore import restore as restoring
from moorlog.restore.restore import Move, Restored
from moorlog.settings import MasterKeySettings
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
@json_option
def restore(set_aside: bool, trust_unsigned: bool, as_json: bool) -> None:
    """Rebuild an empty, stale or damaged database from the archive and the chain.

    Also mends the archive from Postgres. Prints each index that moved, and exits 1 if anything is
    beyond repair. If it is interrupted, run it again.
    """
    # Moves are printed as they are read, since there may be millions.
    leads = chain([b'{"moved":['], repeat(b","))

    def print_json_move(move: Move) -> None:
        click.echo(next(leads) + msgspec.json.encode(move), nl=False)

    with open_site(_RestoreSettings.load()) as site, stages() as advance:
        on_move = print_json_move if as_json else _print_move
        restored = restoring.restore(
            site, on_move, advance, set_aside=set_aside, trust_unsigned=trust_unsigned
        )
    if as_json:
        click.echo(next(leads).rstrip(b",") + b"]," + msgspec.json.encode(restored)[1:])
    else:
        print_findings(restored.audit)
        click.echo(_summary(restored) + _about_unsigned_objects(restored))
    raise SystemExit(0 if restored.audit.ok else 1)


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
