"""Memories that are beyond repair: naming them, and setting them aside if the operator says so."""

from collections.abc import Collection, Mapping
from uuid import UUID

from sqlalchemy import Connection

from moorlog.audit.desk import IN_PAGE
from moorlog.store.database import run
from moorlog.store.logs import Stall

# A `users.leaf_count` further than this beyond every row is itself what was damaged.
_LONGEST_LOST_TAIL = 10_000


def add_gaps(db: Connection, fixed: Mapping[UUID, int]) -> None:
    """Indices past the committed branch that were given out, and that nothing is left of."""
    run(
        db,
        """
        WITH spans AS (
            SELECT user_id, size, CASE WHEN leaf_count - reached BETWEEN 0 AND :longest
                                       THEN leaf_count ELSE reached END AS past
            FROM unnest(CAST(:page AS uuid[]), CAST(:sizes AS bigint[])) fixed (user_id, size)
            JOIN users ON id = user_id
            LEFT JOIN (SELECT user_id, max(leaf_index) AS last FROM claims GROUP BY 1) claimed
            USING (user_id), greatest(last + 1, size) reached
        )
        INSERT INTO losses SELECT *, NULL, false, 'is in neither Postgres nor the archive' FROM (
            SELECT user_id, generate_series(size, past - 1) FROM spans
            EXCEPT SELECT user_id, leaf_index FROM offers
            EXCEPT SELECT user_id, leaf_index FROM losses
        ) gaps
        """,
        page=list(fixed),
        sizes=list(fixed.values()),
        longest=_LONGEST_LOST_TAIL,
    )


def explain(
    db: Connection, sizes: Mapping[UUID, int], proved: Collection[UUID], own: Mapping[UUID, int]
) -> dict[UUID, tuple[Stall, str]]:
    """Why each log that can't be anchored further can't be. `sizes` are those of the chain.

    The `proved` lead to the chain's tip. Those in `own` lead to an earlier commit of that size.
    """
    first = run(
        db,
        """
        SELECT DISTINCT ON (user_id) user_id, leaf_index, reason,
               count(*) OVER (PARTITION BY user_id)
        FROM losses ORDER BY user_id, leaf_index
        """,
    )
    named = {
        user_id: f"memory {index} {reason}" + (f"; {count - 1} more are lost" if count > 1 else "")
        for user_id, index, reason, count in first
    }
    reasons: dict[UUID, tuple[Stall, str]] = {}
    for user_id, size in sizes.items():
        kind: Stall = "damaged"
        if user_id in own and user_id not in named:
            kind = "diverged"
            reason = (
                f"the chain's root of {size} leaves comes from no memories that Postgres or the "
                f"archive holds; {own[user_id]} memories are anchored. Something else has "
                "committed with the authority's key, or the archive has lost its newest segments"
            )
        elif user_id not in proved:
            cause = f" ({named[user_id]})" if user_id in named else ""
            reason = (
                f"what Postgres and the archive hold does not lead to the chain's root of {size} "
                f"leaves{cause}: bring back the missing objects, and restore again"
            )
        elif user_id in named:
            reason = (
                f"{named[user_id]}. That was never anchored: "
                "`moorlog restore --set-aside` lets the log go on without it"
            )
        else:
            continue
        reasons[user_id] = kind, reason
    return reasons


def set_aside(db: Connection, page: Collection[UUID]) -> None:
    """Keep what is left of each, since the rewrite will take its row out of the log."""
    run(
        db,
        f"""
        WITH gone AS (DELETE FROM losses WHERE {IN_PAGE} RETURNING *), reported AS (
            INSERT INTO moves (user_id, leaf_hash, from_index)
            SELECT user_id, leaf_hash, leaf_index FROM gone ORDER BY user_id, leaf_index
        )
        INSERT INTO set_aside (user_id, leaf_hash, contents)
        SELECT user_id, leaf_hash, CASE WHEN is_stored
            THEN (SELECT to_jsonb(m) FROM memories m
                  WHERE (m.user_id, m.leaf_index) = (gone.user_id, gone.leaf_index))
            ELSE (SELECT to_jsonb(c) - 'id' - 'run' FROM copies c
                  WHERE (c.user_id, c.leaf_index, c.leaf_hash)
                      = (gone.user_id, gone.leaf_index, gone.leaf_hash) LIMIT 1) END
        FROM gone WHERE leaf_hash IS NOT NULL
        """,
        page=list(page),
    )
