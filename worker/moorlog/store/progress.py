"""How far each log has come, for people who ask or wait."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import IN_SCOPE, AnyRow, run
from moorlog.store.sealing import BATCH_IS_DUE, LOG_IS_DUE

_PATIENCE_WITH_FAILURES = 4


class Remaining(NamedTuple):
    leaves: int
    batches_to_archive: int
    needs_sweep: bool  # and not just a settle
    stuck: list[UUID]  # logs that are stalled, or keep failing, and so are not waited for


def worth_listing(db: Connection, limit: int) -> list[UUID]:
    """Stalled logs first, then failing ones, then those that wait, then any."""
    found = run(
        db,
        """
        (SELECT user_id FROM logs WHERE stall IS NOT NULL LIMIT :limit)
        UNION ALL (SELECT user_id FROM batches WHERE state = 'sealed' AND failures > 0 LIMIT :limit)
        UNION ALL (SELECT DISTINCT user_id FROM appends ORDER BY 1 LIMIT :limit)
        UNION ALL (SELECT id FROM users ORDER BY 1 LIMIT :limit)
        """,
        limit=limit,
    )
    return list(dict.fromkeys(found.scalars()))[:limit]


def read_states(db: Connection, user_ids: list[UUID]) -> Sequence[AnyRow]:
    """Each log's user, owner and length; its last finalized batch; its state, and the reason."""
    return run(
        db,
        """
        SELECT users.id, owner_pubkey, leaf_count, coalesce(final.to_count, 0),
               encode(final.merkle_root, 'hex'), final.tx_signature,
               coalesce(stall, CASE WHEN open.last_error IS NOT NULL THEN 'failing'
                   WHEN final.to_count >= leaf_count OR leaf_count = 0 THEN 'anchored'
                   ELSE 'pending' END),
               coalesce(stall_reason, 'its last commit failed: ' || open.last_error)
        FROM unnest(CAST(:user_ids AS uuid[])) WITH ORDINALITY listed (id, place)
        JOIN users USING (id) JOIN logs ON user_id = id
        LEFT JOIN LATERAL (
            SELECT to_count, merkle_root, tx_signature FROM batches
            WHERE user_id = users.id AND state = 'finalized' ORDER BY to_count DESC LIMIT 1
        ) final ON true
        LEFT JOIN LATERAL (
            SELECT last_error FROM batches
            WHERE user_id = users.id AND state IN ('sealed', 'submitted') LIMIT 1
        ) open ON true
        ORDER BY place
        """,
        user_ids=user_ids,
    ).all()


def remaining(
    db: Connection, only: UUID | None, began: datetime, drained_at: datetime | None = None
) -> Remaining:
    """Of the writes made by `began`, and of the batches sealed by `drained_at`, or by now."""
    row = run(
        db,
        f"""
        WITH stuck AS MATERIALIZED (
            SELECT user_id FROM logs WHERE stall IS NOT NULL AND {IN_SCOPE}
            UNION SELECT user_id FROM batches
            WHERE state = 'sealed' AND failures >= :patience AND not_before > now() AND {IN_SCOPE}
        ), waiting AS (
            SELECT CAST(sum(to_count - from_count) AS bigint) AS leaves,
                   bool_or(NOT archived) AS to_archive
            FROM appends WHERE written_at <= :began AND {IN_SCOPE}
              AND (NOT archived OR user_id NOT IN (SELECT user_id FROM stuck))
        )
        SELECT
            coalesce(leaves, 0),
            (SELECT count(*) FROM batches WHERE state = 'finalized' AND NOT archived AND {IN_SCOPE}
               AND sealed_at <= coalesce(CAST(:drained_at AS timestamptz), now())),
            to_archive IS TRUE
                OR EXISTS (SELECT FROM logs WHERE {LOG_IS_DUE} AND {IN_SCOPE})
                OR EXISTS (SELECT FROM batches WHERE {BATCH_IS_DUE} AND {IN_SCOPE}),
            ARRAY(SELECT user_id FROM stuck)
        FROM waiting
        """,
        only=only,
        began=began,
        drained_at=drained_at,
        patience=_PATIENCE_WITH_FAILURES,
    )
    return Remaining(*row.one())
