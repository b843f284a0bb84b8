"""Sealed batches: making them, and handing each to one task at a time until it is submitted.

A task claims a batch by setting its `not_before` a little into the future. A row lock would not
do, since the claim has to last across RPC calls, and no transaction stays open that long.
"""

from collections.abc import Collection, Mapping
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.store.batches import COLUMNS, IS_SEALED, Batch
from moorlog.store.database import IN_SCOPE, fetch, run
from moorlog.store.rows import Rows

# Which logs are ready to be sealed, and which batches to be submitted.
LOG_IS_DUE = """
    sealed_count < folded_count AND stall IS NULL AND (
        SELECT true FROM batches
        WHERE user_id = logs.user_id AND state IN ('sealed', 'submitted')) IS NULL
"""
BATCH_IS_DUE = """
    state = 'sealed' AND not_before <= now()
    AND (SELECT stall FROM logs WHERE user_id = batches.user_id) IS NULL
"""
_AS_CLAIMS = f"""
    SELECT {COLUMNS}, coalesce(previous.slot, 0), previous.state IS NOT DISTINCT FROM 'finalized',
           previous.merkle_root
    FROM b LEFT JOIN LATERAL (
        SELECT slot, state, merkle_root FROM batches
        WHERE user_id = b.user_id AND to_count = b.from_count LIMIT 1
    ) previous ON true
"""


class Claim(msgspec.Struct, frozen=True, gc=False):
    """A sealed batch that one task may submit, and what is known of the batch before it."""

    batch: Batch
    previous_slot: int
    previous_is_final: bool
    previous_root: bytes | None


def seal(db: Connection, limit: int, seconds: float, only: UUID | None) -> list[Claim]:
    """For a page of logs, put the archived leaves that have no batch in a new one, and claim it."""
    rows = fetch(
        db,
        f"""
        WITH due AS (
            SELECT user_id, sealed_count, folded_count, merkle_root FROM logs
            WHERE {LOG_IS_DUE} AND {IN_SCOPE}
            ORDER BY user_id LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED
        ), b AS (
            INSERT INTO batches (user_id, from_count, to_count, merkle_root, not_before)
            SELECT *, now() + make_interval(secs => :seconds) FROM due
            WHERE sealed_count = 0 OR (SELECT true FROM batches
                                       WHERE (user_id, to_count) = (due.user_id, sealed_count))
            ON CONFLICT DO NOTHING RETURNING *
        ), sealed AS (
            UPDATE logs SET sealed_count = to_count FROM b WHERE logs.user_id = b.user_id
        )
        {_AS_CLAIMS}
        UNION ALL SELECT NULL, user_id, {", ".join(["NULL"] * 12)}
        FROM (SELECT user_id FROM due EXCEPT SELECT user_id FROM b) passed_over
        """,
        limit=limit,
        seconds=seconds,
        only=only,
    )
    if passed_over := [row[1] for row in rows if row[0] is None]:
        _stall_untiled(db, passed_over)
    return [Claim(Batch(*row[:-3]), *row[-3:]) for row in rows if row[0]]


def _stall_untiled(db: Connection, locked: list[UUID]) -> None:
    """A statement of its own, since the one that locked these logs may have seen stale batches."""
    run(
        db,
        """
        UPDATE logs SET stall = 'damaged',
                        stall_reason = 'its batches do not end at the leaves that are sealed'
        WHERE user_id = ANY(CAST(:locked AS uuid[])) AND sealed_count <> (
            SELECT coalesce(max(to_count), 0) FROM batches WHERE user_id = logs.user_id)
        """,
        locked=locked,
    )


def claim(db: Connection, limit: int, seconds: float, only: UUID | None) -> list[Claim]:
    """The sealed batches that have waited longest."""
    rows = fetch(
        db,
        f"""
        WITH due AS (
            SELECT user_id, to_count FROM batches
            WHERE {BATCH_IS_DUE} AND {IN_SCOPE}
            ORDER BY not_before LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED
        ), b AS (
            UPDATE batches SET not_before = now() + make_interval(secs => :seconds) FROM due
            WHERE (batches.user_id, batches.to_count) = (due.user_id, due.to_count)
            RETURNING batches.*
        )
        {_AS_CLAIMS}
        """,
        limit=limit,
        seconds=seconds,
        only=only,
    )
    return [Claim(Batch(*batch), slot, is_final, root) for *batch, slot, is_final, root in rows]


def unclaim(db: Connection, claimed: Collection[Batch], delay: float = 0) -> None:
    if not claimed:
        return
    keys = ((batch.user_id, batch.to_count) for batch in claimed)
    these = Rows("these", "user_id uuid, to_count bigint", keys)
    run(
        db,
        f"""
        UPDATE batches b SET not_before = now() + make_interval(secs => :delay) FROM {these}
        WHERE (b.user_id, b.to_count) = (these.user_id, these.to_count) AND {IS_SEALED}
        """,
        delay=delay,
        **these.values,
    )


def postpone(db: Connection, batch: Batch, error: str) -> None:
    """Count a failure against a claimed batch, which then backs off."""
    run(
        db,
        f"""
        UPDATE batches SET failures = failures + 1, last_error = :error,
                           not_before = now() + make_interval(secs => :backoff)
        WHERE user_id = :user_id AND to_count = :to_count AND {IS_SEALED}
        """,
        error=error,
        backoff=batch.backoff,
        user_id=batch.user_id,
        to_count=batch.to_count,
    )


def lost(db: Connection, claimed: Collection[Batch]) -> set[Batch]:
    """Those that another task has taken, or in whose range a restore has put other leaves."""
    rows = ((n, b.user_id, b.from_count, *b.tip) for n, b in enumerate(claimed))
    ours = Rows("ours", "number int, user_id uuid, first bigint, past bigint, root bytea", rows)
    found = run(
        db,
        f"""
        SELECT number FROM {ours}
        WHERE (SELECT {IS_SEALED} AND (from_count, merkle_root) = (first, root)
               FROM batches WHERE user_id = ours.user_id AND to_count = past) IS NOT TRUE
        """,
        **ours.values,
    )
    gone = set(found.scalars())
    return {batch for number, batch in enumerate(claimed) if number in gone}


def submit(db: Connection, signatures: Mapping[Batch, str]) -> None:
    rows = ((batch.user_id, batch.to_count, signature) for batch, signature in signatures.items())
    sent = Rows("sent", "user_id uuid, to_count bigint, signature text", rows)
    run(
        db,
        f"""
        UPDATE batches b SET state = 'submitted', tx_signature = sent.signature FROM {sent}
        WHERE (b.user_id, b.to_count) = (sent.user_id, sent.to_count) AND {IS_SEALED}
        """,
        **sent.values,
    )
