"""`moorlog tenant`"""

import click
from rich.table import Column, Table

from moorlog.auth import tenants
from moorlog.auth.tenants import DEFAULT_MAX_USERS, Credentials
from moorlog.cli.opening import open_database, open_vault
from moorlog.cli.terminal import can_erase_option, console, json_option, print_json
from moorlog.errors import InputError
from moorlog.settings import DatabaseSettings, VaultSettings
from moorlog.store import suspensions
from moorlog.store.tenants import Summary, set_caps, summarize
from moorlog.wording import counted

_CAP = click.IntRange(0, 2**62)
_USERS_HELP = "The most users that it may have. Each costs the payer an account's rent."

_label_argument = click.argument("label", metavar="TENANT")
_max_bytes_option = click.option(
    "--max-bytes", type=_CAP, metavar="N", help="The most that all its users together may store."
)


@click.group()
def tenant() -> None:
    """Manage tenants: backends that each serve many named users with one key."""


@tenant.command()
@_label_argument
@click.option(
    "--max-users",
    type=_CAP,
    metavar="N",
    default=DEFAULT_MAX_USERS,
    show_default=True,
    help=_USERS_HELP,
)
@_max_bytes_option
@can_erase_option
@json_option
def create(
    label: str, max_users: int, max_bytes: int | None, can_erase: bool, as_json: bool
) -> None:
    """Print a new tenant's namespace and service key. The key is never shown again."""
    vault = open_vault(VaultSettings.load())
    credentials = tenants.create(vault, label, max_users, max_bytes, can_erase=can_erase)
    _print_credentials(credentials, as_json)


@tenant.command()
@_label_argument
@can_erase_option
@json_option
def key(label: str, can_erase: bool, as_json: bool) -> None:
    """Print the namespace and one more service key. `moorlog apikey revoke` ends an old one."""
    vault = open_vault(VaultSettings.load())
    _print_credentials(tenants.add_key(vault, label, can_erase=can_erase), as_json)


@tenant.command("list")
@json_option
def list_(as_json: bool) -> None:
    """Print each tenant's users and bytes beside its caps, and the ids of its live keys."""
    with open_database(DatabaseSettings.load()).connect() as db:
        found = summarize(db)
    if as_json:
        print_json({"tenants": found})
    else:
        console().print(_table(found))


@tenant.command()
@_label_argument
@click.option("--max-users", type=_CAP, metavar="N", help=_USERS_HELP)
@_max_bytes_option
@click.option("--no-max-bytes", is_flag=True, help="Take the cap on bytes away.")
def cap(label: str, max_users: int | None, max_bytes: int | None, no_max_bytes: bool) -> None:
    """Change a tenant's caps. One that is lowered removes nothing, and only refuses more."""
    if no_max_bytes and max_bytes is not None:
        raise click.UsageError("give --max-bytes or --no-max-bytes, but not both")
    if max_users is None and max_bytes is None and not no_max_bytes:
        raise click.UsageError("give --max-users, --max-bytes or --no-max-bytes")
    with open_database(DatabaseSettings.load()).begin() as db:
        found = tenants.find(db, label)
        max_users = found.max_users if max_users is None else max_users
        max_bytes = found.max_bytes if max_bytes is None and not no_max_bytes else max_bytes
        set_caps(db, found.id, max_users, max_bytes)
    size = "any number of" if max_bytes is None else f"{max_bytes:,}"
    click.echo(f"{label} may have {counted(max_users, 'user')}, and {size} bytes.")


@tenant.command()
@_label_argument
def suspend(label: str) -> None:
    """Refuse every request of a tenant and of its users, at once. Their logs are kept."""
    with open_database(DatabaseSettings.load()).begin() as db:
        is_new = suspensions.suspend(db, tenants.find(db, label).id)
    click.echo(f"Suspended {label}." if is_new else f"{label} was suspended already.")


@tenant.command()
@_label_argument
def resume(label: str) -> None:
    """Lift a tenant's suspension. Its keys and tokens work again."""
    with open_database(DatabaseSettings.load()).begin() as db:
        if not suspensions.lift(db, tenants.find(db, label).id):
            raise InputError(f"{label} is not suspended: `moorlog tenant list` says who is")
    click.echo(f"Lifted the suspension of {label}.")


def _print_credentials(credentials: Credentials, as_json: bool) -> None:
    if as_json:
        print_json(credentials)
    else:
        click.echo(f"MOORLOG_NAMESPACE={credentials.namespace}\nMOORLOG_API_KEY={credentials.key}")


def _table(found: list[Summary]) -> Table:
    counts = [Column(name, justify="right") for name in ("Users", "Bytes")]
    keys = Column("Live keys", min_width=16)
    table = Table(
        Column("Tenant", overflow="fold"), *counts, "State", keys, box=None, pad_edge=False
    )
    for each in found:
        of_cap = "" if each.max_bytes is None else f" of {each.max_bytes:,}"
        table.add_row(
            each.tenant,
            f"{each.users:,} of {each.max_users:,}",
            f"{each.stored_bytes:,}{of_cap}",
            "suspended" if each.suspended else "active",
            " ".join(each.live_keys),
        )
    return table
