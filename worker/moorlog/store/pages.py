"""Reading as many of a log's memories as fit in a number of bytes."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import fetch, run


class StoredMemory(NamedTuple):
    """With the batch that covers it, if one does. `metadata` is JSON as Postgres spells it."""

    leaf_index: int
    leaf_hash: bytes
    data_key_id: int
    iv: bytes
    ciphertext: bytes
    metadata: str
    created_at: datetime
    batch_id: UUID | None
    batch_state: str | None


def read(
    db: Connection, user_id: UUID, indices: Sequence[int], most_bytes: int
) -> list[StoredMemory]:
    """In the order given, until one is missing, or one after the first does not fit.

    The query is recursive so that it stops there. A running sum would measure all the rest too.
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
