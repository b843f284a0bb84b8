"""Users: one for each owner, made at the first write."""

from collections.abc import Collection
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.hashes import user_id_of
from moorlog.store.database import run
from moorlog.store.rows import Rows


def add(db: Connection, owners: Collection[Pubkey]) -> None:
    """Give each new owner a user and an empty log."""
    new = Rows("given", "id uuid, owner text", ((user_id_of(each), str(each)) for each in owners))
    run(
        db,
        f"""
        WITH added AS (
            INSERT INTO users (id, owner_pubkey) SELECT * FROM {new} ORDER BY 1
            ON CONFLICT DO NOTHING RETURNING id
        )
        INSERT INTO logs (user_id) SELECT id FROM added
        """,
        **new.values,
    )


def lock(db: Connection, user_ids: Collection[UUID]) -> dict[UUID, int]:
    """Keep other writers off these logs until commit, and return their lengths."""
    rows = run(
        db,
        """
        SELECT id, leaf_count FROM users WHERE id = ANY(CAST(:ids AS uuid[]))
        ORDER BY id FOR NO KEY UPDATE
        """,
        ids=list(user_ids),
    )
    return {row.id: row.leaf_count for row in rows}


def leaf_count(db: Connection, user_id: UUID) -> int | None:
    return run(db, "SELECT leaf_count FROM users WHERE id = :id", id=user_id).scalar()


def old_count(db: Connection, user_id: UUID) -> int:
    """Below this index, Postgres or the archive may hold memories as release 0.1 encrypted them."""
    return run(db, "SELECT old_count FROM users WHERE id = :id", id=user_id).scalar() or 0


def stored_bytes(db: Connection, user_id: UUID) -> int:
    return run(db, "SELECT stored_bytes FROM users WHERE id = :id", id=user_id).scalar() or 0


def totals(db: Connection) -> tuple[int, int]:
    """How many users there are, and how many memories. It reads every user."""
    users, memories = run(db, "SELECT count(*), coalesce(sum(leaf_count), 0) FROM users").one()
    return users, int(memories)
