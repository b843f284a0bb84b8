"""Batches, and the moves between their states.

    sealed ──▶ submitted ──▶ confirmed ──▶ finalized
       ▲───────────┴─────────────┘ send_back

Every move checks the state that it starts from, so making one twice changes nothing. Callers hold
`logs.lock` on the batches' logs, except where a function says that it claims. The moves up to
`submitted` are in `sealing`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.proof.tree import Tip
from moorlog.store.database import fetch, run
from moorlog.store.rows import Rows

State = Literal["sealed", "submitted", "confirmed", "finalized"]

LONGEST_BACKOFF = 300

# Conditions on a batch's state, for statements that look batches up by key. The sub-selects hide
# the state from the planner. Nearly all batches are finalized, so given any other state it would
# expect no rows, and would scan all that have that state once for each key.
IS_SEALED = "state = (SELECT 'sealed')"
_IS_UNFINALIZED = "(state = 'finalized') = (SELECT false)"


class Batch(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    id: UUID
    user_id: UUID
    owner: str
    from_count: int
    to_count: int
    merkle_root: bytes
    state: State
    tx_signature: str | None
    slot: int | None
    failures: int
    expiries: int

    @property
    def tip(self) -> Tip:
        return Tip(self.to_count, self.merkle_root)

    @property
    def backoff(self) -> int:
        """The most seconds to wait after its next failure."""
        return min(1 << self.failures, LONGEST_BACKOFF)


COLUMNS = """
    b.id, b.user_id, (SELECT owner_pubkey FROM users WHERE id = b.user_id), b.from_count,
    b.to_count, b.merkle_root, b.state, b.tx_signature, b.slot, b.failures, b.expiries
