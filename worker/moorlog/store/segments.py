"""The segments that this database has written, so that an audit can tell when one goes missing."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import run


def add(
    db: Connection, name: str, key_file: str | None, runs: Sequence[tuple[UUID, int, int]]
) -> None:
    """Each run is a user's id, and the span of that log that the segment holds."""
    run(
        db,
        """
        INSERT INTO segments (name, key_file, user_ids, from_counts, to_counts)
        VALUES (:name, :key_file, CAST(:user_ids AS uuid[]), CAST(:from_counts AS bigint[]),
                CAST(:to_counts AS bigint[]))
        ON CONFLICT DO NOTHING  -- a restore may have noted it first
        """,
        name=name,
        key_file=key_file,
        user_ids=[user_id for user_id, _, _ in runs],
        from_counts=[start for _, start, _ in runs],
        to_counts=[end for _, _, end in runs],
    )


def write_off(db: Connection, name: str) -> None:
    """Another segment has taken this one's place."""
    run(db, "DELETE FROM segments WHERE name = :name", name=name)
    run(db, "INSERT INTO written_off VALUES (:name) ON CONFLICT DO NOTHING", name=name)


def is_written_off(db: Connection, name: str) -> bool:
    return bool(run(db, "SELECT true FROM written_off WHERE segment = :name", name=name).scalar())


def has(db: Connection, name: str) -> bool:
    """Whether this is one of our segments, or of their key files."""
    sql = "SELECT true FROM segments WHERE name = :name OR key_file = :name LIMIT 1"
    return bool(run(db, sql, name=name).scalar())


def has_any(db: Connection) -> bool:
    return bool(run(db, "SELECT EXISTS (SELECT FROM segments)").scalar())
