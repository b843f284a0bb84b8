"""What an audit's findings mean for a move to another registry."""

from sqlalchemy import Connection

from moorlog.store.database import run

# A stall says nothing new, and the other two say nothing against what Postgres holds.
_IN_DOUBT = "SELECT user_id FROM findings WHERE kind NOT IN ('stalled', 'segment', 'key_file')"


def count_missing_logs(db: Connection) -> int:
    """Those that the archive holds, and of which Postgres has no row to stall."""
    sql = f"""
        SELECT count(DISTINCT user_id) FROM ({_IN_DOUBT}) found
        WHERE NOT EXISTS (SELECT FROM logs WHERE user_id = found.user_id)
    """
    return int(run(db, sql).scalar_one())


def stall_logs_in_doubt(db: Connection, reason: str) -> None:
    run(
        db,
        f"""
        UPDATE logs SET stall = 'damaged', stall_reason = :reason
        WHERE stall IS DISTINCT FROM 'damaged' AND user_id IN ({_IN_DOUBT})
        """,
        reason=reason,
    )
