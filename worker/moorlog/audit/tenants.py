"""Checking tenants and their users' names, which takes the master key."""

from collections import Counter
from collections.abc import Iterator

from sqlalchemy import Connection

from moorlog.crypto.keys import RootSecret
from moorlog.crypto.names import Name, Namespace
from moorlog.errors import DamageError
from moorlog.store.scratch import findings, tenants
from moorlog.store.tenants import Tenant


def check_tenants(db: Connection, secret: RootSecret) -> None:
    """A row is compared with the archive's copy. One that has no copy is decrypted instead."""
    tenants.compare(db)
    for tenant in tenants.tenants_without_copy(db):
        if not decrypts(tenant, secret):
            findings.add(db, "tenant", "its namespace does not decrypt", name=tenant.id)
    for tenant_id, count in Counter(it.tenant_id for it in unreadable_names(db, secret)).items():
        detail = f"{count:,} of its users' names {'does' if count == 1 else 'do'} not decrypt"
        findings.add(db, "tenant", detail, name=tenant_id)


def unreadable_names(db: Connection, secret: RootSecret) -> Iterator[Name]:
    return (name for name in tenants.scan_names_without_copy(db) if not decrypts(name, secret))


def decrypts(record: Tenant | Name, secret: RootSecret) -> bool:
    try:
        if isinstance(record, Name):
            record.open(secret)
        else:
            Namespace.open(secret, record.id, record.label, record.namespace)
    except DamageError:
        return False
    return True
