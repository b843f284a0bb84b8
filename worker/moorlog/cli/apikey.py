"""`moorlog apikey`"""

import click
from solders.pubkey import Pubkey

from moorlog.auth import api_keys
from moorlog.cli.opening import open_vault
from moorlog.cli.owners import owner_options
from moorlog.cli.terminal import can_erase_option, json_option, print_json
from moorlog.errors import InputError
from moorlog.settings import VaultSettings


@click.group()
def apikey() -> None:
    """Create, list and revoke API keys."""


@apikey.command()
@owner_options("Whose log the key opens.", required=True, registers=True)
@can_erase_option
@json_option
def create(owner: Pubkey, can_erase: bool, as_json: bool) -> None:
    """Print a new key, this once. Its owner may sign in from now on, even with sign-up closed."""
    created = api_keys.create(open_vault(VaultSettings.load()), owner, can_erase=can_erase)
    if as_json:
        print_json(created)
    else:
        click.echo(created.key)


@apikey.command("list")
@owner_options("Only this owner's keys.")
@json_option
def list_(owner: Pubkey | None, as_json: bool) -> None:
    """Print each key's id, owner, time of creation and state."""
    keys = api_keys.list_keys(open_vault(VaultSettings.load()), owner)
    if as_json:
        print_json({"keys": keys})
        return
    for key in keys:
        state = "revoked" if key.revoked_at else "live" + ", can erase" * key.can_erase
        click.echo(f"{key.id}  {key.owner:44}  {key.created_at:%Y-%m-%dT%H:%M:%SZ}  {state}")


@apikey.command()
@click.argument("key_id", metavar="ID")
def revoke(key_id: str) -> None:
    """Revoke a key at once, with all that were made with it, and theirs.

    ID is as `list` prints it, or the whole key.
    """
    key_id = api_keys.id_of(key_id.strip())
    revoked = api_keys.revoke(open_vault(VaultSettings.load()), key_id, owner=None)
    if revoked is None:
        raise InputError("there is no such key: `moorlog apikey list` prints their ids")
    click.echo(f"Revoked key {key_id}.")
    for descendant in revoked:
        if descendant != key_id:
            click.echo(f"Revoked key {descendant}, which came from it.")
