"""Reading the rows of `memories`, and finding them by id or by request. `appending` adds them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.crypto.envelope import Envelope
from moorlog.crypto.keys import WrappedKey
from moorlog.crypto.labels import NO_LABELS, Labels
from moorlog.errors import InputError
from moorlog.proof.leaf import canonical_of_jsonb
from moorlog.proof.tree import Span
from moorlog.store.database import fetch, run, stream

# What a row costs in memory beyond its own bytes. Counting it bounds the rows in a segment too.
ROW_OVERHEAD = 512
# SQL for about the `size_of` a stored row.
ROW_BYTES = f"length(ciphertext) + octet_length(CAST(metadata AS text)) + {ROW_OVERHEAD}"

# What `row_of` takes. Only an audit or a restore needs the labels.
COLUMNS = """
    leaf_index, checksum, created_at, erased_by, leaf_hash, data_key_id, iv, ciphertext,
    CASE WHEN version = 1 THEN CAST(metadata AS text) END AS spelled,
    request_key, version, is_record, wrapped_key
"""
LABELS = """
    CASE WHEN version <> 1 THEN nullif(CAST(metadata AS text), '{}') END,
    space_digest, key_digest, supersedes
"""


def size_of(memory: Envelope) -> int:
    return len(memory.ciphertext) + len(memory.metadata or memory.labels.plain) + ROW_OVERHEAD


class Row(msgspec.Struct, frozen=True, gc=False):
    """A stored memory, with its index in its log."""

    leaf_index: int
    checksum: int
    created_at: datetime
    memory: Envelope
    erased_by: bytes | None = None  # the leaf of an erasure record

    def is_intact(self, user_id: UUID) -> bool:
        return self.checksum == self.memory.checksum(user_id, self.leaf_index)

    @property
    def is_erased(self) -> bool:
        memory = self.memory
        return self.erased_by is not None and memory.wrapped_key is None and memory.version != 1

    def is_fit_to_archive(self, user_id: UUID) -> bool:
        return self.is_intact(user_id) and (self.memory.has_sound_key or self.is_erased)


def row_of(stored: Sequence[Any]) -> Row:
    index, total, time, erased_by, leaf, key_id, iv, ciphertext, spelled, *rest = stored
    request_key, version, is_record, wrapped_key, *labels = rest
    metadata = b"" if spelled is None else _canonical(spelled)
    found = Labels(_canonical(labels[0] or "{}"), *labels[1:]) if any(labels) else NO_LABELS
    memory = Envelope(
        leaf, key_id, iv, ciphertext, metadata, request_key, version, is_record, wrapped_key, found
    )
    return Row(index, total, time, memory, erased_by)


class StoredMemory(NamedTuple):
    """A row with the batch that covers it, if any."""

    row: Row
    batch_id: UUID | None
    batch_state: str | None


def allow_changes(db: Connection) -> None:
    """Let this transaction change memories and delete data keys, which triggers refuse to others.

    It is for an erasure, a restore, a rotation and a re-encryption, run as the tables' owner.
    """
    run(db, "SET LOCAL moorlog.restoring = on")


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
        f"""
        SELECT stored.*, number
        FROM unnest(CAST(:user_ids AS uuid[]), CAST(:starts AS bigint[]), CAST(:ends AS bigint[]))
             WITH ORDINALITY wanted (user_id, first, past, number),
             LATERAL (
                 SELECT {COLUMNS} FROM memories
                 WHERE user_id = wanted.user_id AND leaf_index >= first AND leaf_index < past
                 ORDER BY leaf_index
             ) stored
        """,
        user_ids=list(spans),
        starts=[span.start for span in spans.values()],
        ends=[span.end for span in spans.values()],
    )
    logs: list[list[Row]] = [[] for _ in spans]
    for stored in found:
        logs[stored[-1] - 1].append(row_of(stored[:-1]))
    return dict(zip(spans, logs, strict=True))


def scan(db: Connection, user_ids: Collection[UUID]) -> Iterator[tuple[UUID, Row]]:
    """Whole logs, in order, as they are stored. It fetches few rows at once: each may be 1 MiB."""
    found = stream(
        db,
        f"""
        SELECT user_id, {COLUMNS}, {LABELS}
        FROM memories WHERE user_id = ANY(CAST(:user_ids AS uuid[])) ORDER BY user_id, leaf_index
        """,
        at_once=32,
        user_ids=list(user_ids),
    )
    return ((stored[0], row_of(stored[1:])) for stored in found)


def read_page(
    db: Connection, user_id: UUID, indices: Sequence[int], most_bytes: int
) -> tuple[list[StoredMemory], list[WrappedKey]]:
    """These memories in the order given, until one is missing or `most_bytes` is reached.

    The first is always given. The query is recursive so that it stops early: a running sum would
    measure all the rest too. It also gives their data keys, so no rotation can come between.
    """
    size = "length(stored.ciphertext) + coalesce(octet_length(stored.spelled), 0)"
    rows = fetch(
        db,
        f"""
        WITH RECURSIVE page AS (
            SELECT stored.*, 1 AS place, {size} AS bytes_so_far FROM (
                SELECT {COLUMNS} FROM memories
                WHERE user_id = :user_id AND leaf_index = (CAST(:indices AS bigint[]))[1] LIMIT 1
            ) stored
            UNION ALL
            SELECT stored.*, place + 1, bytes_so_far + {size} FROM page, LATERAL (
                SELECT {COLUMNS} FROM memories
                WHERE user_id = :user_id AND leaf_index = (CAST(:indices AS bigint[]))[place + 1]
                LIMIT 1
            ) stored
            WHERE bytes_so_far + {size} <= :most_bytes
        )
        SELECT page.*, batch.*, key.* FROM page LEFT JOIN LATERAL (
            SELECT id, state FROM batches WHERE user_id = :user_id AND to_count > leaf_index
            ORDER BY to_count LIMIT 1
        ) batch ON true LEFT JOIN (
            SELECT id, master_key_id, wrapped, checksum FROM data_keys WHERE user_id = :user_id
        ) key ON key.id = data_key_id
        ORDER BY place
        """,
        user_id=user_id,
        indices=list(indices),
        most_bytes=most_bytes,
    )
    page = [StoredMemory(row_of(stored[:-8]), *stored[-6:-4]) for stored in rows]
    keys = {stored[-4:] for stored in rows}
    return page, [WrappedKey(user_id, *key) for key in keys if key[0] is not None]


def read_run(db: Connection, user_id: UUID, indices: range, most_bytes: int) -> list[Row]:
    """The first of these memories, and those after it that fit. The caller checks for gaps."""
    rows = fetch(
        db,
        f"""
        SELECT {COLUMNS} FROM (
            SELECT *, sum({ROW_BYTES}) OVER (ORDER BY leaf_index ROWS UNBOUNDED PRECEDING) AS so_far
            FROM memories WHERE user_id = :user_id AND leaf_index >= :start AND leaf_index < :end
        ) run
        WHERE so_far <= :most_bytes OR leaf_index = :start ORDER BY leaf_index
        """,
        user_id=user_id,
        start=indices.start,
        end=indices.stop,
        most_bytes=most_bytes,
    )
    return list(map(row_of, rows))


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


def first_superseded(
    db: Connection, user_id: UUID, memory_ids: Collection[str], request_keys: list[bytes]
) -> list[tuple[str, bytes | None, str]]:
    """For each memory with one of these ids or request keys that supersedes any by id:

    its id, its request key, and the first id that it supersedes.
    """
    found = run(
        db,
        """
        SELECT encode(leaf_hash, 'hex'), request_key, supersedes[1] FROM (
            SELECT held.* FROM unnest(CAST(:leaves AS bytea[])) wanted, LATERAL (
                SELECT leaf_hash, request_key, supersedes FROM memories
                WHERE user_id = :user_id AND leaf_hash = wanted LIMIT 1) held
            UNION ALL
            SELECT held.* FROM unnest(CAST(:request_keys AS bytea[])) wanted, LATERAL (
                SELECT leaf_hash, request_key, supersedes FROM memories
                WHERE user_id = :user_id AND request_key = wanted LIMIT 1) held
        ) named WHERE supersedes[1] IS NOT NULL
        """,
        user_id=user_id,
        leaves=list(map(bytes.fromhex, memory_ids)),
        request_keys=request_keys,
    )
    return [(memory_id, key, first) for memory_id, key, first in found]


class LogEnd(NamedTuple):
    length: int = 0
    # The leaf hash and time of the memory that is now at the index that was asked about.
    write: tuple[bytes, datetime] = (b"", datetime.min)
    last_record: int = -1  # the index of the newest erasure record


def read_end(db: Connection, user_id: UUID, index: int) -> LogEnd:
    row = run(
        db,
        """
        SELECT leaf_count, leaf_hash, memories.created_at, coalesce(
            (SELECT max(leaf_index) FROM memories WHERE user_id = :user_id AND is_record), -1)
        FROM users LEFT JOIN memories ON user_id = id AND leaf_index = :index WHERE id = :user_id
        """,
        user_id=user_id,
        index=index,
    ).one_or_none()
    return LogEnd(row[0], (row[1], row[2]), row[3]) if row else LogEnd()
