"""Comparing tenants and their users' names with the archive's copies, and restoring them.

Only copies that decrypt were put in the scratch tables, so those are right wherever the two differ.
"""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from moorlog.crypto.names import Name
from moorlog.store import names, tenants
from moorlog.store.database import run, stream
from moorlog.store.scratch import findings
from moorlog.store.tenants import Tenant

TENANT_IS_UNARCHIVED = """
    archived AND NOT EXISTS (
        SELECT FROM archived_tenants a WHERE a.id = t.id AND a.changed_at >= t.changed_at)
"""
_NAME_IS_UNARCHIVED = """
    archived AND NOT EXISTS (
        SELECT FROM archived_names a WHERE a.owner_pubkey = n.owner_pubkey
          AND (a.encrypted IS NOT NULL OR n.encrypted IS NULL))
"""
# The newest copy of each tenant that Postgres lacks, or holds changed, or with older caps.
_LOST_TENANTS = """
    SELECT * FROM (SELECT DISTINCT ON (id) * FROM archived_tenants ORDER BY id, changed_at DESC) a
    WHERE NOT EXISTS (
        SELECT FROM tenants t
        WHERE (t.id, t.label, t.namespace) = (a.id, a.label, a.namespace)
          AND (t.changed_at > a.changed_at
               OR (t.changed_at, t.max_users, t.max_bytes)
                  IS NOT DISTINCT FROM (a.changed_at, a.max_users, a.max_bytes)))
"""
# Where one side has a name and the other has it erased, the log's records decide, and not this.
_LOST_NAMES = f"""
    SELECT {names.COLUMNS} FROM (
        SELECT DISTINCT ON (owner_pubkey) * FROM archived_names
        ORDER BY owner_pubkey, encrypted NULLS LAST) a
    WHERE NOT EXISTS (
        SELECT FROM names n WHERE (n.owner_pubkey, n.tenant_id) = (a.owner_pubkey, a.tenant_id)
          AND (n.encrypted = a.encrypted) IS NOT false)
"""


def compare(db: Connection) -> None:
    each_tenant = "SELECT NULL, NULL, NULL, id, :detail"
    findings.add_each(
        db,
        "tenant",
        f"{each_tenant} FROM ({_LOST_TENANTS}) lost",
        detail="Postgres lacks it, or has another label, namespace or cap for it than the archive",
    )
    findings.add_each(
        db,
        "unarchived",
        f"{each_tenant} FROM tenants t WHERE {TENANT_IS_UNARCHIVED}",
        detail="the archive lacks it, or its latest caps",
    )
    counted = "SELECT NULL, NULL, NULL, tenant_id, format(:detail, count(*))"
    findings.add_each(
        db,
        "tenant",
        f"{counted} FROM ({_LOST_NAMES}) lost GROUP BY tenant_id",
        detail="Postgres lacks %s of its users' names, or holds them changed",
    )
    findings.add_each(
        db,
        "unarchived",
        f"{counted} FROM names n WHERE {_NAME_IS_UNARCHIVED} GROUP BY tenant_id",
        detail="the archive lacks %s of its users' names",
    )


def tenants_without_copy(db: Connection) -> list[Tenant]:
    sql = f"SELECT {tenants.COLUMNS} FROM tenants WHERE id NOT IN (SELECT id FROM archived_tenants)"
    return [Tenant(*row) for row in run(db, sql)]


def scan_names_without_copy(db: Connection) -> Iterator[Name]:
    rows = stream(
        db,
        f"""
        SELECT {names.COLUMNS} FROM names n
        WHERE encrypted IS NOT NULL AND NOT EXISTS (
            SELECT FROM archived_names a
            WHERE a.owner_pubkey = n.owner_pubkey AND a.encrypted IS NOT NULL)
        """,
    )
    return (Name(*row) for row in rows)


def restore(db: Connection) -> None:
    """Of two settings of a tenant's caps, the later wins."""
    run(
        db,
        f"""
        INSERT INTO tenants AS t ({tenants.COLUMNS}, archived)
        SELECT *, true FROM ({_LOST_TENANTS}) lost
        ON CONFLICT (id) DO UPDATE SET
            label = excluded.label, namespace = excluded.namespace,
            max_users = CASE WHEN t.changed_at > excluded.changed_at THEN t.max_users
                             ELSE excluded.max_users END,
            max_bytes = CASE WHEN t.changed_at > excluded.changed_at THEN t.max_bytes
                             ELSE excluded.max_bytes END,
            changed_at = greatest(t.changed_at, excluded.changed_at)
        """,
    )
    run(
        db,
        f"""
        INSERT INTO names ({names.COLUMNS}, archived) SELECT *, true FROM ({_LOST_NAMES}) lost
        ON CONFLICT (owner_pubkey) DO UPDATE
        SET tenant_id = excluded.tenant_id, encrypted = excluded.encrypted
        """,
    )


def drop_names(db: Connection, owners: Sequence[str]) -> None:
    run(db, "DELETE FROM names WHERE owner_pubkey = ANY(CAST(:owners AS text[]))", owners=owners)


def queue_lost_names(db: Connection) -> None:
    run(db, f"UPDATE names n SET archived = false WHERE {_NAME_IS_UNARCHIVED}")
