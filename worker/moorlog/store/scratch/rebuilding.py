"""The statements with which a restore reads a page of logs, and carries out their plans."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from moorlog.proof.tree import Span
from moorlog.store import memories
from moorlog.store.database import AnyRow, run, stream
from moorlog.store.planning import prefer_indexes
from moorlog.store.rows import Rows
from moorlog.store.scratch.tables import IN_PAGE

_APPEND_BYTES = 1024 * 1024

# Each memory that a plan places. OFFSET 0 holds Postgres to one look-up in an index for each
# placement, whatever it guesses about a table that was filled a moment ago.
_PLACED = """
    SELECT p.user_id, c.leaf_index - first + to_index AS leaf_index,
           c.leaf_index - first + from_index AS from_index,
           checksum # c.leaf_index # (c.leaf_index - first + to_index) AS checksum,
           created_at, leaf_hash, data_key_id, iv, request_key, ciphertext, version, is_record,
           wrapped_key, erased_by, fault,
           CAST(CASE version WHEN 1 THEN convert_from(metadata, 'utf8') END AS jsonb) AS metadata
    FROM {}, LATERAL (SELECT * FROM copies WHERE user_id = p.user_id AND run = p.run
                        AND leaf_index >= first AND leaf_index < past OFFSET 0) c
"""


def begin(db: Connection) -> None:
    """Let this transaction move and mend memories, which the table's triggers refuse all others."""
    memories.allow_changes(db)
    prefer_indexes(db)


def usable_keys(key_ids: Mapping[UUID, Iterable[int]]) -> Rows:
    pairs = ((each, key_id) for each, ids in key_ids.items() for key_id in ids)
    return Rows("usable", "user_id uuid, id bigint", pairs)


def has_archived_copy(db: Connection, user_id: UUID, row: memories.Row, key_ids: list[int]) -> bool:
    """Whether the archive has, under one of these keys, the memory that a damaged row once was."""
    found = run(
        db,
        """
        WITH archived AS NOT MATERIALIZED (
            SELECT * FROM copies
            WHERE user_id = :user_id AND NOT is_held
              AND (version = 2 OR data_key_id = ANY(CAST(:keys AS bigint[]))))
        SELECT true FROM archived WHERE leaf_index = :index AND (
            leaf_hash = :leaf_hash OR iv = :iv OR checksum = :checksum OR created_at = :created_at)
        UNION ALL SELECT true FROM archived WHERE leaf_hash = :leaf_hash LIMIT 1
        """,
        user_id=user_id,
        keys=key_ids,
        index=row.leaf_index,
        leaf_hash=row.memory.leaf_hash,
        iv=row.memory.iv,
        checksum=row.checksum,
        created_at=row.created_at,
    )
    return bool(found.scalar())


def scan_copies(
    db: Connection, key_ids: Mapping[UUID, Iterable[int]], no_key: str
) -> Iterator[tuple[Any, ...]]:
    """Each copy's user, index, run, leaf and fault, and the index and run of its memory's claim.

    A copy that is not erased, and is under none of its user's `key_ids`, has the fault `no_key`.
    If an earlier restore set it aside, it is left out.
    """
    usable = usable_keys(key_ids)
    return stream(
        db,
        f"""
        SELECT *, first_value(leaf_index) OVER memory, first_value(run) OVER memory FROM (
            SELECT user_id, leaf_index, run, leaf_hash, CASE
                WHEN is_held OR erased_by IS NOT NULL THEN fault
                WHEN version = 2 AND wrapped_key IS NULL
                  OR (user_id, data_key_id) NOT IN (SELECT * FROM {usable}) THEN :no_key
                END AS fault
            FROM copies WHERE {IN_PAGE}
        ) judged
        WHERE fault IS NULL OR ((user_id, leaf_hash) IN (
            SELECT user_id, leaf_hash FROM set_aside
            EXCEPT SELECT user_id, leaf_hash FROM copies
                   WHERE {IN_PAGE} AND fault IS NOT NULL)) IS NOT TRUE
        WINDOW memory AS (PARTITION BY user_id, leaf_hash ORDER BY fault IS NOT NULL, run DESC)
        ORDER BY user_id, leaf_index, run
        """,
        page=list(key_ids),
        no_key=no_key,
        **usable.values,
    )


