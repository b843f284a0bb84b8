"""What is written but not yet anchored. Each query costs O(backlog), however many logs are idle."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.logs import appends_up_to_counts


class Backlog(NamedTuple):
    leaves: int
    logs: int
    lag_seconds: float
    seconds_ahead: float  # of the newest write, if the clock has been set back since


class Waited(NamedTuple):
    """Memories that were anchored within one bucket of the histogram."""

    bucket: int
    leaves: int
    seconds: float


def measure(db: Connection) -> Backlog:
    leaves, logs, lag, ahead = run(
        db,
        """
        SELECT coalesce(sum(leaves), 0), count(*),
               greatest(date_part('epoch', clock_timestamp() - min(oldest)), 0),
               greatest(date_part('epoch', max(newest) - clock_timestamp()), 0)
        FROM (SELECT sum(to_count - from_count) AS leaves, min(written_at) AS oldest,
                     max(written_at) AS newest
              FROM appends GROUP BY user_id) each_log
        """,
    ).one()
    return Backlog(int(leaves), logs, lag, ahead)


def open_batches(db: Connection) -> dict[str, int]:
    sealed, in_flight, confirmed = run(
        db,
        """
        SELECT (SELECT count(*) FROM batches WHERE state = 'sealed'),
               (SELECT count(*) FROM batches WHERE state IN ('submitted', 'confirmed')),
               (SELECT count(*) FROM batches WHERE state = 'confirmed')
        """,
    ).one()
    return {"sealed": sealed, "submitted": in_flight - confirmed, "confirmed": confirmed}


def waits_for_payer(db: Connection) -> bool:
    """Whether a batch that `payer_empty` held up is still to be submitted."""
    found = run(
        db,
        """
        SELECT true FROM alarms WHERE name = 'payer_empty' AND (
            SELECT true FROM batches
            WHERE state = 'sealed' AND sealed_at <= seen_at
              AND (failures = 0 OR not_before <= now())
              AND (SELECT stall FROM logs WHERE user_id = batches.user_id) IS NULL
            LIMIT 1)
        """,
    )
    return bool(found.scalar())


def stalled_logs(db: Connection) -> dict[str, int]:
    rows = run(db, "SELECT stall, count(*) AS logs FROM logs WHERE stall IS NOT NULL GROUP BY 1")
    return {"diverged": 0, "damaged": 0} | {row.stall: row.logs for row in rows}


def retire(
    db: Connection, anchored_counts: Mapping[UUID, int], bounds: Sequence[float]
) -> list[Waited]:
    """Take anchored writes off the backlog, and say how long they waited, by histogram bucket."""
    rows = run(
        db,
        f"""
        WITH retired AS (
            DELETE FROM appends WHERE {appends_up_to_counts("archived")}
            RETURNING to_count - from_count AS leaves,
                      greatest(date_part('epoch', clock_timestamp() - written_at), 0) AS seconds
        )
        SELECT width_bucket(seconds, CAST(:bounds AS float8[])), CAST(sum(leaves) AS bigint),
               sum(seconds * leaves)
        FROM retired GROUP BY 1
        """,
        user_ids=list(anchored_counts),
        counts=list(anchored_counts.values()),
        bounds=[float(bound) for bound in bounds],
    )
    return [Waited(*row) for row in rows]
