"""The books that are kept when memories become anchored."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store import backlog, batches, tallies

# The upper bounds, in seconds, of the histogram of time from write to finality.
LATENCY_BOUNDS = (1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 300, 900, 3600, 21_600, 86_400)


def count_anchored(
    db: Connection,
    anchored_counts: Mapping[UUID, int],
    finalized: int,
    spent: Mapping[tallies.Key, int] | None = None,
) -> None:
    """End a transaction in which `finalized` batches brought these logs to these counts."""
    amounts: dict[tallies.Key, float] = defaultdict(float)
    if anchored_counts:
        amounts["finalized_batches", ""] = finalized + batches.finalize_earlier(db, anchored_counts)
        for waited in backlog.retire(db, anchored_counts, LATENCY_BOUNDS):
            bound = (*LATENCY_BOUNDS, "+Inf")[waited.bucket]
            amounts["latency_bucket", str(bound)] = waited.leaves
            amounts["latency_sum", ""] += waited.seconds
    tallies.add(db, {**amounts, **(spent or {})})
