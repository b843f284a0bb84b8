"""Making every log unanchored, for a move to another registry. No writer waits for any of it."""

from sqlalchemy import Connection

from moorlog.store import attempts
from moorlog.store.database import run
from moorlog.store.ledger import state
from moorlog.store.planning import prefer_indexes


def count_logs(db: Connection, *, uncommitted: bool) -> int:
    """Those that have a memory. An uncommitted one has no batch on the chain, or on its way."""
    sql = """
        SELECT count(*) FROM users WHERE leaf_count > 0 AND NOT (:uncommitted AND EXISTS (
            SELECT FROM batches WHERE user_id = users.id AND state <> 'sealed'))
    """
    return int(run(db, sql, uncommitted=uncommitted).scalar_one())


def hold_back_sweeps(db: Connection) -> None:
    """Until the caller commits, no batch changes. The locks are taken in the workers' order."""
    state.lock(db)
    run(db, "SELECT count(*) FROM (SELECT FROM logs ORDER BY user_id FOR NO KEY UPDATE) locked")
    run(db, "LOCK ledger_batches, batches IN EXCLUSIVE MODE")


def start_over(db: Connection) -> None:
    """Drop every batch, so that the sweep seals each log from its start.

    What was anchored goes back on the backlog, where `status` and the lag show it. A log that had
    diverged from the old registry has nothing to diverge from in the new one.
    """
    prefer_indexes(db)
    run(
        db,
        """
        INSERT INTO appends (user_id, from_count, to_count, size, archived)
        SELECT user_id, 0, max(to_count), 0, true FROM batches WHERE state = 'finalized'
        GROUP BY user_id ON CONFLICT DO NOTHING;

        DELETE FROM batches;  -- a TRUNCATE would hold up readers
        UPDATE logs SET sealed_count = 0 WHERE sealed_count > 0;
        UPDATE logs SET stall = NULL, stall_reason = NULL WHERE stall = 'diverged';
        """,
    )
    pending = run(db, "SELECT signature FROM attempts WHERE state = 'pending'").scalars().all()
    attempts.close(db, pending, "expired", "its registry was left")


def analyze(db: Connection) -> None:
    run(db, "ANALYZE appends, logs, earlier_batches")
