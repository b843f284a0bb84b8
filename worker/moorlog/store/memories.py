"""Appending encrypted memories to logs, and reading them back in ranges."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Self
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.crypto.envelope import Envelope
from moorlog.errors import InputError
from moorlog.proof.leaf import canonical_of_jsonb
from moorlog.proof.tree import Span
from moorlog.store import users
from moorlog.store.database import copy_in, fetch, run, stream

# What a row costs in memory beyond its own bytes. Counting it bounds the rows in a segment too.
ROW_OVERHEAD = 512
# SQL for about the `size_of` a stored row.
ROW_BYTES = f"length(ciphertext) + octet_length(CAST(metadata AS text)) + {ROW_OVERHEAD}"
_JSONB_VERSION = b"\x01"
_COPIED_COLUMNS = {
    "user_id": "uuid",
    "leaf_index": "int8",
    "checksum": "int8",
    "leaf_hash": "bytea",
    "data_key_id": "int8",
    "iv": "bytea",
    "ciphertext": "bytea",
    "metadata": "bytea",  # already JSON, so it skips the driver's encoder
    "request_key": "bytea",
}


def size_of(memory: Envelope) -> int:
    return len(memory.ciphertext) + len(memory.metadata) + ROW_OVERHEAD


class Row(msgspec.Struct, frozen=True, gc=False):
    """A memory in its place."""

    leaf_index: int
    checksum: int
    created_at: datetime
    memory: Envelope

    def is_intact(self, user_id: UUID) -> bool:
        return self.checksum == self.memory.checksum(user_id, self.leaf_index)


class _Append(NamedTuple):
    user_id: UUID
    from_count: int
    to_count: int
    size: int

    @classmethod
    def of(cls, user_id: UUID, start: int, new: Sequence[Envelope]) -> Self:
        return cls(user_id, start, start + len(new), sum(map(size_of, new)))


def append_new(
    db: Connection,
    memories: Mapping[UUID, Sequence[Envelope]],
    on_sent: Callable[[], object] = lambda: None,
) -> int:
    """Append, in order, those memories that their logs don't hold yet. Returns how many.

    `on_sent` is called once, when the work that remains is Postgres's.
    """
    lengths = users.lock(db, memories)
    held = _held(db, memories)
    runs = [
        (user_id, lengths[user_id], new)
        for user_id, offered in memories.items()
        if (new := [memory for memory in offered if memory.leaf_hash not in held])
    ]

    def rows() -> Iterator[tuple[object, ...]]:
        for user_id, start, new in runs:
            for index, each in enumerate(new, start):
                yield user_id, index, each.checksum(user_id, index), *_copied(each)
        on_sent()

    copy_in(db, "memories", _COPIED_COLUMNS, rows())
    if runs:
        _record(db, [_Append.of(*each) for each in runs])
    return sum(len(new) for _, _, new in runs)


def _copied(memory: Envelope) -> tuple[bytes, int, bytes, bytes, bytes, bytes | None]:
    metadata = _JSONB_VERSION + memory.metadata
    return (
        memory.leaf_hash,
        memory.data_key_id,
        memory.iv,
        memory.ciphertext,
        metadata,
        memory.request_key,
    )


def _held(db: Connection, memories: Mapping[UUID, Sequence[Envelope]]) -> set[bytes]:
    found = run(
        db,
        """
        SELECT held.leaf_hash
        FROM unnest(CAST(:user_ids AS uuid[]), CAST(:joined AS bytea[])) log (user_id, joined),
             generate_series(1, length(joined), 32) at,
             LATERAL (SELECT leaf_hash FROM memories WHERE user_id = log.user_id
                      AND leaf_hash = substring(joined FROM at FOR 32) LIMIT 1) held
        """,
        user_ids=list(memories),
        joined=[b"".join(each.leaf_hash for each in log) for log in memories.values()],
    )
    return set(found.scalars())


def _record(db: Connection, appends: Sequence[_Append]) -> None:
    user_ids, from_counts, to_counts, sizes = map(list, zip(*appends, strict=True))
    run(
        db,
        """
        WITH queued AS (
            INSERT INTO appends (user_id, from_count, to_count, size)
            SELECT * FROM unnest(CAST(:user_ids AS uuid[]), CAST(:from_counts AS bigint[]),
                                 CAST(:to_counts AS bigint[]), CAST(:sizes AS bigint[]))
            RETURNING user_id, to_count, size
        )
        UPDATE users SET leaf_count = to_count, stored_bytes = stored_bytes + size FROM queued
        WHERE id = user_id AND id = ANY(CAST(:user_ids AS uuid[]))
        """,
        user_ids=user_ids,
        from_counts=from_counts,
        to_counts=to_counts,
        sizes=sizes,
    )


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
    for number, index, total, created_at, leaf, key_id, iv, sealed, metadata, request in found:
        memory = Envelope(leaf, key_id, iv, sealed, _canonical(metadata), request)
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
    for user_id, index, total, created_at, leaf, key_id, iv, sealed, metadata, request in found:
        memory = Envelope(leaf, key_id, iv, sealed, _canonical(metadata), request)
        yield user_id, Row(index, total, created_at, memory)


def _canonical(stored: str) -> bytes:
    try:
        return canonical_of_jsonb(stored)
    except InputError:
        return stored.encode()  # no writer stores this, so the checksum will say that it is damaged
