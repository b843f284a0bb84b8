"""`moorlog owner`"""

import click
from solders.pubkey import Pubkey

from moorlog.cli.opening import open_database
from moorlog.cli.owners import choose_owner, tenant_option, user_option
from moorlog.cli.terminal import KEY, json_option, print_json
from moorlog.errors import InputError
from moorlog.settings import DatabaseSettings
from moorlog.store import sign_ins, suspensions, tenants


@click.group("owner")
def owners() -> None:
    """Suspend an owner, let them back in, and see who is suspended."""


@owners.command()
@click.argument("key", metavar="[OWNER]", type=KEY, required=False)
@tenant_option
@user_option
def suspend(key: Pubkey | None, tenant: str | None, user: str | None) -> None:
    """Refuse every request and sign-in of OWNER's, at once. Their log is kept, and anchored."""
    owner = _choose(key, tenant, user)
    with open_database(DatabaseSettings.load()).begin() as db:
        is_new = suspensions.suspend(db, str(owner))
        is_known = sign_ins.is_known(db, str(owner))
    click.echo(f"Suspended {owner}." if is_new else f"{owner} was suspended already.")
    if not is_known:
        click.echo("This owner has no log, key or sign-up here: check the address.", err=True)


@owners.command()
@click.argument("key", metavar="[OWNER]", type=KEY, required=False)
@tenant_option
@user_option
def resume(key: Pubkey | None, tenant: str | None, user: str | None) -> None:
    """Lift OWNER's suspension. Their keys and sign-ins work again."""
    owner = _choose(key, tenant, user)
    with open_database(DatabaseSettings.load()).begin() as db:
        if not suspensions.lift(db, str(owner)):
            raise InputError(f"{owner} is not suspended: `moorlog owner suspended` says who is")
    click.echo(f"Lifted the suspension of {owner}.")


@owners.command()
@json_option
def suspended(as_json: bool) -> None:
    """Print each suspended owner, and since when."""
    with open_database(DatabaseSettings.load()).connect() as db:
        found = [each for each in suspensions.in_force(db) if not tenants.is_id(each.owner)]
    if as_json:
        print_json({"suspended": found})
        return
    for each in found:
        click.echo(f"{each.owner:44}  {each.suspended_at:%Y-%m-%dT%H:%M:%SZ}")


def _choose(key: Pubkey | None, tenant: str | None, user: str | None) -> Pubkey:
    if (owner := choose_owner(key, tenant, user)) is None:
        raise click.UsageError("give OWNER, or --tenant TENANT --user NAME")
    return owner