def read_runs(db: Connection, page: Sequence[UUID]) -> Iterable[AnyRow]:
    """Those that name the roots before and after them, which a damaged log's do not."""
    columns = "user_id, id, from_count, root_before, to_count, root_after"
    return run(db, f"SELECT {columns} FROM runs WHERE {IN_PAGE} AND root_after NOTNULL", page=page)


def read_batches(db: Connection, page: Sequence[UUID], *, archived: bool) -> Iterable[AnyRow]:
    """The archive's, or Postgres's."""
    source = (
        "root, 'finalized', tx_signature, slot, true FROM archived_batches"
        if archived
        else "merkle_root, state, tx_signature, slot, archived FROM batches"
    )
    sql = f"SELECT user_id, from_count, to_count, {source} WHERE {IN_PAGE} ORDER BY to_count"
    return run(db, sql, page=page)


def set_aside(db: Connection, losses: Iterable[tuple[UUID, int, int, int | None]]) -> None:
    """Report each lost memory as a move to nowhere, and keep whatever is left of it."""
    spans = Rows("span", "user_id uuid, first bigint, past bigint, run bigint", losses)
    run(
        db,
        f"""
        WITH lost AS (
            SELECT span.user_id, index, leaf_hash, contents
            FROM {spans}, generate_series(first, past - 1) index
            LEFT JOIN LATERAL (
                SELECT leaf_hash, CASE WHEN is_held
                    THEN (SELECT to_jsonb(m) FROM memories m
                          WHERE (user_id, leaf_index) = (c.user_id, c.leaf_index))
                    ELSE to_jsonb(c) - 'run' - 'is_held' - 'fault' END AS contents
                FROM copies c WHERE (user_id, leaf_index, run) = (span.user_id, index, span.run)
            ) remains ON true
        ), reported AS (
            INSERT INTO moves (user_id, leaf_hash, from_index)
            SELECT user_id, leaf_hash, index FROM lost ORDER BY user_id, index
        )
        INSERT INTO set_aside (user_id, leaf_hash, contents)
        SELECT user_id, leaf_hash, contents FROM lost WHERE leaf_hash IS NOT NULL
        """,
        **spans.values,
    )


def place(db: Connection, page: Sequence[UUID], placements: Iterable[tuple[Any, ...]]) -> int:
    """Make these logs hold just the placed copies. Returns how many rows had to be written.

    Each placement is a user's id, a run, a start and an end in it, and the index that the first
    copy goes to and comes from. A copy with a fault is a row that is kept as it is.
    """
    columns = "user_id uuid, run int8, first int8, past int8, to_index int8, from_index int8"
    rows = Rows("p", columns, placements)
    placed = f"({_PLACED.format(rows)}) placed"
    run(
        db,
        f"""
        INSERT INTO moves (user_id, leaf_hash, from_index, to_index)
        SELECT user_id, leaf_hash, from_index, leaf_index FROM {placed}
        WHERE from_index <> leaf_index ORDER BY user_id, leaf_index
        """,
        **rows.values,
    )
    # A request that was retried across a loss made two memories. Only the first keeps its key.
    repeats = run(
        db,
        f"""
        SELECT user_id, leaf_index FROM (
            SELECT user_id, leaf_index,
                   row_number() OVER (PARTITION BY user_id, request_key ORDER BY leaf_index)
            FROM {placed} WHERE request_key IS NOT NULL AND fault IS NULL
        ) numbered WHERE row_number > 1
        """,
        **rows.values,
    ).all()
    repeated = Rows("repeated", "user_id uuid, leaf_index bigint", repeats)
    rows.values |= repeated.values
    columns = """checksum, created_at, leaf_hash, data_key_id, iv, ciphertext, version, is_record,
                 wrapped_key"""
    values = f"""{columns}, CASE WHEN (user_id, leaf_index) NOT IN (SELECT * FROM {repeated})
                                 THEN request_key END"""
    run(
        db,
        f"""
        DELETE FROM memories WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM memories WHERE {IN_PAGE}
            EXCEPT SELECT right_already.ctid FROM {placed}, LATERAL (
                SELECT ctid, ROW({columns}, request_key, CASE version WHEN 1 THEN metadata END,
                                 erased_by IS NULL) AS stored
                FROM memories
                WHERE (user_id, leaf_index) = (placed.user_id, placed.leaf_index) OFFSET 0
            ) right_already WHERE fault IS NOT NULL
                OR stored IS NOT DISTINCT FROM ROW({values}, metadata, erased_by IS NULL)))
        """,
        page=page,
        **rows.values,
    )
    written = run(
        db,
        f"""
        INSERT INTO memories (user_id, leaf_index, {columns}, request_key, metadata, erased_by)
        SELECT user_id, leaf_index, {values}, coalesce(metadata, '{{}}'), erased_by
        FROM {placed} WHERE fault IS NULL
        ON CONFLICT (user_id, leaf_index) DO NOTHING
        """,
        **rows.values,
    )
    for user_id, index in repeats:  # the checksum covered the key
        (row,) = memories.read(db, {user_id: Span(index, index + 1)})[user_id]
        run(
            db,
            "UPDATE memories SET checksum = :checksum WHERE (user_id, leaf_index) = (:id, :index)",
            checksum=row.memory.checksum(user_id, index),
            id=user_id,
            index=index,
        )
    return written.rowcount


