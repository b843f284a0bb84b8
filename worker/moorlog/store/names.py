"""The names of tenants' users, encrypted. A row is also what makes an owner a tenant's user."""

from collections.abc import Iterable

from sqlalchemy import Connection

from moorlog.crypto.names import Name
from moorlog.store.database import run
from moorlog.store.rows import Rows

COLUMNS = "owner_pubkey, tenant_id, encrypted"


def add(db: Connection, tenant_id: str, names: Iterable[Name]) -> int | None:
    """Add those that are new or were erased. If that passes the cap, it returns the cap: roll back.

    The tenant's row stays locked until the commit, so no two callers take the last place.
    """
    given = Rows("given", "owner text, encrypted bytea", ((it.owner, it.encrypted) for it in names))
    return run(
        db,
        f"""
        WITH named_again AS (
            UPDATE names SET encrypted = given.encrypted, archived = false FROM {given}
            WHERE owner_pubkey = owner AND names.encrypted IS NULL
        ), added AS (
            INSERT INTO names ({COLUMNS}) SELECT owner, :tenant_id, encrypted FROM {given}
            WHERE NOT EXISTS (SELECT FROM names WHERE owner_pubkey = owner)
            ORDER BY 1 ON CONFLICT DO NOTHING RETURNING owner_pubkey AS owner
        ), gained (users, size) AS (
            SELECT count(*), sum((SELECT stored_bytes FROM users WHERE owner_pubkey = owner))
            FROM added
        )
        UPDATE tenants SET user_count = user_count + gained.users,
                           counted_bytes = counted_bytes + coalesce(gained.size, 0)
        FROM gained WHERE id = :tenant_id AND gained.users > 0
        RETURNING CASE WHEN user_count > max_users THEN max_users END
        """,
        tenant_id=tenant_id,
        **given.values,
    ).scalar()


def read_page(db: Connection, tenant_id: str, after: str, limit: int) -> list[tuple[Name, int]]:
    """Each name and the length of its log, in the order of their owners."""
    rows = run(
        db,
        f"""
        SELECT {COLUMNS},
               coalesce((SELECT leaf_count FROM users WHERE owner_pubkey = names.owner_pubkey), 0)
        FROM names WHERE tenant_id = :tenant_id AND owner_pubkey > :after AND encrypted IS NOT NULL
        ORDER BY owner_pubkey LIMIT :limit
        """,
        tenant_id=tenant_id,
        after=after,
        limit=limit,
    )
    return [(Name(*name), length) for *name, length in rows]


def take_unarchived(db: Connection, limit: int) -> list[Name]:
    """They count as archived once the caller commits."""
    rows = run(
        db,
        f"""
        UPDATE names SET archived = true WHERE owner_pubkey = ANY(ARRAY(
            SELECT owner_pubkey FROM names WHERE NOT archived ORDER BY owner_pubkey
            LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING {COLUMNS}
        """,
        limit=limit,
    )
    return [Name(*row) for row in rows]
