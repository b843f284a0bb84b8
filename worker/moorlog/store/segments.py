"""The segments that this database has written, so that an audit can tell when one goes missing."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import run


def add(db: Connection, name: str, has_keys: bool, runs: Sequence[tuple[UUID, int, int]]) -> None:
    """Each run is a user's id, and the span of that log that the segment holds."""
    run(
        db,
        """
        INSERT INTO segments (name, has_keys, user_ids, from_counts, to_counts)
        VALUES (:name, :has_keys, CAST(:user_ids AS uuid[]), CAST(:from_counts AS bigint[]),
                CAST(:to_counts AS bigint[]))
        ON CONFLICT DO NOTHING  -- a restore may have noted it first
        """,
        name=name,
        has_keys=has_keys,
        user_ids=[user_id for user_id, _, _ in runs],
        from_counts=[start for _, start, _ in runs],
        to_counts=[end for _, _, end in runs],
    )


def has(db: Connection, name: str) -> bool:
    return bool(run(db, "SELECT true FROM segments WHERE name = :name", name=name).scalar())


def has_any(db: Connection) -> bool:
    return bool(run(db, "SELECT EXISTS (SELECT FROM segments)").scalar())
