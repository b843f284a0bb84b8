"""`moorlog import`, `export` and `prove`"""

import os
import sys
from typing import BinaryIO

import click
import msgspec
from solders.pubkey import Pubkey

from moorlog.chain.gateway import Gateway
from moorlog.cli.opening import open_vault
from moorlog.cli.terminal import KEY, json_option, print_json, progress_bar, progress_bars
from moorlog.errors import InputError, NoLogError
from moorlog.memory import proving, reading
from moorlog.memory.files import read_records
from moorlog.memory.importing import import_records
from moorlog.memory.vault import Vault
from moorlog.settings import ChainSettings, VaultSettings

_owner_option = click.option("--owner", type=KEY, required=True, help="The owner's public key.")


class _ProveSettings(VaultSettings, ChainSettings):
    pass


@click.command("import")
@click.argument("file", type=click.File("rb"))
@json_option
def import_(file: BinaryIO, as_json: bool) -> None:
    """Append the memories in FILE (- for standard input), in order.

    FILE is JSON Lines or CSV, with the fields owner, content and, optionally, metadata. Nothing is
    stored unless all of it is valid. Importing it again adds only what an interruption left out.
    """
    vault = open_vault(VaultSettings.load())
    with progress_bars() as bars:
        size = os.fstat(file.fileno()).st_size
        source = bars.wrap_file(file, size, description="Checking") if size else file
        storing = bars.add_task("Storing", total=None)
        imported = import_records(
            vault,
            read_records(source),
            lambda done, total: bars.update(storing, completed=done, total=total),
        )
    if as_json:
        print_json(imported)
    else:
        held = imported.memories - imported.added
        rest = f"; {held:,} were there from an earlier import of this file" if held else ""
        click.echo(f"Imported {imported.added:,} memories{rest}.")


@click.command()
@_owner_option
def export(owner: Pubkey) -> None:
    """Print an owner's memories, in order, as JSON Lines."""
    vault = open_vault(VaultSettings.load())
    total = _count(vault, owner)
    with progress_bar("Exporting") as advance:
        for view in reading.read_log(vault, owner):
            sys.stdout.buffer.write(msgspec.json.encode(view) + b"\n")
            advance(view.leaf_index + 1, total)
    sys.stdout.buffer.flush()


@click.command()
@_owner_option
@click.option("--index", type=click.IntRange(min=0), required=True, help="Counted from 0.")
def prove(owner: Pubkey, index: int) -> None:
    """Print the proof bundle of one memory, as JSON. It holds the memory's text."""
    settings = _ProveSettings.load()
    vault = open_vault(settings)
    if index >= (total := _count(vault, owner)):
        raise InputError(f"there is no index {index}: the log of {owner} holds {total:,} memories")
    (view,) = reading.read_page(vault, owner, index, 1)
    with Gateway.of(settings) as gateway:
        bundle = proving.prove(vault, gateway, settings.program, owner, view)
    click.echo(bundle.to_json().encode())


def _count(vault: Vault, owner: Pubkey) -> int:
    if (count := reading.count(vault, owner)) is None:
        raise NoLogError(owner)
    return count