def set_lengths(db: Connection, lengths: Mapping[UUID, int]) -> None:
    log = Rows("log", "user_id uuid, length bigint", lengths.items())
    run(db, f"UPDATE users SET leaf_count = length FROM {log} WHERE id = user_id", **log.values)


def clear_trees(db: Connection, page: Sequence[UUID]) -> None:
    """Drop all that the sweep made of these logs, their stalls included."""
    for table in ("tiles", "batches", "appends"):
        run(db, f"DELETE FROM {table} WHERE {IN_PAGE}", page=page)
    cleared = "sealed_count = 0, stall = NULL, stall_reason = NULL"
    run(db, f"UPDATE logs SET {cleared} WHERE {IN_PAGE}", page=page)


def scan_leaves(db: Connection, sizes: Mapping[UUID, int]) -> Iterator[tuple[Any, ...]]:
    """The first so many leaves of each log, in order."""
    log = Rows("log", "user_id uuid, size bigint", sizes.items())
    return stream(
        db,
        f"""
        SELECT log.user_id, leaf_hash FROM {log}, LATERAL (
            SELECT leaf_index, leaf_hash FROM memories
            WHERE user_id = log.user_id AND leaf_index < size OFFSET 0) leaves
        ORDER BY log.user_id, leaf_index
        """,
        **log.values,
    )


def queue_unanchored(db: Connection, page: Sequence[UUID]) -> None:
    """Give the sweep what is not anchored yet, as if it had just been written."""
    run(
        db,
        f"""
        INSERT INTO appends (user_id, from_count, to_count, size, written_at, archived)
        SELECT user_id, min(leaf_index), max(leaf_index) + 1, sum(bytes), min(created_at), archived
        FROM logs, LATERAL (
            SELECT *, leaf_index < folded_count AS archived,
                   div(sum(bytes) OVER (ORDER BY leaf_index), {_APPEND_BYTES}) AS part
            FROM (SELECT leaf_index, created_at, {memories.ROW_BYTES} AS bytes
                  FROM memories WHERE user_id = logs.user_id AND leaf_index >= (
                      SELECT coalesce(max(to_count), 0) FROM batches
                      WHERE user_id = logs.user_id AND state = 'finalized')) unanchored
        ) sized WHERE {IN_PAGE} GROUP BY user_id, archived, part
        """,
        page=page,
    )


def analyze(db: Connection) -> None:
    """Plans that were made for empty tables would take for ever on full ones."""
    run(db, "ANALYZE users, data_keys, logs, memories, tiles, batches, appends")


def take_moves(db: Connection) -> Iterator[tuple[Any, ...]]:
    """Each move that has not been reported: its owner, its memory's id, and its two indices."""
    yield from stream(
        db,
        """
        SELECT owner_pubkey, encode(leaf_hash, 'hex'), from_index, to_index
        FROM moves JOIN users ON users.id = user_id WHERE NOT reported ORDER BY moves.id
        """,
    )
    run(db, "UPDATE moves SET reported = true WHERE NOT reported")
