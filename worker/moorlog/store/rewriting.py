"""Changing how stored memories are encrypted, which leaves their leaves as they are."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.envelope import Envelope
from moorlog.store import memories
from moorlog.store.database import fetch, run
from moorlog.store.memories import Row
from moorlog.store.rows import Rows

# A row of `memories`, by its primary key.
Position = tuple[UUID, int]
START: Position = UUID(int=0), -1

_USERS_AT_ONCE = 500
_ROWS_AT_ONCE = 2_000
_BYTES_AT_ONCE = 8 * 1024 * 1024


class HeldKey(NamedTuple):
    user_id: UUID
    leaf_index: int
    leaf_hash: bytes
    data_key_id: int
    wrapped: bytes  # None if it has no key of its own


def user_pages(db: Connection, *, only_old: bool = False) -> Iterator[dict[UUID, str]]:
    """Each user's stored owner; with `only_old`, of those who have memories from release 0.1."""
    after = START[0]
    sql = f"""
        SELECT id, owner_pubkey FROM users WHERE id > :after AND (old_count > 0 OR {not only_old})
        ORDER BY id LIMIT {_USERS_AT_ONCE}
    """
    while True:
        with db.begin():
            page = dict(run(db, sql, after=after).all())
        if not page:
            return
        yield page
        after = max(page)


def _next_rows(columns: str) -> str:
    """SQL for the next rows of the logs in `:page`. It reads no more of the index than those."""
    return f"""
        SELECT next.* FROM unnest(CAST(:page AS uuid[])) log, LATERAL (
            SELECT user_id, {columns} FROM memories
            WHERE user_id = log AND leaf_index > CASE log WHEN :user_id THEN :index ELSE -1 END
            ORDER BY leaf_index LIMIT {_ROWS_AT_ONCE}) next
        LIMIT {_ROWS_AT_ONCE}
    """


def _parameters(page: Collection[UUID], after: Position) -> dict[str, object]:
    left = sorted(each for each in page if each >= after[0])
    return {"page": left, "user_id": after[0], "index": after[1]}


def read_keys(db: Connection, page: Collection[UUID], after: Position) -> list[HeldKey]:
    sql = _next_rows("leaf_index, leaf_hash, data_key_id, wrapped_key")
    return list(map(HeldKey._make, fetch(db, sql, **_parameters(page, after))))


def read_rows(db: Connection, page: Collection[UUID], after: Position) -> list[tuple[UUID, Row]]:
    columns = f"{memories.COLUMNS}, {memories.LABELS}, {memories.ROW_BYTES} AS bytes"
    found = fetch(
        db,
        f"""
        SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS before
                       FROM ({_next_rows(columns)}) next) summed
        WHERE before < {_BYTES_AT_ONCE}
        """,
        **_parameters(page, after),
    )
    return [(stored[0], memories.row_of(stored[1:-2])) for stored in found]


def put_keys(db: Connection, keys: Sequence[HeldKey]) -> None:
    """The caller holds the logs' locks, so none of these has been erased since it was read."""
    new = Rows("new", "id uuid, index int8, leaf bytea, key_id int8, wrapped bytea", keys)
    _update(db, new, "data_key_id = key_id, wrapped_key = wrapped")


def put(db: Connection, changed: Sequence[tuple[UUID, int, Envelope]]) -> None:
    """Replace the envelope at each of these indices. The caller holds the logs' locks."""
    columns = """
        id uuid, index int8, total int8, key_id int8, new_iv bytea, encrypted bytea,
        new_version int2, wrapped bytea, plain bytea, space bytea, key bytea, ids text
    """
    rows = (
        (
            *(user_id, index, it.checksum(user_id, index), it.data_key_id, it.iv, it.ciphertext),
            *(it.version, it.wrapped_key, it.metadata or it.labels.plain, it.labels.space_digest),
            *(it.labels.key_digest, it.labels.supersedes and ",".join(it.labels.supersedes)),
        )
        for user_id, index, it in changed
    )
    _update(
        db,
        Rows("new", columns, rows),
        """
        checksum = total, data_key_id = key_id, iv = new_iv, ciphertext = encrypted,
        version = new_version, wrapped_key = wrapped, space_digest = space, key_digest = key,
        metadata = CAST(convert_from(plain, 'utf8') AS jsonb), erased_by = NULL,
        supersedes = string_to_array(ids, ',')
        """,
    )


def _update(db: Connection, new: Rows, assignments: str) -> None:
    if new.values["new_id"]:
        memories.allow_changes(db)
        its_row = "user_id = id AND leaf_index = index"
        run(db, f"UPDATE memories SET {assignments} FROM {new} WHERE {its_row}", **new.values)


def has_old_logs(db: Connection) -> bool:
    return bool(run(db, "SELECT EXISTS (SELECT FROM users WHERE old_count > 0)").scalar())


def mark_renewed(db: Connection, page: Collection[UUID]) -> None:
    """Nothing of these logs is left in the form of release 0.1. The caller holds their locks."""
    run(db, "UPDATE users SET old_count = 0 WHERE id = ANY(CAST(:page AS uuid[]))", page=list(page))
    memories.recount_sizes(db, page)


def owners_of(db: Connection, user_ids: Collection[UUID]) -> dict[UUID, str]:
    sql = "SELECT id, owner_pubkey FROM users WHERE id = ANY(CAST(:ids AS uuid[]))"
    return dict(run(db, sql, ids=list(set(user_ids))).all())


def erased_among(db: Connection, leaves: Iterable[tuple[UUID, bytes]]) -> set[tuple[UUID, bytes]]:
    given = Rows("given", "id uuid, leaf bytea", leaves)
    found = run(
        db,
        f"""
        SELECT id, leaf FROM {given}
        WHERE (SELECT erased_by FROM memories WHERE (user_id, leaf_hash) = (id, leaf)) IS NOT NULL
        """,
        **given.values,
    )
    return set(map(tuple, found))


def knows_all(db: Connection, leaves: Iterable[tuple[UUID, bytes]]) -> bool:
    """Whether Postgres holds each of these memories, or has set it aside."""
    given = Rows("given", "id uuid, leaf bytea", leaves)
    unknown = f"""
        SELECT id, leaf FROM {given}
        WHERE (SELECT true FROM memories WHERE (user_id, leaf_hash) = (id, leaf)) IS NULL
        EXCEPT SELECT user_id, leaf_hash FROM set_aside
    """
    return run(db, unknown, **given.values).first() is None
