"""One owner's batches, and any stall, as the API shows them."""

from datetime import datetime
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.store import batches
from moorlog.store.database import run
from moorlog.store.logs import Stall


class BatchView(msgspec.Struct, frozen=True, rename="camel"):
    id: UUID
    from_count: int
    to_count: int
    merkle_root: str
    state: str
    tx_signature: str | None
    slot: int | None
    sealed_at: datetime


def read_batches(db: Connection, user_id: UUID, end: int | None, limit: int) -> list[BatchView]:
    """The newest batches, of those within the first `end` memories."""
    rows = run(
        db,
        """
        SELECT id, from_count, to_count, encode(merkle_root, 'hex'), state, tx_signature, slot,
               sealed_at
        FROM batches WHERE user_id = :user_id AND to_count <= :end
        ORDER BY to_count DESC LIMIT :limit
        """,
        user_id=user_id,
        end=2**63 - 1 if end is None else end,
        limit=limit,
    )
    return [BatchView(*row) for row in rows]


def anchored_count(db: Connection, user_id: UUID) -> int:
    found = "SELECT max(to_count) FROM batches WHERE user_id = :id AND state = 'finalized'"
    return run(db, found, id=user_id).scalar() or 0


def stall_of(db: Connection, user_id: UUID, leaf_index: int | None = None) -> Stall | None:
    """Why the log, or one memory in it, is not being anchored.

    A memory whose commit was sent before the stall is not held up by it.
    """
    stall: Stall | None = run(db, "SELECT stall FROM logs WHERE user_id = :id", id=user_id).scalar()
    if stall and leaf_index is not None:
        batch = batches.covering(db, user_id, leaf_index)
        return None if batch and batch.state != "sealed" else stall
    return stall
