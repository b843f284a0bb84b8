"""`moorlog erase`"""

import sys

import click
from solders.pubkey import Pubkey

from moorlog.cli.opening import open_vault
from moorlog.cli.owners import owner_options
from moorlog.cli.terminal import json_option, print_json
from moorlog.errors import NoLogError
from moorlog.memory import erasing, reading
from moorlog.settings import VaultSettings
from moorlog.wording import counted


@click.command()
@owner_options("Whose memories to erase.", required=True)
@click.option("--id", "ids", multiple=True, metavar="ID", help="A memory. More ids may follow.")
@click.argument("more_ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "everything", is_flag=True, help="Every memory, and a named user's name.")
@click.option("--yes", is_flag=True, help="Don't ask first.")
@json_option
def erase(
    owner: Pubkey,
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    everything: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Destroy memories for good, and append a record of that. On a terminal it asks first."""
    if bool(ids) == everything or (everything and more_ids):
        raise click.UsageError("give either --id ID... or --all")
    vault, chosen = open_vault(VaultSettings.load()), list(dict.fromkeys(ids + more_ids))
    if not reading.is_known(vault, owner):
        raise NoLogError(owner)
    what = f"{'every memory' if everything else counted(len(chosen))} of {owner}"
    if not yes and sys.stdin.isatty():
        click.confirm(f"Erase {what}? Nothing can undo it", abort=True, err=True)
    record = erasing.erase_all(vault, owner) if everything else erasing.erase(vault, owner, chosen)
    if as_json:
        print_json(record)
    else:
        click.echo(f"Erased {what}. The record is memory {record.leaf_index}, {record.id}.")
        click.echo("The next sweep destroys the archive's keys, and anchors the record.")
