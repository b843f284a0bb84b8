"""Signed transactions. Each is stored before it is sent, and its signature is kept for good."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql

from moorlog.store import tables
from moorlog.store.database import run

# `failed` landed and paid its fee; `refused` was turned away by the node, and paid nothing.
Outcome = Literal["finalized", "failed", "refused", "expired"]

_RESEND_AFTER = 2.0


class Attempt(NamedTuple):
    signature: str
    transaction: bytes
    last_valid_block_height: int
    batch_ids: list[UUID | None]
    payer: str
    fee: int
    rent: int


class Pending(NamedTuple):
    signature: str
    last_valid_block_height: int
    batch_ids: list[UUID | None]


def add(db: Connection, attempts: Sequence[Attempt], claim_seconds: float) -> set[str]:
    """Store attempts, claimed by the task that is about to send them. Returns those stored.

    Signing is deterministic, so a retry within one block can repeat a refused attempt exactly.
    """
    if not attempts:
        return set()
    stored = run(db, "SELECT now() + make_interval(secs => :seconds)", seconds=claim_seconds)
    again = {"state": "pending", "error": None, "not_before": stored.scalar_one()}
    insert = postgresql.insert(tables.attempts)
    statement = insert.on_conflict_do_update(
        index_elements=["signature"],
        set_={name: insert.excluded[name] for name in [*again, "transaction"]},
        where=tables.attempts.c.state == "refused",
    ).returning(tables.attempts.c.signature)
    return set(db.execute(statement, [each._asdict() | again for each in attempts]).scalars())


def claim_pending(db: Connection, due_by: datetime, limit: int, seconds: float) -> list[Pending]:
    rows = run(
        db,
        """
        UPDATE attempts SET not_before = now() + make_interval(secs => :seconds)
        WHERE signature = ANY(ARRAY(
            SELECT signature FROM attempts WHERE state = 'pending' AND not_before <= :due_by
            ORDER BY not_before LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING signature, last_valid_block_height, batch_ids
        """,
        due_by=due_by,
        limit=limit,
        seconds=seconds,
    )
    return [Pending(*row) for row in rows.all()]


def unclaim(db: Connection, signatures: Collection[str]) -> None:
    run(
        db,
        """
        UPDATE attempts SET not_before = now()
        WHERE signature = ANY(CAST(:signatures AS text[])) AND state = 'pending'
        """,
        signatures=list(signatures),
    )


def take_to_resend(db: Connection, signatures: Collection[str]) -> list[bytes]:
    """The bytes of those attempts that were last sent a while ago."""
    due = run(
        db,
        """
        UPDATE attempts SET sent_at = now()
        WHERE signature = ANY(CAST(:signatures AS text[])) AND state = 'pending'
          AND sent_at < now() - make_interval(secs => :seconds)
        RETURNING transaction
        """,
        signatures=list(signatures),
        seconds=_RESEND_AFTER,
    )
    return list(due.scalars())


def close(
    db: Connection, signatures: Collection[str], outcome: Outcome, error: str | None = None
) -> tuple[int, int, int]:
    """Returns how many were still pending, and the sums of their fees and of their rent."""
    count, fees, rent = run(
        db,
        """
        WITH closed AS (
            UPDATE attempts SET state = :outcome, error = :error, transaction = NULL
            WHERE signature = ANY(CAST(:signatures AS text[])) AND state = 'pending'
            RETURNING fee, rent
        )
        SELECT count(*), coalesce(sum(fee), 0), coalesce(sum(rent), 0) FROM closed
        """,
        signatures=list(signatures),
        outcome=outcome,
        error=error,
    ).one()
    return count, int(fees), int(rent)
