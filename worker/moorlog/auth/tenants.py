"""Tenants: backends that each serve many named users with one service key."""

import re
import secrets
from collections.abc import Iterable

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.auth import api_keys
from moorlog.crypto.keys import RootSecret
from moorlog.crypto.names import Namespace
from moorlog.errors import InputError
from moorlog.memory.vault import Vault
from moorlog.protocol.owners import NAMESPACE_SIZE
from moorlog.protocol.views import UserPage, UserView
from moorlog.store import names, tenants
from moorlog.store.planning import prefer_indexes
from moorlog.store.tenants import Tenant
from moorlog.wording import counted

# Each user costs the payer an account's rent, so this bounds what a leaked key can spend.
DEFAULT_MAX_USERS = 120_000

_LABEL = re.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class Credentials(msgspec.Struct, frozen=True, rename="camel"):
    """What a tenant's backend is given."""

    namespace: str
    key_id: str
    key: str


def create(
    vault: Vault,
    label: str,
    max_users: int = DEFAULT_MAX_USERS,
    max_bytes: int | None = None,
    *,
    can_erase: bool = False,
) -> Credentials:
    if not _LABEL.fullmatch(label):
        raise InputError("a tenant is called by 1 to 64 letters, digits, dots, - and _")
    tenant_id = tenants.ID_PREFIX + secrets.token_hex(8)
    namespace = Namespace(tenant_id, secrets.token_bytes(NAMESPACE_SIZE))
    encrypted = namespace.encrypt(vault.secret, label)
    with vault.engine.begin() as db:
        if not tenants.add(db, tenant_id, label, encrypted, max_users, max_bytes):
            raise InputError(f"{label} exists already: `moorlog tenant key` gives it another key")
        key = api_keys.add(db, vault.secret, tenant_id, can_erase=can_erase)
    return Credentials(namespace.key.hex(), key.id, key.key)


def add_key(vault: Vault, label: str, *, can_erase: bool = False) -> Credentials:
    namespace = open_namespace(vault, label)
    with vault.engine.begin() as db:
        key = api_keys.add(db, vault.secret, namespace.tenant_id, can_erase=can_erase)
    return Credentials(namespace.key.hex(), key.id, key.key)


def find(db: Connection, label_or_id: str) -> Tenant:
    is_valid = _LABEL.fullmatch(label_or_id.removeprefix(tenants.ID_PREFIX))
    match tenants.find(db, label_or_id) if is_valid else []:
        case []:
            raise InputError("there is no such tenant: `moorlog tenant list` prints them")
        case [tenant]:
            return tenant
        case several:
            choices = " or ".join(each.id for each in several)
            raise InputError(f"a restore left several tenants called {label_or_id}: give {choices}")


def namespace_of(secret: RootSecret, tenant: Tenant) -> Namespace:
    return Namespace.open(secret, tenant.id, tenant.label, tenant.namespace)


def open_namespace(vault: Vault, label_or_id: str) -> Namespace:
    with vault.connect() as db:
        return namespace_of(vault.secret, find(db, label_or_id))


def register(vault: Vault, namespace: Namespace, users: Iterable[str]) -> dict[str, Pubkey]:
    """Make these names users of the tenant, all or none, and return their owners."""
    owners = {name: namespace.owner_of(name) for name in users}
    encrypted = [namespace.encrypt_name(vault.secret, name) for name in owners]
    with vault.engine.begin() as db:
        prefer_indexes(db)
        if (cap := names.add(db, namespace.tenant_id, encrypted)) is not None:
            raise InputError(
                f"this would pass the tenant's cap of {counted(cap, 'user')}: "
                "raise it with `moorlog tenant cap`"
            )
    return owners


def list_users(vault: Vault, tenant_id: str, cursor: str, limit: int) -> UserPage:
    with vault.connect() as db:
        found = names.read_page(db, tenant_id, cursor, limit + 1)
    users = [UserView(it.open(vault.secret), it.owner, length) for it, length in found[:limit]]
    return UserPage(users, users[-1].owner if found[limit:] else None)
