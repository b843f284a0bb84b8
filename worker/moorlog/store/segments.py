"""The objects that this database has written, so that an audit can tell when one goes missing."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import run

KNOWN = "SELECT name FROM segments UNION ALL SELECT name FROM key_files"


def add(db: Connection, name: str, runs: Sequence[tuple[UUID, int, int]], *, is_old: bool) -> None:
    """Each run is a user's id, and the span of that log that the segment holds."""
    run(
        db,
        """
        INSERT INTO segments (name, is_old, user_ids, from_counts, to_counts)
        VALUES (:name, :is_old, CAST(:user_ids AS uuid[]), CAST(:from_counts AS bigint[]),
                CAST(:to_counts AS bigint[]))
        ON CONFLICT DO NOTHING  -- a restore may have noted it first
        """,
        name=name,
        is_old=is_old,
        user_ids=[user_id for user_id, _, _ in runs],
        from_counts=[start for _, start, _ in runs],
        to_counts=[end for _, _, end in runs],
    )


def add_key_file(db: Connection, name: str) -> None:
    run(db, "INSERT INTO key_files VALUES (:name) ON CONFLICT DO NOTHING", name=name)


def write_off(db: Connection, names: Sequence[str]) -> None:
    """Another segment has taken their place."""
    run(
        db,
        """
        WITH gone AS (DELETE FROM segments WHERE name = ANY(CAST(:names AS text[])))
        INSERT INTO written_off SELECT unnest(CAST(:names AS text[])) ON CONFLICT DO NOTHING
        """,
        names=names,
    )


def is_written_off(db: Connection, name: str) -> bool:
    return bool(run(db, "SELECT true FROM written_off WHERE segment = :name", name=name).scalar())


def has(db: Connection, name: str) -> bool:
    """Whether this is one of our segments, or of their key files."""
    return bool(run(db, f"SELECT true FROM ({KNOWN}) known WHERE name = :name", name=name).scalar())


def has_any(db: Connection, *, only_old: bool = False) -> bool:
    sql = f"SELECT EXISTS (SELECT FROM segments WHERE is_old OR {not only_old})"
    return bool(run(db, sql).scalar())
