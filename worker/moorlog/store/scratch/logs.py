"""Reading each log as Postgres stores it, beside its tip on the chain."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.proof.tree import Tip
from moorlog.store.database import AnyRow, run, stream
from moorlog.store.rows import Rows
from moorlog.store.scratch import findings
from moorlog.store.scratch.tables import IN_PAGE, pages


class StoredLog(NamedTuple):
    """The fields from `folded_count` to `stall_reason` are None if its row in `logs` is missing."""

    user_id: UUID
    owner: str
    length: int
    folded_count: int | None
    sealed_count: int | None
    frontier: bytes | None
    merkle_root: bytes | None
    stall: str | None
    stall_reason: str | None
    is_queued: bool  # whether the sweep will find its newest write
    tip: Tip | None


def user_pages(db: Connection) -> Iterator[list[UUID]]:
    return ([row.user_id for row in page] for page in pages(db, "SELECT id AS user_id FROM users"))


def read(db: Connection, page: Sequence[UUID]) -> list[StoredLog]:
    rows = run(
        db,
        """
        SELECT id, owner_pubkey, leaf_count, folded_count, sealed_count, frontier, merkle_root,
               stall, stall_reason,
               EXISTS (SELECT FROM appends
                       WHERE user_id = id AND to_count = leaf_count AND NOT archived),
               tips.size, tips.root
        FROM users LEFT JOIN logs ON logs.user_id = id LEFT JOIN tips ON tips.user_id = id
        WHERE id = ANY(CAST(:page AS uuid[])) ORDER BY id
        """,
        page=page,
    )
    return [StoredLog._make([*log, root and Tip(size, root)]) for *log, size, root in rows]


def scan_batches(db: Connection, page: Sequence[UUID]) -> Iterator[tuple[Any, ...]]:
    columns = "user_id, id, from_count, to_count, merkle_root, state"
    return stream(db, f"SELECT {columns} FROM batches WHERE {IN_PAGE} ORDER BY 1, 4", page=page)


def scan_tiles(db: Connection, page: Sequence[UUID]) -> Iterator[tuple[Any, ...]]:
    columns = "user_id, level, position, hashes"
    return stream(db, f"SELECT {columns} FROM tiles WHERE {IN_PAGE} ORDER BY 1", page=page)


def note_tips(db: Connection, tips: Iterable[tuple[UUID, str, int, bytes, int]]) -> None:
    found = Rows("found", "user_id uuid, owner text, size bigint, root bytea, slot bigint", tips)
    run(
        db,
        f"""
        INSERT INTO tips SELECT * FROM {found} ON CONFLICT (user_id) DO UPDATE
        SET size = excluded.size, root = excluded.root, slot = excluded.slot
        """,
        **found.values,
    )


def ahead_of_tips(db: Connection, page: Sequence[UUID]) -> Sequence[AnyRow]:
    """The logs of which Postgres calls more anchored than their noted tips hold."""
    return run(
        db,
        f"""
        SELECT user_id, owner_pubkey, max(to_count) AS anchored, max(slot) AS slot
        FROM batches JOIN users ON users.id = user_id
        WHERE {IN_PAGE} AND state = 'finalized' GROUP BY 1, 2
        HAVING max(to_count) > coalesce((SELECT size FROM tips WHERE user_id = batches.user_id), 0)
        """,
        page=page,
    ).all()


def find_missing_users(db: Connection) -> None:
    findings.add_each(
        db,
        "chain_only",
        """
        SELECT user_id, CASE WHEN size > 0 THEN 0 END, nullif(size, 0), NULL,
               'the chain knows this owner, and Postgres does not'
        FROM tips WHERE NOT EXISTS (SELECT FROM users WHERE id = user_id)
        """,
    )
    findings.add_each(
        db,
        "log",
        """
        SELECT user_id, NULL, NULL, NULL, format('user %s has a log, but no row in users', user_id)
        FROM logs WHERE NOT EXISTS (SELECT FROM users WHERE id = user_id)
        """,
    )
