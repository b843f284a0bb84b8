"""The books that are kept when memories become anchored."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from uuid import UUID

import structlog
from sqlalchemy import Connection

from moorlog.store import attempts, backlog, batches, tallies
from moorlog.store.batches import Batch

log = structlog.get_logger()

# The upper bounds, in seconds, of the histogram of time from write to finality.
LATENCY_BOUNDS = (1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 300, 900, 3600, 21_600, 86_400)


def finalize(
    db: Connection, signatures: Collection[str], slots: Mapping[Batch, int | None]
) -> None:
    """These transactions are final, and committed these batches in these slots."""
    moved = batches.finalize(db, slots)
    counts = {batch.user_id: batch.to_count for batch in sorted(moved, key=lambda b: b.to_count)}
    spent = close_finalized(db, signatures)
    count_anchored(db, counts, len(moved), spent)
    if closed := spent["transactions", "finalized"]:
        log.info("finalized", transactions=closed, batches=len(moved))


def close_finalized(db: Connection, signatures: Collection[str]) -> dict[tallies.Key, int]:
    closed, fees, rent = attempts.close(db, signatures, "finalized")
    return {("transactions", "finalized"): closed, ("fees", ""): fees, ("rent", ""): rent}


def count_anchored(
    db: Connection,
    anchored_counts: Mapping[UUID, int],
    finalized: int,
    spent: Mapping[tallies.Key, int] | None = None,
) -> None:
    """End a transaction in which `finalized` batches brought these logs to these counts."""
    amounts: dict[tallies.Key, float] = defaultdict(float)
    if anchored_counts:
        amounts["finalized_batches", ""] = finalized
        for waited in backlog.retire(db, anchored_counts, LATENCY_BOUNDS):
            bound = (*LATENCY_BOUNDS, "+Inf")[waited.bucket]
            amounts["latency_bucket", str(bound)] = waited.leaves
            amounts["latency_sum", ""] += waited.seconds
    tallies.add(db, {**amounts, **(spent or {})})
