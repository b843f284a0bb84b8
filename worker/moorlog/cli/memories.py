"""`moorlog import`, `export` and `prove`"""

import os
import sys
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import BinaryIO
from zoneinfo import ZoneInfo

import click
import msgspec
from solders.pubkey import Pubkey

from moorlog.auth import tenants
from moorlog.chain.gateway import Gateway
from moorlog.cli.opening import open_vault
from moorlog.cli.owners import owner_options
from moorlog.cli.terminal import KEY, json_option, print_json, progress_bar, progress_bars
from moorlog.errors import InputError, NoLogError
from moorlog.memory import proving, reading
from moorlog.memory.destination import Destination
from moorlog.memory.earlier_proofs import prove_earlier
from moorlog.memory.files import read_records
from moorlog.memory.foreign_files import SOURCES
from moorlog.memory.importing import Plan, plan_import
from moorlog.memory.log_header import prove_log
from moorlog.memory.vault import Vault
from moorlog.settings import ChainSettings, VaultSettings
from moorlog.wording import counted

_owner_option = owner_options("The owner's public key.", required=True)


class _ProveSettings(VaultSettings, ChainSettings):
    pass


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise click.BadParameter("give a name such as UTC or Europe/Paris") from None


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--owner", type=KEY, help="The owner of records that name none.")
@click.option("--tenant", metavar="TENANT", help="Records name their logs by this tenant's users.")
@click.option("--user", metavar="NAME", help="With --tenant, the user of records that name none.")
@click.option("--from", "source", type=click.Choice(list(SOURCES)), help="What wrote the file.")
@click.option("--time-zone", type=_zone, metavar="ZONE", help="For times that name no zone.")
@click.option("--dry-run", is_flag=True, help="Say what would be added, and store nothing.")
@json_option
def import_(
    file: BinaryIO,
    owner: Pubkey | None,
    tenant: str | None,
    user: str | None,
    source: str | None,
    time_zone: ZoneInfo | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Append the memories in FILE (- for standard input) that their logs don't hold yet.

    FILE is JSON, JSON Lines, CSV or TSV, with the field content and, optionally, owner or user,
    metadata, created_at, space and key. Other fields become metadata. It may also be what `export`
    printed. Nothing is stored unless all of it is valid.
    """
    if owner is not None and (tenant is not None or user is not None):
        raise click.UsageError("give --owner or --tenant, but not both")
    if user is not None and tenant is None:
        raise click.UsageError("--user needs --tenant")
    vault = open_vault(VaultSettings.load())
    namespace = None if tenant is None else tenants.open_namespace(vault, tenant)
    destination = Destination(owner, namespace, user)
    with ExitStack() as cleanup:
        with progress_bars() as bars:
            size = os.fstat(file.fileno()).st_size
            watched = bars.wrap_file(file, size, description="Checking") if size else file
            once = lru_cache(maxsize=100)(_note)
            records = read_records(watched, destination, source=source, zone=time_zone, note=once)
            waiting = partial(_note, "waiting for another import to end")
            plan = cleanup.enter_context(plan_import(vault, records, waiting))
        if plan.erased:
            _note(f"left out {counted(plan.erased)} that the file gives as erased")
        if plan.missing_successors:
            count = counted(plan.missing_successors)
            _note(f"what superseded {count} of the file is neither in the file nor in the log")
        if namespace:
            plan.require_room(namespace.tenant_id)
        if dry_run:
            (_preview_as_json if as_json else _preview)(plan)
            return
        if namespace:
            for names in plan.users():
                tenants.register(vault, namespace, names)
        with progress_bar("Storing") as advance:
            imported = plan.store(advance)
    if as_json:
        print_json(imported)
    else:
        click.echo(f"Imported {_outcome(imported.memories, imported.added)}.")


def _note(text: str) -> None:
    click.echo(f"Note: {text}", err=True)


def _preview(plan: Plan) -> None:
    for log in plan.reports():
        whose = f"user {log.user!r}" if log.user else log.owner
        click.echo(f"{whose}: would add {_outcome(log.memories, log.added)}")
    click.echo(f"Would import {_outcome(plan.memories, plan.new)}. Nothing was stored.")


def _preview_as_json(plan: Plan) -> None:
    """Written piece by piece, since there may be millions of logs."""
    click.echo(f'{{"memories":{plan.memories},"added":{plan.new},"logs":[', nl=False)
    for number, log in enumerate(plan.reports()):
        click.echo(b"," * (number > 0) + msgspec.json.encode(log), nl=False)
    click.echo("]}")


def _outcome(total: int, added: int) -> str:
    held = total - added
    rest = f"; {held:,} {'was' if held == 1 else 'were'} there already" if held else ""
    return counted(added) + rest


@click.command()
@_owner_option
@click.option("--proofs", is_flag=True, help="Begin with a line that lets `verify` check the log.")
def export(owner: Pubkey, proofs: bool) -> None:
    """Print an owner's memories, in order, as JSON Lines that `import` takes."""
    settings = (_ProveSettings if proofs else VaultSettings).load()
    vault = open_vault(settings)
    total = _count(vault, owner)
    if isinstance(settings, ChainSettings):
        header = prove_log(vault, settings.program, owner)
        sys.stdout.buffer.write(msgspec.json.encode(header) + b"\n")
    opening = b'{"owner":"%b",' % str(owner).encode()
    with progress_bar("Exporting") as advance:
        for view in reading.read_log(vault, owner):
            sys.stdout.buffer.write(opening + msgspec.json.encode(view)[1:] + b"\n")
            advance(view.leaf_index + 1, total)
    sys.stdout.buffer.flush()


@click.command()
@_owner_option
@click.option("--index", type=click.IntRange(min=0), required=True, help="Counted from 0.")
def prove(owner: Pubkey, index: int) -> None:
    """Print the proof bundle of one memory, as JSON. It holds the memory's text.

    With the settings of a registry that `reanchor` has left, the bundle is for that registry.
    """
    settings = _ProveSettings.load()
    vault = open_vault(settings)
    if index >= (total := _count(vault, owner)):
        raise InputError(f"there is no index {index}: the log of {owner} holds {counted(total)}")
    view = reading.whole(reading.read_page(vault, owner, index, 1)[0])
    with Gateway.of(settings) as gateway:
        question = vault, gateway, settings.program, owner, view
        bundle = prove_earlier(*question) or proving.prove(*question)
    click.echo(bundle.to_json().encode())


def _count(vault: Vault, owner: Pubkey) -> int:
    if (count := reading.count(vault, owner)) is None:
        raise NoLogError(owner)
    return count
