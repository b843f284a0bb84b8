"""Finding memories in one user's log by something other than their index."""

from collections.abc import Collection
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import run


def by_id(db: Connection, user_id: UUID, memory_ids: Collection[str]) -> dict[str, int]:
    """The index of each of these memories that the log holds."""
    rows = run(
        db,
        """
        SELECT leaf_hash, leaf_index FROM memories
        WHERE user_id = :user_id AND leaf_hash = ANY(CAST(:leaves AS bytea[]))
        """,
        user_id=user_id,
        leaves=list(map(bytes.fromhex, memory_ids)),
    )
    return {row.leaf_hash.hex(): row.leaf_index for row in rows}


def by_requests(db: Connection, user_id: UUID, request_keys: list[bytes]) -> list[int]:
    """The indices, in order, of those memories that were written under one of these keys."""
    found = run(
        db,
        """
        SELECT leaf_index FROM memories
        WHERE user_id = :user_id AND request_key = ANY(CAST(:request_keys AS bytea[]))
        """,
        user_id=user_id,
        request_keys=request_keys,
    )
    return sorted(found.scalars())


def superseded_among(db: Connection, user_id: UUID, memory_ids: Collection[str]) -> set[str]:
    """One index probe an id. Given the user as a condition, Postgres would scan their log."""
    found = run(
        db,
        """
        SELECT id FROM unnest(CAST(:ids AS text[])) id WHERE (
            SELECT bool_or(user_id = :user_id) FROM memories
            WHERE metadata ? 'supersedes' AND metadata -> 'supersedes' ? id)
        """,
        user_id=user_id,
        ids=list(memory_ids),
    )
    return set(found.scalars())
