"""Choosing a log on the command line: `--owner KEY`, or `--tenant TENANT --user NAME`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from solders.pubkey import Pubkey

from moorlog.cli.terminal import KEY

Command = Callable[..., None]

tenant_option = click.option("--tenant", metavar="TENANT", help="The tenant that --user is of.")
user_option = click.option("--user", metavar="NAME", help="A tenant's user, in place of an owner.")


def owner_options(
    help_text: str, *, required: bool = False, registers: bool = False
) -> Callable[[Command], Command]:
    """Adds all three options. The command gets one argument, `owner`, however it was chosen."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_owner(
            owner: Pubkey | None, tenant: str | None, user: str | None, **others: Any
        ) -> None:
            chosen = choose_owner(owner, tenant, user, registers=registers)
            if required and chosen is None:
                raise click.UsageError("give --owner KEY, or --tenant TENANT --user NAME")
            command(owner=chosen, **others)

        owner_option = click.option("--owner", type=KEY, help=help_text)
        return owner_option(tenant_option(user_option(with_owner)))

    return decorate


def choose_owner(
    owner: Pubkey | None, tenant: str | None, user: str | None, *, registers: bool = False
) -> Pubkey | None:
    """With `registers`, a name that is new becomes one of the tenant's users."""
    if tenant is None and user is None:
        return owner
    if owner is not None:
        raise click.UsageError("give an owner's key or --tenant and --user, but not both")
    if tenant is None or user is None:
        raise click.UsageError("--tenant and --user go together")
    # Imported here, so that `verify --owner` does not wait for the database's libraries to load.
    from moorlog.auth import tenants
    from moorlog.cli.opening import open_vault
    from moorlog.settings import VaultSettings

    vault = open_vault(VaultSettings.load())
    namespace = tenants.open_namespace(vault, tenant)
    return (
        tenants.register(vault, namespace, [user])[user] if registers else namespace.owner_of(user)
    )
