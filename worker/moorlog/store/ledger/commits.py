"""The ledger's own batches. Each is some checkpoints and one head, and takes one commit.

They have the states of a log's batches, and only the last can be unfinalized. The batches of the
logs that it holds checkpoints of `follow` it, in SQL alone, since there may be millions.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from moorlog.proof.tree import EMPTY_TIP, Tip
from moorlog.store.batches import Batch
from moorlog.store.database import fetch, run
from moorlog.store.ledger.entries import LEDGER_ID
from moorlog.store.sealing import Claim

_COLUMNS = "from_count, to_count, merkle_root, state, tx_signature, slot, failures, expiries"
_IS_OPEN = "state <> 'finalized'"
_IS_THIS = "to_count = :to_count AND merkle_root = :root"
_ENTRIES_AT_ONCE = 20_000


def _first(db: Connection, sql: str, **parameters: Any) -> Batch | None:
    row = run(db, sql, **parameters).first()
    return Batch(UUID(bytes=row.merkle_root.ljust(16)[:16]), LEDGER_ID, "", *row) if row else None


def _select(db: Connection, rest: str, **parameters: Any) -> Batch | None:
    return _first(db, f"SELECT {_COLUMNS} FROM ledger_batches {rest} LIMIT 1", **parameters)


def _move(db: Connection, batch: Batch, start: str, changes: str, **parameters: Any) -> bool:
    """Like every move of a batch, this checks the state that it starts from."""
    sql = f"UPDATE ledger_batches SET {changes} WHERE {_IS_THIS} AND {start}"
    return bool(
        run(db, sql, to_count=batch.to_count, root=batch.merkle_root, **parameters).rowcount
    )


def last(db: Connection) -> Batch | None:
    return _select(db, "ORDER BY to_count DESC")


def last_finalized(db: Connection) -> Batch | None:
    return _select(db, "WHERE state = 'finalized' ORDER BY to_count DESC")


def tip(db: Connection) -> Tip:
    """Of all that is appended, whether or not it is committed."""
    return batch.tip if (batch := last(db)) else EMPTY_TIP


def covering(db: Connection, position: int) -> Batch | None:
    return _select(db, "WHERE to_count > :position ORDER BY to_count", position=position)


def has(db: Connection, ledger: Tip) -> bool:
    """Whether this ledger ever stood at that tip."""
    batch = covering(db, ledger.size - 1)
    return ledger == EMPTY_TIP or (batch is not None and batch.tip == ledger)


def add(db: Connection, from_count: int, ledger: Tip) -> None:
    sql = "INSERT INTO ledger_batches (from_count, to_count, merkle_root) VALUES (:a, :b, :root)"
    run(db, sql, a=from_count, b=ledger.size, root=ledger.root)


def claim(db: Connection, seconds: float) -> list[Claim]:
    """The sealed batch, if there is one and it is due."""
    batch = _first(
        db,
        f"""
        UPDATE ledger_batches SET not_before = now() + make_interval(secs => :seconds)
        WHERE to_count = (SELECT to_count FROM ledger_batches
                          WHERE {_IS_OPEN} AND state = 'sealed' AND not_before <= now()
                          FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING {_COLUMNS}
        """,
        seconds=seconds,
    )
    if batch is None:
        return []
    if (before := last_finalized(db)) is None:
        return [Claim(batch, 0, True, None)]
    return [Claim(batch, before.slot or 0, True, before.merkle_root)]


def unclaim(db: Connection, claimed: Collection[Batch], delay: float = 0) -> None:
    for batch in claimed:
        due = "not_before = now() + make_interval(secs => :delay)"
        _move(db, batch, "state = 'sealed'", due, delay=delay)


def postpone(db: Connection, batch: Batch, error: str) -> None:
    failed = "failures = failures + 1, last_error = :error"
    _move(db, batch, "state = 'sealed'", failed, error=error)
    unclaim(db, [batch], batch.backoff)


def lock(db: Connection, batches: Collection[Batch]) -> None:
    """This guards the batches that follow it, too."""
    for batch in batches:
        sql = "SELECT FROM ledger_batches WHERE to_count = :to_count FOR NO KEY UPDATE"
        run(db, sql, to_count=batch.to_count)


def lost(db: Connection, claimed: Collection[Batch]) -> set[Batch]:
    """Those that another task has taken, or that a restore has dropped."""
    sealed = _select(db, f"WHERE {_IS_OPEN} AND state = 'sealed'")
    return {batch for batch in claimed if not sealed or batch.tip != sealed.tip}


def submit(db: Connection, signatures: Mapping[Batch, str]) -> None:
    """The logs' batches are left to `follow` later, so that they never delay the send."""
    for batch, signature in signatures.items():
        sent = "state = 'submitted', tx_signature = :signature"
        _move(db, batch, "state = 'sealed'", sent, signature=signature)


def in_flight(db: Connection, signatures: Collection[str]) -> list[Batch]:
    batch = _select(db, f"WHERE {_IS_OPEN}")
    return [batch] if batch and batch.tx_signature in signatures else []


def confirmed_slots(db: Connection, signatures: Collection[str]) -> dict[str, int | None]:
    known = {str(batch.tx_signature): batch.slot for batch in in_flight(db, signatures)}
    return {signature: known.get(signature) for signature in signatures}


def confirm(db: Connection, slots: Mapping[Batch, int]) -> None:
    for batch, slot in slots.items():
        if land(db, batch, "confirmed", batch.tx_signature, slot):
            follow(db, batch)


def land(db: Connection, batch: Batch, state: str, signature: str | None, slot: int | None) -> bool:
    return _move(
        db,
        batch,
        f"{_IS_OPEN} AND tx_signature IS NOT DISTINCT FROM :before",
        "state = :state, tx_signature = :signature, slot = :slot, last_error = NULL",
        before=batch.tx_signature,
        state=state,
        signature=signature,
        slot=slot,
    )


def send_back(
    db: Connection, batch: Batch, *, outbid: bool = False, error: str | None = None
) -> None:
    """Make it `sealed` again. Its entries stay: the same ones are committed next time."""
    if _move(
        db,
        batch,
        f"{_IS_OPEN} AND tx_signature = :signature",
        """state = 'sealed', tx_signature = NULL, slot = NULL, expiries = expiries + :expiries,
           failures = failures + :failures, last_error = coalesce(:error, last_error),
           not_before = now() + make_interval(secs => :backoff * (0.5 + random() / 2))""",
        signature=batch.tx_signature,
        expiries=int(outbid),
        failures=int(error is not None),
        error=error,
        backoff=batch.backoff if error else 0,
    ):
        follow(db, batch)


def follow(db: Connection, batch: Batch) -> None:
    for _ in following(db, batch):
        pass


def following(db: Connection, batch: Batch) -> Iterator[dict[UUID, int]]:
    """Give its logs' batches the state that it has now. The caller has locked it.

    Yields, a page at a time, the logs whose batches that finalized, and their lengths.
    """
    for start in range(batch.from_count, batch.to_count, _ENTRIES_AT_ONCE):
        # As a join, this could be planned as a scan of all batches.
        rows = fetch(
            db,
            """
            WITH moved AS (
                UPDATE batches b
                SET (state, tx_signature, slot, failures, last_error, not_before) = (
                    SELECT state, tx_signature, slot, failures, last_error, not_before
                    FROM ledger_batches WHERE to_count = :size)
                WHERE ctid = ANY(ARRAY(
                    SELECT (SELECT ctid FROM batches
                            WHERE (user_id, to_count) = (e.user_id, e.to_count)
                              AND merkle_root = substring(entry FROM 42)
                              AND (state = 'finalized') = (SELECT false))
                    FROM ledger_entries e WHERE position >= :start AND position < :end))
                RETURNING user_id, to_count, state)
            SELECT user_id, to_count FROM moved WHERE state = 'finalized'
            """,
            size=batch.to_count,
            start=start,
            end=min(start + _ENTRIES_AT_ONCE, batch.to_count),
        )
        yield dict(rows)
