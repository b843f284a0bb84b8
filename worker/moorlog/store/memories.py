"""Reading the rows of `memories`, and finding them by id or by request. `appending` adds them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.crypto.envelope import Envelope
from moorlog.errors import InputError
from moorlog.proof.leaf import canonical_of_jsonb
from moorlog.proof.tree import Span
from moorlog.store.database import fetch, run, stream

# What a row costs in memory beyond its own bytes. Counting it bounds the rows in a segment too.
ROW_OVERHEAD = 512
# SQL for about the `size_of` a stored row.
ROW_BYTES = f"length(ciphertext) + octet_length(CAST(metadata AS text)) + {ROW_OVERHEAD}"


def size_of(memory: Envelope) -> int:
    return len(memory.ciphertext) + len(memory.metadata) + ROW_OVERHEAD


class Row(msgspec.Struct, frozen=True, gc=False):
    """A stored memory, with its index in its log."""

    leaf_index: int
    checksum: int
    created_at: datetime
    memory: Envelope

    def is_intact(self, user_id: UUID) -> bool:
        return self.checksum == self.memory.checksum(user_id, self.leaf_index)


class StoredMemory(NamedTuple):
    """A row with the batch that covers it, if any. `metadata` is JSON as Postgres spells it."""

    leaf_index: int
    leaf_hash: bytes
    data_key_id: int
    iv: bytes
    ciphertext: bytes
    metadata: str
    created_at: datetime
    batch_id: UUID | None
    batch_state: str | None


def recount_sizes(db: Connection, user_ids: Collection[UUID]) -> None:
    """Set what these logs count against their quotas from their rows. The caller locks them."""
    run(
        db,
        f"""
        UPDATE users SET stored_bytes = (
            SELECT coalesce(sum({ROW_BYTES}), 0) FROM memories WHERE user_id = users.id)
        WHERE id = ANY(CAST(:user_ids AS uuid[]))
        """,
        user_ids=list(user_ids),
    )


def read(db: Connection, spans: Mapping[UUID, Span]) -> dict[UUID, list[Row]]:
    """One span of each log, in order, as it is stored: the caller checks for gaps and damage."""
    found = fetch(
        db,
        """
        SELECT number, stored.*
        FROM unnest(CAST(:user_ids AS uuid[]), CAST(:starts AS bigint[]), CAST(:ends AS bigint[]))
             WITH ORDINALITY wanted (user_id, first, past, number),
             LATERAL (
                 SELECT leaf_index, checksum, created_at, leaf_hash, data_key_id, iv, ciphertext,
                        CAST(metadata AS text), request_key
                 FROM memories
                 WHERE user_id = wanted.user_id AND leaf_index >= first AND leaf_index < past
                 ORDER BY leaf_index
             ) stored
        """,
        user_ids=list(spans),
        starts=[span.start for span in spans.values()],
        ends=[span.end for span in spans.values()],
    )
    logs: list[list[Row]] = [[] for _ in spans]
    for number, index, total, created_at, leaf, key_id, iv, cipher, metadata, request in found:
        memory = Envelope(leaf, key_id, iv, cipher, _canonical(metadata), request)
        logs[number - 1].append(Row(index, total, created_at, memory))
    return dict(zip(spans, logs, strict=True))


def scan(db: Connection, user_ids: Collection[UUID]) -> Iterator[tuple[UUID, Row]]:
    """Whole logs, in order, as they are stored. It fetches few rows at once: each may be 1 MiB."""
    found = stream(
        db,
        """
        SELECT user_id, leaf_index, checksum, created_at, leaf_hash, data_key_id, iv, ciphertext,
               CAST(metadata AS text), request_key
        FROM memories WHERE user_id = ANY(CAST(:user_ids AS uuid[])) ORDER BY user_id, leaf_index
        """,
        at_once=32,
        user_ids=list(user_ids),
    )
    for user_id, index, total, created_at, leaf, key_id, iv, cipher, metadata, request in found:
        memory = Envelope(leaf, key_id, iv, cipher, _canonical(metadata), request)
        yield user_id, Row(index, total, created_at, memory)


def read_page(
    db: Connection, user_id: UUID, indices: Sequence[int], most_bytes: int
) -> list[StoredMemory]:
    """These memories in the order given, until one is missing or `most_bytes` is reached.

    The first is always given. The query is recursive so that it stops early: a running sum would
    measure all the rest too.
    """
    rows = fetch(
        db,
        """
        WITH RECURSIVE page AS (
            SELECT 1 AS place, leaf_index, leaf_hash, data_key_id, iv, ciphertext, spelled,
                   created_at, length(ciphertext) + octet_length(spelled) AS bytes_so_far
            FROM (
                SELECT *, CAST(metadata AS text) AS spelled FROM memories
                WHERE user_id = :user_id AND leaf_index = (CAST(:indices AS bigint[]))[1] LIMIT 1
            ) stored
            UNION ALL
            SELECT place + 1, stored.*,
                   bytes_so_far + length(stored.ciphertext) + octet_length(stored.spelled)
            FROM page, LATERAL (
                SELECT leaf_index, leaf_hash, data_key_id, iv, ciphertext,
                       CAST(metadata AS text) AS spelled, created_at
                FROM memories
                WHERE user_id = :user_id AND leaf_index = (CAST(:indices AS bigint[]))[place + 1]
                LIMIT 1
            ) stored
            WHERE bytes_so_far + length(stored.ciphertext) + octet_length(stored.spelled)
                  <= :most_bytes
        )
        SELECT leaf_index, leaf_hash, data_key_id, iv, ciphertext, spelled, created_at,
               batch.id, batch.state
        FROM page LEFT JOIN LATERAL (
            SELECT id, state FROM batches WHERE user_id = :user_id AND to_count > leaf_index
            ORDER BY to_count LIMIT 1
        ) batch ON true
        ORDER BY place
        """,
        user_id=user_id,
        indices=list(indices),
        most_bytes=most_bytes,
    )
    return list(map(StoredMemory._make, rows))


def holds(db: Connection, user_id: UUID, index: int) -> bool:
    found = run(
        db,
        "SELECT EXISTS (SELECT FROM memories WHERE user_id = :user_id AND leaf_index = :index)",
        user_id=user_id,
        index=index,
    )
    return bool(found.scalar())


def _canonical(stored: str) -> bytes:
    try:
        return canonical_of_jsonb(stored)
    except InputError:
        return stored.encode()  # no writer stores this, so the checksum will say that it is damaged


def by_id(db: Connection, user_id: UUID, memory_ids: Collection[str]) -> dict[str, int]:
    """The index of each of these memories that the log holds."""
    rows = run(
        db,
        """
        SELECT leaf_hash, leaf_index FROM memories
        WHERE user_id = :user_id AND leaf_hash = ANY(CAST(:leaves AS bytea[]))
        """,
        user_id=user_id,
        leaves=list(map(bytes.fromhex, memory_ids)),
    )
    return {row.leaf_hash.hex(): row.leaf_index for row in rows}


def by_requests(db: Connection, user_id: UUID, request_keys: list[bytes]) -> list[int]:
    """The indices, in order, of those memories that were written under one of these keys."""
    found = run(
        db,
        """
        SELECT leaf_index FROM memories
        WHERE user_id = :user_id AND request_key = ANY(CAST(:request_keys AS bytea[]))
        """,
        user_id=user_id,
        request_keys=request_keys,
    )
    return sorted(found.scalars())


def length_and_write_at(
    db: Connection, user_id: UUID, index: int
) -> tuple[int, tuple[bytes, datetime]]:
    """The log's length, and the leaf hash and time of the memory that is now at `index`."""
    row = run(
        db,
        """
        SELECT leaf_count, leaf_hash, memories.created_at FROM users
        LEFT JOIN memories ON user_id = id AND leaf_index = :index WHERE id = :user_id
        """,
        user_id=user_id,
        index=index,
    ).one_or_none()
    return (row[0], (row[1], row[2])) if row else (0, (b"", datetime.min))
