"""Attempts: signed transactions. Each is stored before it is sent, and its row is kept for a week.

While an attempt is pending, `not_before` says when a task may next look at it, and a task
claims it by moving that time forward. Once it is closed, `not_before` is when it was closed.
`sent_at` is when a node last took it, or the epoch if none ever has.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.rows import Rows

# `failed` landed and paid its fee; `refused` was turned away by the node, and paid nothing.
Outcome = Literal["finalized", "failed", "refused", "expired"]

_RESEND_AFTER = 2.0
_LONGEST_REST = 3.0


class Attempt(NamedTuple):
    signature: str
    transaction: bytes
    last_valid_block_height: int
    batch_ids: list[UUID | None]  # for each instruction, so that a failure names its batch
    payer: str
    fee: int
    rent: int


class Pending(NamedTuple):
    signature: str
    last_valid_block_height: int
    batch_ids: list[UUID | None]
    was_sent: bool  # whether any node has taken it


def add(db: Connection, attempts: Sequence[Attempt], claim_seconds: float) -> set[str]:
    """Store attempts, claimed by the task that is about to send them. Returns those stored.

    Signing is deterministic, so signing the same batches again within one block gives the same
    signature. If the earlier attempt was refused, its row is used again.
    """
    if not attempts:
        return set()
    # Each one's batch ids go as text, since the rows of an array can't differ in length.
    rows = ((*a[:3], msgspec.json.encode(a.batch_ids).decode(), *a[4:]) for a in attempts)
    columns = "signature text, transaction bytea, height bigint, batch_ids text, payer text"
    signed = Rows("signed", f"{columns}, fee bigint, rent bigint", rows)
    stored = run(
        db,
        f"""
        INSERT INTO attempts (signature, transaction, last_valid_block_height, batch_ids, payer,
                              fee, rent, sent_at, not_before)
        SELECT signature, transaction, height, CAST(translate(batch_ids, '[]', '{{}}') AS uuid[]),
               payer, fee, rent, 'epoch', now() + make_interval(secs => :seconds)
        FROM {signed} ON CONFLICT (signature) DO UPDATE
        SET state = 'pending', error = NULL, transaction = excluded.transaction,
            sent_at = excluded.sent_at, not_before = excluded.not_before
        WHERE attempts.state = 'refused'
        RETURNING signature
        """,
        seconds=claim_seconds,
        **signed.values,
    )
    return set(stored.scalars())


def claim_pending(
    db: Connection, due_by: datetime, limit: int, seconds: float, ease: float = 0
) -> list[Pending]:
    """After a look, an attempt rests for the share `ease` of its age, up to a few seconds."""
    rows = run(
        db,
        f"""
        UPDATE attempts SET not_before = now() + make_interval(secs => :seconds)
        WHERE signature = ANY(ARRAY(
            SELECT signature FROM attempts WHERE state = 'pending' AND not_before <= :due_by
              AND not_before + least((not_before - signed_at) * :ease,
                                     make_interval(secs => {_LONGEST_REST})) <= :due_by
            ORDER BY not_before LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING signature, last_valid_block_height, batch_ids, sent_at > 'epoch'
        """,
        due_by=due_by,
        ease=float(ease),
        limit=limit,
        seconds=seconds,
    )
    return [Pending(*row) for row in rows.all()]


def unclaim(db: Connection, signatures: Collection[str], sent: Collection[str] = ()) -> None:
    """Let other tasks look at these attempts. `sent` are those that a node has just taken."""
    run(
        db,
        """
        UPDATE attempts SET not_before = now(),
            sent_at = CASE WHEN signature = ANY(CAST(:sent AS text[])) THEN now() ELSE sent_at END
        WHERE signature = ANY(CAST(:signatures AS text[])) AND state = 'pending'
        """,
        signatures=list(signatures),
        sent=list(sent),
    )


def any_pending(db: Connection) -> bool:
    return bool(run(db, "SELECT true FROM attempts WHERE state = 'pending' LIMIT 1").scalar())


def due_to_resend(db: Connection, signatures: Collection[str]) -> list[tuple[str, bytes]]:
    """The signatures and bytes of attempts that no node has taken lately, unsent first."""
    due = run(
        db,
        """
        SELECT signature, transaction FROM attempts
        WHERE signature = ANY(CAST(:signatures AS text[])) AND state = 'pending'
          AND sent_at < now() - make_interval(secs => :seconds)
        ORDER BY sent_at, signed_at
        """,
        signatures=list(signatures),
        seconds=_RESEND_AFTER,
    )
    return [(row.signature, row.transaction) for row in due]


def mark_sent(db: Connection, signatures: Collection[str]) -> None:
    run(
        db,
        "UPDATE attempts SET sent_at = now() WHERE signature = ANY(CAST(:signatures AS text[]))",
        signatures=list(signatures),
    )


def has_rival(db: Connection, signature: str, user_ids: Collection[UUID]) -> bool:
    """Whether another transaction may have committed one of this one's batches.

    A rival carries one of the same batches, and was not known to be dead when this one was signed.
    A refusal is no such knowledge, since a node can report one wrongly. No rival is older than the
    oldest unanchored write to these users' logs, which keeps the search short.
    """
    found = run(
        db,
        """
        SELECT true FROM attempts this JOIN attempts rival ON rival.batch_ids && this.batch_ids
        WHERE this.signature = :signature AND rival.signature <> :signature
          AND (rival.state IN ('pending', 'refused') OR rival.not_before > this.signed_at)
          AND rival.signed_at >= (
              SELECT min(written_at) FROM appends WHERE user_id = ANY(CAST(:user_ids AS uuid[])))
        LIMIT 1
        """,
        signature=signature,
        user_ids=list(user_ids),
    )
    return bool(found.scalar())


def daily_spending(db: Connection) -> float:
    """In lamports, over the last day. A younger deployment's is scaled up to a day."""
    spent, days = run(
        db,
        """
        SELECT coalesce(sum(fee + CASE state WHEN 'finalized' THEN rent ELSE 0 END), 0),
               date_part('epoch', now() - (SELECT min(signed_at) FROM attempts)) / 86400
        FROM attempts WHERE signed_at > now() - interval '1 day'
          AND state IN ('finalized', 'failed')
        """,
    ).one()
    return float(int(spent) / min(max(days or 0, 1 / 24), 1))


def close(
    db: Connection, signatures: Collection[str], outcome: Outcome, error: str | None = None
) -> tuple[int, int, int]:
    """Give attempts their outcome. Returns how many, and the sums of their fees and their rent.

    An attempt stays pending while any batch still waits on it. One that was closed as refused can
    be closed again as finalized, if it turns out to have landed after all.
    """
    if not signatures:
        return 0, 0, 0
    count, fees, rent = run(
        db,
        """
        WITH closed AS (
            UPDATE attempts
            SET state = :outcome, error = :error, transaction = NULL, not_before = now()
            WHERE signature = ANY(CAST(:signatures AS text[]))
              AND (state = 'pending' OR state = 'refused' AND :outcome = 'finalized')
              AND (SELECT true FROM batches WHERE tx_signature = attempts.signature
                   AND state IN ('submitted', 'confirmed') LIMIT 1) IS NULL
            RETURNING fee, rent
        )
        SELECT count(*), coalesce(sum(fee), 0), coalesce(sum(rent), 0) FROM closed
        """,
        signatures=list(signatures),
        outcome=outcome,
        error=error,
    ).one()
    return count, int(fees), int(rent)


def prune(db: Connection) -> int:
    """Delete those that were closed a week ago, and before any that is pending was signed."""
    pruned = run(
        db,
        """
        DELETE FROM attempts WHERE state <> 'pending' AND signed_at < now() - interval '7 days'
          AND not_before < least(now() - interval '7 days',
                                 (SELECT min(signed_at) FROM attempts WHERE state = 'pending'))
        """,
    )
    return pruned.rowcount
