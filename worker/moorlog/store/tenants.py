"""Tenants. Their keys are rows of `api_keys`, and their suspensions rows of `suspensions`.

In both of those tables, a tenant's id stands where an owner's key otherwise does.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection

from moorlog.store import access
from moorlog.store.database import run
from moorlog.store.rows import Rows

# No owner's key and no tenant's label has a colon.
ID_PREFIX = "tenant:"

COLUMNS = "id, label, namespace, created_at, max_users, max_bytes, changed_at"
_STORED_BYTES = """
    SELECT CAST(coalesce(sum(stored_bytes), 0) AS bigint)
    FROM names JOIN users USING (owner_pubkey) WHERE tenant_id = tenants.id
"""


class Tenant(msgspec.Struct, frozen=True):
    id: str
    label: str  # what the operator calls it
    namespace: bytes  # encrypted
    created_at: datetime
    max_users: int
    max_bytes: int | None
    changed_at: datetime  # of two copies of the caps, a restore takes the later


class Summary(msgspec.Struct, frozen=True, rename="camel"):
    tenant: str
    id: str
    users: int
    max_users: int
    stored_bytes: int
    max_bytes: int | None
    live_keys: list[str]
    suspended: bool
    created_at: datetime


def is_id(holder: str) -> bool:
    return holder.startswith(ID_PREFIX)


def add(
    db: Connection,
    tenant_id: str,
    label: str,
    namespace: bytes,
    max_users: int,
    max_bytes: int | None,
) -> bool:
    """False if the label is taken.

    No constraint says so, since a restore must keep both of two tenants that got the same label,
    one before a loss and one after.
    """
    run(db, "SELECT pg_advisory_xact_lock(hashtext('moorlog new tenant'))")
    added = run(
        db,
        """
        INSERT INTO tenants (id, label, namespace, max_users, max_bytes)
        SELECT :id, :label, :namespace, :max_users, :max_bytes
        WHERE NOT EXISTS (SELECT FROM tenants WHERE label = :label)
        """,
        id=tenant_id,
        label=label,
        namespace=namespace,
        max_users=max_users,
        max_bytes=max_bytes,
    )
    return added.rowcount == 1


def find(db: Connection, label_or_id: str) -> list[Tenant]:
    sql = f"SELECT {COLUMNS} FROM tenants WHERE id = :given OR label = :given ORDER BY created_at"
    return [Tenant(*row) for row in run(db, sql, given=label_or_id)]


def summarize(db: Connection) -> list[Summary]:
    """Oldest first. It reads every named user."""
    rows = run(
        db,
        f"""
        SELECT label, id, user_count, max_users, ({_STORED_BYTES}), max_bytes,
               ARRAY(SELECT id FROM api_keys WHERE owner_pubkey = tenants.id AND revoked_at IS NULL
                     ORDER BY created_at),
               EXISTS (SELECT FROM suspensions
                       WHERE owner_pubkey = tenants.id AND lifted_at IS NULL),
               created_at
        FROM tenants ORDER BY created_at, id
        """,
    )
    found = (Summary(*row) for row in rows)
    return [msgspec.structs.replace(it, created_at=it.created_at.astimezone(UTC)) for it in found]


def set_caps(db: Connection, tenant_id: str, max_users: int, max_bytes: int | None) -> None:
    access.lock(db, tenant_id)
    run(
        db,
        """
        UPDATE tenants SET max_users = :max_users, max_bytes = :max_bytes, archived = false,
                           changed_at = greatest(now(), changed_at + interval '1 microsecond')
        WHERE id = :id
        """,
        id=tenant_id,
        max_users=max_users,
        max_bytes=max_bytes,
    )
    recount(db, tenant_id)


def recount(db: Connection, tenant_id: str) -> None:
    """Count the tenant's users and bytes afresh. Its writes wait until the caller commits."""
    access.lock(db, tenant_id)
    run(db, "SELECT FROM tenants WHERE id = :id FOR NO KEY UPDATE", id=tenant_id)
    run(
        db,
        f"""
        UPDATE tenants SET counted_bytes = ({_STORED_BYTES}),
                           user_count = (SELECT count(*) FROM names WHERE tenant_id = :id)
        WHERE id = :id
        """,
        id=tenant_id,
    )


def ids(db: Connection) -> Sequence[str]:
    return run(db, "SELECT id FROM tenants ORDER BY id").scalars().all()


def unarchived(db: Connection, limit: int) -> list[Tenant]:
    sql = f"SELECT {COLUMNS} FROM tenants WHERE NOT archived ORDER BY id LIMIT :limit"
    return [Tenant(*row) for row in run(db, sql, limit=limit)]


def mark_archived(db: Connection, archived: Sequence[Tenant]) -> None:
    """One whose caps changed since it was read stays unarchived."""
    if not archived:
        return
    states = ((each.id, each.changed_at) for each in archived)
    seen = Rows("seen", "tenant_id text, was_changed_at timestamptz", states)
    run(
        db,
        f"""
        UPDATE tenants SET archived = true FROM {seen}
        WHERE id = tenant_id AND changed_at = was_changed_at
        """,
        **seen.values,
    )
