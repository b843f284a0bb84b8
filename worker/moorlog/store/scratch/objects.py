"""The list of the archive's objects, and what became of reading each."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import AnyRow, run
from moorlog.store.memories import Row as MemoryRow
from moorlog.store.memories import size_of
from moorlog.store.rows import Rows
from moorlog.store.scratch.tables import CopyBuffer
from moorlog.store.segments import KNOWN

AUDITS_FOR_ALL = 30  # daily ones, in which every object is read again

_PAGE_SIZE = 500


def add(db: Connection, listed: Iterable[tuple[str, int, str]]) -> None:
    """Each is a name, a size and a version."""
    with CopyBuffer(db, "objects") as objects:
        for each in listed:
            objects.add(*each, *[None] * 7)


def add_expected(db: Connection) -> None:
    """Add those that Postgres says were written, unless they have been packed since."""
    run(
        db,
        f"""
        INSERT INTO objects (name) ({KNOWN}) EXCEPT SELECT name FROM replaced
        ON CONFLICT DO NOTHING
        """,
    )


def count_unread(db: Connection) -> int:
    return int(run(db, "SELECT count(*) FROM objects WHERE is_read IS NULL").scalar_one())


def skip_audited(db: Connection) -> None:
    """Pass over what a daily audit has found sound, but for the share that has waited longest."""
    run(
        db,
        f"""
        UPDATE objects SET is_read = true, is_skipped = true,
                           first_entry = seen.first_entry, past_entry = seen.past_entry
        FROM (SELECT a.*, sum(size) OVER (ORDER BY audited_at, name) - size AS bytes_ahead,
                     sum(size) OVER () AS total
              FROM audited_objects a JOIN objects USING (name, version) WHERE is_read IS NULL) seen
        WHERE objects.name = seen.name AND bytes_ahead * {AUDITS_FOR_ALL} >= total
        """,
    )


def note_audited(db: Connection, *, is_daily: bool) -> None:
    """What is at fault, and what Postgres does not know, is read by every audit."""
    sound = f"""
        SELECT * FROM objects WHERE version IS NOT NULL AND fault IS NULL AND why_foreign IS NULL
          AND (first_entry IS NOT NULL OR name IN ({KNOWN}))
    """
    run(
        db,
        f"""
        DELETE FROM audited_objects WHERE name IN (
            SELECT name FROM audited_objects EXCEPT SELECT name FROM ({sound}) sound)
        """,
    )
    if is_daily:
        run(
            db,
            f"""
            INSERT INTO audited_objects (name, version, first_entry, past_entry)
            SELECT name, version, first_entry, past_entry FROM ({sound}) sound
            WHERE is_skipped IS NULL
            ON CONFLICT (name) DO UPDATE SET version = excluded.version, audited_at = now()
            """,
        )


def forget_all(db: Connection, folder: str) -> None:
    run(db, "DELETE FROM objects WHERE starts_with(name, :folder)", folder=folder)


def note_entries(db: Connection, spans: Iterable[tuple[str, int, int]]) -> None:
    """Each is one of the ledger's objects, and the unbroken span of entries that it holds."""
    held = Rows("held", "object text, first int8, past int8", spans)
    sql = (
        f"UPDATE objects SET first_entry = first, past_entry = past FROM {held} WHERE name = object"
    )
    run(db, sql, **held.values)


def unread(db: Connection) -> Sequence[AnyRow]:
    """The next page of them: each one's name, size and version."""
    columns = "name, coalesce(size, 0), coalesce(version, '')"
    sql = f"SELECT {columns} FROM objects WHERE is_read IS NULL ORDER BY name LIMIT {_PAGE_SIZE}"
    return run(db, sql).all()


def mark_read(db: Connection, outcomes: Iterable[tuple[str, str | None, bool]]) -> None:
    """Each is a name, a fault, and whether the object is from release 0.1."""
    found = Rows("found", "object text, why text, old bool", outcomes)
    run(
        db,
        f"""
        UPDATE objects SET is_read = true, is_old = old,
                           fault = CASE WHEN why_foreign IS NULL THEN why END
        FROM {found} WHERE name = object
        """,
        **found.values,
    )


def mark_foreign(db: Connection, names: Iterable[str], why: str) -> None:
    marked = "UPDATE objects SET why_foreign = :why, fault = NULL WHERE name = ANY(:names)"
    run(db, marked, why=why, names=list(names))


def foreign(db: Connection, limit: int) -> Sequence[AnyRow]:
    return run(
        db,
        """
        SELECT name, why_foreign, count(*) OVER () AS total FROM objects
        WHERE why_foreign IS NOT NULL ORDER BY name LIMIT :limit
        """,
        limit=limit,
    ).all()


def add_copy(
    copies: CopyBuffer,
    run_id: int,
    user_id: UUID,
    row: MemoryRow,
    *,
    whole: bool = True,
    is_held: bool = False,
    fault: str | None = None,
) -> None:
    """Unless it is `whole`, only as much of the memory is kept as tells it from others."""
    memory = row.memory
    copies.add(
        *(run_id, user_id, row.leaf_index, row.checksum, row.created_at, memory.leaf_hash),
        *(memory.data_key_id, memory.request_key, is_held, fault),
        *(memory.version, memory.is_record, memory.wrapped_key, None),
        *((memory.iv, memory.metadata, memory.ciphertext) if whole else (None, None, None)),
        size=size_of(memory),
    )


def holders_of(db: Connection, key_id: int) -> Sequence[UUID]:
    """The users who have a data key with this id, in Postgres or in the archive."""
    holders = """
        SELECT user_id FROM archived_keys WHERE id = :id
        UNION SELECT user_id FROM data_keys WHERE id = :id
    """
    return run(db, holders, id=key_id).scalars().all()


def drop_what_is_not_ours(db: Connection) -> None:
    """Another deployment's keys and names, and batches that anchored nothing for their log's owner.

    Release 0.1 committed a new log to whichever account `users.owner_pubkey` named, even if that
    had been changed. Such an account holds one of the log's roots, and the log's own account did
    not get that root first.
    """
    run(
        db,
        """
        DELETE FROM archived_keys
        WHERE file IN (SELECT name FROM objects WHERE why_foreign IS NOT NULL);

        DELETE FROM slots WHERE file IN (SELECT name FROM objects WHERE why_foreign IS NOT NULL);

        DELETE FROM archived_names
        WHERE file IN (SELECT name FROM objects WHERE why_foreign IS NOT NULL);

        DELETE FROM archived_batches b USING tips
        JOIN runs ON (to_count, root_after) = (size, root) AND runs.user_id <> tips.user_id
        WHERE b.user_id = runs.user_id AND b.to_count <= size AND b.slot <= tips.slot
          AND NOT EXISTS (SELECT FROM archived_batches
                          WHERE user_id = b.user_id AND to_count >= size AND slot < tips.slot)
        """,
    )
