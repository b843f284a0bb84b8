"""Postgres's clock, which is the only one that all workers share."""

from datetime import datetime

from sqlalchemy import Connection

from moorlog.store.batches import LONGEST_BACKOFF
from moorlog.store.database import run


def now(db: Connection) -> datetime:
    moment: datetime = run(db, "SELECT clock_timestamp()").scalar_one()
    return moment


def forget_future(db: Connection, longest_claim: float = 0) -> None:
    """Bring back to the present every time that was stored while the clock was ahead.

    Otherwise the work would wait until the clock really gets there. This reads the whole backlog.
    """
    # The order makes Postgres use the index. The table keeps every page of its longest backlog.
    run(
        db,
        """
        WITH writes AS (
            UPDATE appends SET written_at = now() WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM appends WHERE written_at > clock_timestamp()
                ORDER BY user_id, to_count FOR NO KEY UPDATE SKIP LOCKED))
        ), sealed AS (
            UPDATE batches SET not_before = now(), sealed_at = least(sealed_at, now())
            WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM batches WHERE state = 'sealed' AND (sealed_at > clock_timestamp()
                    OR not_before > clock_timestamp() + make_interval(secs => :longest_wait))
                FOR NO KEY UPDATE SKIP LOCKED))
        ), in_flight AS (
            UPDATE attempts SET not_before = now(), sent_at = least(sent_at, now())
            WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM attempts WHERE state = 'pending' AND (sent_at > clock_timestamp()
                    OR not_before > clock_timestamp() + make_interval(secs => :longest_wait))
                FOR NO KEY UPDATE SKIP LOCKED))
        ), queued AS (
            UPDATE ledger_queue SET queued_at = now() WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM ledger_queue WHERE queued_at > (SELECT clock_timestamp())
                FOR NO KEY UPDATE SKIP LOCKED))
        ), appended AS (
            UPDATE ledger_batches SET not_before = now() WHERE state <> 'finalized'
              AND not_before > clock_timestamp() + make_interval(secs => :longest_wait)
        ), raised AS (
            UPDATE alarms SET since = least(since, now()), seen_at = now(), retry_at = now()
            WHERE seen_at > clock_timestamp()
        ), fallback AS (
            UPDATE deployment SET v1_refused_at = now() WHERE v1_refused_at > clock_timestamp()
        )
        UPDATE tallies SET value = date_part('epoch', now())
        WHERE name IN ('last_audit', 'next_request')
          AND value > date_part('epoch', clock_timestamp()) + :longest_wait
        """,
        longest_wait=max(longest_claim, LONGEST_BACKOFF),
    )