"""


class Finalized(msgspec.Struct, frozen=True):
    """The signature is None only if the commit was found after every node had forgotten it."""

    user_id: UUID
    from_count: int
    to_count: int
    merkle_root: bytes
    tx_signature: str | None
    slot: int | None

    @property
    def tip(self) -> Tip:
        return Tip(self.to_count, self.merkle_root)


def in_flight(db: Connection, signatures: Collection[str]) -> list[Batch]:
    """The batches that wait on these transactions."""
    rows = fetch(
        db,
        f"""
        SELECT {COLUMNS} FROM batches b
        WHERE tx_signature = ANY(CAST(:signatures AS text[]))
          AND state IN ('submitted', 'confirmed')
        """,
        signatures=list(signatures),
    )
    return [Batch(*row) for row in rows]


def confirmed_slots(db: Connection, signatures: Collection[str]) -> dict[str, int | None]:
    """The slot on record for each transaction. Its batches move together, so one speaks for all."""
    rows = fetch(
        db,
        """
        SELECT signature, (SELECT slot FROM batches WHERE tx_signature = signature
                           AND state IN ('submitted', 'confirmed') LIMIT 1)
        FROM unnest(CAST(:signatures AS text[])) signature
        """,
        signatures=list(signatures),
    )
    return dict(rows)


def confirm(db: Connection, slots: Mapping[Batch, int]) -> None:
    _land(db, slots, "confirmed", "true")


def finalize(db: Connection, slots: Mapping[Batch, int | None]) -> list[Batch]:
    """Returns those that moved. A batch waits until its log's earlier batches are finalized.

    Its commit does show that theirs landed. But after a fork it does not show in which transaction
    or slot, and those must be recorded too.
    """
    is_next = """
        (SELECT state FROM batches earlier
         WHERE earlier.user_id = b.user_id AND earlier.to_count < b.to_count
           AND (state = 'finalized' OR tx_signature <> ALL(CAST(:landed_signature AS text[])))
         ORDER BY to_count DESC LIMIT 1) IS DISTINCT FROM 'confirmed'
    """
    return _land(db, slots, "finalized", is_next)


def _land(
    db: Connection, slots: Mapping[Batch, int | None], state: State, condition: str
) -> list[Batch]:
    if not slots:
        return []
    rows = ((batch.user_id, batch.to_count, batch.tx_signature, at) for batch, at in slots.items())
    landed = Rows("landed", "user_id uuid, to_count bigint, signature text, slot bigint", rows)
    moved = run(
        db,
        f"""
        UPDATE batches b SET state = :state, slot = landed.slot, last_error = NULL FROM {landed}
        WHERE (b.user_id, b.to_count) = (landed.user_id, landed.to_count)
          AND tx_signature = signature AND {_IS_UNFINALIZED} AND {condition}
        RETURNING id
        """,
        state=state,
        **landed.values,
    )
    ids = set(moved.scalars())
    return [batch for batch in slots if batch.id in ids]


def send_back(
    db: Connection, batch: Batch, *, outbid: bool = False, error: str | None = None
) -> None:
    """Make a batch `sealed` again. With an `error`, it backs off before its next attempt."""
    keys = {"user_id": batch.user_id, "to_count": batch.to_count, "signature": batch.tx_signature}
    this_batch = """
        user_id = :user_id AND to_count = :to_count AND tx_signature = :signature
        AND state IN ('submitted', 'confirmed')
    """
    if run(db, f"SELECT true FROM batches WHERE {this_batch}", **keys).scalar():
        unseal_from(db, batch.user_id, batch.to_count)
        run(
            db,
            f"""
            UPDATE batches SET state = 'sealed', tx_signature = NULL, slot = NULL,
                expiries = expiries + :expiries, failures = failures + :failures,
                last_error = coalesce(:error, last_error),
                not_before = now() + make_interval(secs => :backoff * (0.5 + random() / 2))
            WHERE {this_batch}
            """,
            expiries=int(outbid),
            failures=int(error is not None),
            error=error,
            backoff=batch.backoff if error else 0,
            **keys,
        )


def unseal_from(db: Connection, user_id: UUID, count: int) -> None:
    """Drop the batch that starts at `count`, and its successors. Their leaves are sealed anew."""
    run(
        db,
        """
        WITH dropped AS (DELETE FROM batches WHERE user_id = :user_id AND to_count > :count)
        UPDATE logs SET sealed_count = :count WHERE user_id = :user_id
        """,
        user_id=user_id,
        count=count,
    )


def add_known(db: Connection, known: Iterable[Sequence[object]]) -> None:
    """Record batches that the chain or the archive knows of, right after their logs' last ones.

    Each has a value for each of `columns`.
    """
    columns = """user_id uuid, from_count bigint, to_count bigint, merkle_root bytea, state text,
                 tx_signature text, slot bigint, archived boolean"""
    rows = Rows("known", columns, known)
    run(
        db,
        f"""
        WITH added AS (
            INSERT INTO batches
                (user_id, from_count, to_count, merkle_root, state, tx_signature, slot, archived)
            SELECT * FROM {rows} RETURNING user_id, to_count
        )
        UPDATE logs SET sealed_count = last.to_count
        FROM (SELECT user_id, max(to_count) AS to_count FROM added GROUP BY user_id) last
        WHERE logs.user_id = last.user_id
        """,
        **rows.values,
    )


def take_unarchived(db: Connection, limit: int) -> list[Finalized]:
    """Claim finalized batches for the archive. The caller commits only once they are there."""
    rows = run(
        db,
        """
        UPDATE batches b SET archived = true FROM (
            SELECT user_id, to_count FROM batches WHERE state = 'finalized' AND NOT archived
            ORDER BY user_id LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED
        ) due WHERE (b.user_id, b.to_count) = (due.user_id, due.to_count)
        RETURNING b.user_id, from_count, b.to_count, merkle_root, tx_signature, slot
        """,
        limit=limit,
    )
    return [Finalized(*row) for row in rows.all()]


def count_finalized(db: Connection) -> int:
    return int(run(db, "SELECT count(*) FROM batches WHERE state = 'finalized'").scalar_one())


def covering(db: Connection, user_id: UUID, leaf_index: int) -> Batch | None:
    row = run(
        db,
        f"""
        SELECT {COLUMNS} FROM batches b WHERE user_id = :user_id AND to_count > :leaf_index
        ORDER BY to_count LIMIT 1
        """,
        user_id=user_id,
        leaf_index=leaf_index,
    ).first()
    return Batch(*row) if row else None


def last_finalized(db: Connection, user_id: UUID) -> Batch | None:
    row = run(
        db,
        f"""
        SELECT {COLUMNS} FROM batches b WHERE user_id = :user_id AND state = 'finalized'
        ORDER BY to_count DESC LIMIT 1
        """,
        user_id=user_id,
    ).first()
    return Batch(*row) if row else None
