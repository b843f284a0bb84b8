"""What a restore has to put back in the archive."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.keys import WrappedKey
from moorlog.store import keys
from moorlog.store.database import run, stream
from moorlog.store.key_places import BLOCK
from moorlog.store.memories import ROW_BYTES
from moorlog.store.scratch import mirror, tenants
from moorlog.store.scratch.tables import IN_PAGE, pages


def note_packs(db: Connection) -> None:
    """Give each pack that Postgres did not know its members' places, and forget those now gone."""
    gone = (
        "(SELECT name FROM replaced r WHERE NOT EXISTS (SELECT FROM objects WHERE name = r.name))"
    )
    run(
        db,
        f"""
        INSERT INTO key_places (user_id, from_count, to_count, file)
        SELECT user_id, min(from_count), max(to_count), pack
        FROM key_places JOIN replaced ON file = name GROUP BY user_id, pack, from_count & -{BLOCK};

        DELETE FROM begun_key_files WHERE name IN (SELECT pack FROM replaced) OR name IN {gone};
        DELETE FROM key_places WHERE file IN {gone};
        DELETE FROM key_files WHERE name IN {gone};
        DELETE FROM segments WHERE name IN {gone}
        """,
    )


def note_segments(db: Connection) -> None:
    """So that an audit without the master key can tell when one of them goes missing."""
    run(
        db,
        """
        INSERT INTO key_files SELECT name FROM objects
        WHERE starts_with(name, 'keys') AND fault IS NULL AND why_foreign IS NULL
        ON CONFLICT DO NOTHING;

        INSERT INTO segments (name, is_old, user_ids, from_counts, to_counts)
        SELECT name, is_old,
               coalesce(user_ids, '{}'), coalesce(from_counts, '{}'), coalesce(to_counts, '{}')
        FROM objects segments LEFT JOIN (
            SELECT segment, array_agg(user_id ORDER BY id), array_agg(from_count ORDER BY id),
                   array_agg(to_count ORDER BY id)
            FROM (SELECT segment, user_id, min(id) AS id, min(from_count) AS from_count,
                         max(to_count) AS to_count
                  FROM runs GROUP BY segment, user_id) spans GROUP BY segment
        ) held (segment, user_ids, from_counts, to_counts) ON segment = name
        WHERE starts_with(name, 'segments') AND fault IS NULL AND why_foreign IS NULL
          AND name NOT IN (SELECT segment FROM written_off UNION SELECT * FROM archived_write_offs)
        ON CONFLICT DO NOTHING
        """,
    )


def users_with_lost_keys(db: Connection) -> Iterator[list[UUID]]:
    """And with keys that were never archived, since one that a restore has made may be in use."""
    lacking = f"NOT archived OR {mirror.KEY_IS_UNARCHIVED}"
    found = pages(db, f"SELECT DISTINCT user_id FROM data_keys k WHERE {lacking}")
    return ([row.user_id for row in page] for page in found)


def take_keys(db: Connection, page: Sequence[UUID]) -> list[WrappedKey]:
    run(db, f"UPDATE data_keys SET archived = false WHERE {IN_PAGE}", page=page)
    return keys.take_unarchived(db, page)


def files_with_bad_keys(db: Connection) -> Iterator[str]:
    found = stream(db, "SELECT DISTINCT file FROM archived_keys WHERE NOT opens")
    return (name for (name,) in found)


def unreadable_key_files(db: Connection) -> Iterator[str]:
    return (name for name, _ in stream(db, mirror.BAD_KEY_FILES))


def scan_lost_spans(db: Connection, most_bytes: int) -> Iterator[tuple[Any, ...]]:
    """The folded memories that the archive lacks, in unbroken spans of about `most_bytes`.

    Each has its user, its owner, whether its log is stalled, its start and end, and its bytes.
    """
    return stream(
        db,
        f"""
        SELECT user_id, (SELECT owner_pubkey FROM users WHERE id = user_id),
               (SELECT stall IS NOT NULL FROM logs WHERE logs.user_id = sized.user_id),
               min(leaf_index), max(leaf_index) + 1, sum(bytes)
        FROM (SELECT user_id, leaf_index, bytes, leaf_index - row_number() OVER log AS island,
                     div(sum(bytes) OVER log, :most_bytes) AS part
              FROM (SELECT user_id, leaf_index, {ROW_BYTES} AS bytes
                    FROM ({mirror.UNARCHIVED_ROWS}) lacking) lacking
              WINDOW log AS (PARTITION BY user_id ORDER BY leaf_index)) sized
        GROUP BY user_id, island, part ORDER BY user_id, part, island
        """,
        most_bytes=most_bytes,
    )


def queue_lost_records(db: Connection) -> None:
    """Mark as unarchived the batches, API keys, suspensions and tenants that the archive lacks."""
    for table, is_lost in (
        ("batches b", mirror.BATCH_IS_UNARCHIVED),
        ("api_keys k", mirror.API_KEY_IS_UNARCHIVED),
        ("suspensions s", mirror.SUSPENSION_IS_UNARCHIVED),
        ("tenants t", tenants.TENANT_IS_UNARCHIVED),
    ):
        with db.begin():
            run(db, f"UPDATE {table} SET archived = false WHERE {is_lost}")


def write_off(db: Connection, *, even_unknown: bool) -> Sequence[str]:
    """Give up on the bad segments that have been made up for. Returns those the archive must note.

    Postgres can vouch only for a segment that it knew, and only if that one's logs are whole.
    """
    run(
        db,
        f"""
        INSERT INTO written_off
        SELECT segment FROM archived_write_offs
        UNION SELECT name FROM ({mirror.BAD_SEGMENTS}) bad LEFT JOIN segments USING (name)
        WHERE :even_unknown OR user_ids IS NOT NULL AND NOT EXISTS (
            SELECT FROM logs WHERE user_id = ANY(user_ids) AND stall IS NOT NULL)
        ON CONFLICT DO NOTHING
        """,
        even_unknown=even_unknown,
    )
    new = run(db, "SELECT segment FROM written_off EXCEPT SELECT segment FROM archived_write_offs")
    return new.scalars().all()
