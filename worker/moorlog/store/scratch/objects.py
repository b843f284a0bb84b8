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


def add(db: Connection, listed: Iterable[tuple[str, int, str]]) -> None:
    """Each is a name, a size and a version."""
    with CopyBuffer(db, "objects") as objects:
        for each in listed:
            objects.add(*each, None, None, None, None)


def add_expected(db: Connection) -> int:
    """Add those that Postgres says were written. Returns how many objects are now unread."""
    run(db, f"INSERT INTO objects (name) {KNOWN} ON CONFLICT DO NOTHING")
    return int(run(db, "SELECT count(*) FROM objects WHERE is_read IS NULL").scalar_one())


def unread(db: Connection, limit: int) -> Sequence[AnyRow]:
    """Each one's name, size and version."""
    columns = "name, coalesce(size, 0), coalesce(version, '')"
    sql = f"SELECT {columns} FROM objects WHERE is_read IS NULL ORDER BY name LIMIT :limit"
    return run(db, sql, limit=limit).all()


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


def add_foreign(db: Connection, name: str, why: str) -> None:
    """One of the ledger's, which are not listed here otherwise."""
    run(
        db,
        """
        INSERT INTO objects (name, is_read, why_foreign) VALUES (:name, true, :why)
        ON CONFLICT DO NOTHING
        """,
        name=name,
        why=why,
    )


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
