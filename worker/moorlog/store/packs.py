"""What Postgres knows of the archive's objects, as a pack takes the place of many."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.key_places import BLOCK

_LOCK = "hashtext('moorlog packing')"
_POLL_SECONDS = 0.2
_NAMES = "ANY(CAST(:names AS text[]))"


class Kind(NamedTuple):
    """Only objects of one kind are packed together."""

    is_old: bool
    is_on_walrus: bool | None  # None if it was never sent, and False until it is read back


def keep_from_packing(db: Connection) -> None:
    """For as long as this session lasts. It first waits for any packing that is under way."""
    with db.begin():
        run(db, f"SELECT pg_advisory_lock_shared({_LOCK})")


@contextmanager
def sole_use(db: Connection, *, waits: bool) -> Iterator[bool]:
    """It waits by asking again, since in the lock's queue it would hold up a restore."""
    while True:
        with db.begin():
            is_taken = bool(run(db, f"SELECT pg_try_advisory_lock({_LOCK})").scalar())
        if is_taken or not waits:
            break
        time.sleep(_POLL_SECONDS)
    try:
        yield is_taken
    finally:
        if is_taken and not db.invalidated:
            with db.begin():
                run(db, f"SELECT pg_advisory_unlock({_LOCK})")


def kinds(db: Connection, names: Collection[str], *, even_unknown: bool) -> dict[str, Kind]:
    """Of those that are known. A key file that is only begun has no places to hand to a pack."""
    rows = run(
        db,
        """
        SELECT name, is_old IS TRUE, is_read_back
        FROM unnest(CAST(:names AS text[])) name
        LEFT JOIN segments s USING (name) LEFT JOIN key_files k USING (name)
        LEFT JOIN replica_objects USING (name)
        WHERE (:even_unknown OR s.name IS NOT NULL OR k.name IS NOT NULL)
          AND name NOT IN (SELECT name FROM begun_key_files)
        """,
        names=list(names),
        even_unknown=even_unknown,
    )
    return {name: Kind(*kind) for name, *kind in rows}


def replace(db: Connection, names: Collection[str], pack: str, *, is_old: bool) -> None:
    """Merge the rows of these objects into the pack's."""
    given = {"names": list(names), "pack": pack}
    run(
        db,
        f"""
        WITH gone AS (DELETE FROM replica_objects WHERE name = {_NAMES} RETURNING is_read_back)
        INSERT INTO replica_objects (name, is_read_back) SELECT :pack, bool_and(is_read_back)
        FROM gone HAVING count(*) = :count ON CONFLICT DO NOTHING
        """,
        count=len(names),
        **given,
    )
    if pack.startswith("segments"):
        run(
            db,
            f"""
            WITH gone AS (DELETE FROM segments WHERE name = {_NAMES} RETURNING *), spans AS (
                SELECT user_id, min(first) AS first, max(past) AS past
                FROM gone, unnest(user_ids, from_counts, to_counts) held (user_id, first, past)
                GROUP BY user_id)
            INSERT INTO segments (name, is_old, user_ids, from_counts, to_counts)
            SELECT :pack, :is_old, coalesce(array_agg(user_id), '{{}}'),
                   coalesce(array_agg(first), '{{}}'), coalesce(array_agg(past), '{{}}')
            FROM spans ON CONFLICT DO NOTHING
            """,
            is_old=is_old,
            **given,
        )
    elif pack.startswith("keys"):
        run(
            db,
            f"""
            WITH files AS (DELETE FROM key_files WHERE name = {_NAMES}),
                 begun AS (DELETE FROM begun_key_files WHERE name = {_NAMES}),
                 added AS (INSERT INTO key_files VALUES (:pack)),
                 gone AS (DELETE FROM key_places WHERE file = {_NAMES} RETURNING *)
            INSERT INTO key_places (user_id, from_count, to_count, file)
            SELECT user_id, min(from_count), max(to_count), :pack FROM gone
            GROUP BY user_id, from_count & -{BLOCK}
            """,
            **given,
        )
