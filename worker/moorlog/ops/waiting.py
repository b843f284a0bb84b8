"""Waiting until what has been written so far is anchored, or can't be."""

import time
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import Connection, Engine

from moorlog.errors import MoorlogError
from moorlog.ops.status import read_logs
from moorlog.store import alarms, clock, orders, progress
from moorlog.wording import counted

_POLL_SECONDS = 0.2
_PATIENCE_WITH_OUTAGES = timedelta(seconds=20)
_OUTAGES = ("rpc_unavailable", "archive_unavailable")


def wait_until_anchored(
    engine: Engine,
    only: UUID | None = None,
    *,
    sweep: Callable[[], object] = lambda: None,
    settle: Callable[[], object] = lambda: None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    timeout: float = 120,
    despite: Collection[alarms.Name] = (),
) -> None:
    """Return once all that was written before now is finalized, and the archive is up to date.

    `sweep` and `settle` are called whenever they would help. Raises if a log can't be anchored,
    once the others are; at an alarm that is not in `despite`; and after `timeout` seconds without
    progress.
    """
    with engine.begin() as db:
        clock.forget_future(db)  # or a write dated tomorrow would not count as made so far
        began = clock.now(db)
        left = progress.remaining(db, only, began)
    total, deadline, drained_at = left.leaves, time.monotonic() + timeout, None
    erasures = 0
    sweep()
    while True:
        before = left.leaves, erasures
        with engine.connect() as db:
            left = progress.remaining(db, only, began, drained_at)
            on_progress(total - left.leaves, total)
            erasures, failure = orders.count_waiting(db, only, began)
            if not (left.leaves or left.batches_to_archive or erasures):
                if failure:
                    raise MoorlogError(f"an erasure failed, since {failure}: run `moorlog restore`")
                return _raise_if_stuck(db, left.stuck)
            raise_if_alarmed(db, began, _PATIENCE_WITH_OUTAGES, despite)
            if not left.leaves:
                drained_at = drained_at or clock.now(db)  # later batches are not our concern
        if (left.leaves, erasures) != before:
            deadline = time.monotonic() + timeout
        elif time.monotonic() > deadline:
            raise MoorlogError(
                f"no progress for {timeout:g} s, with {counted(left.leaves)} unanchored: "
                "is a worker running? See `moorlog status`"
            )
        (sweep if left.needs_sweep or not left.leaves else settle)()
        time.sleep(_POLL_SECONDS)


def raise_if_alarmed(
    db: Connection,
    began: datetime,
    patience: timedelta = timedelta(),
    despite: Collection[alarms.Name] = (),
) -> None:
    """Only an alarm raised or renewed since `began` counts: an older one's cause may be gone."""
    for alarm in alarms.read(db):
        lasted = alarm.seen_at - max(alarm.since, began)
        is_lasting = lasted >= (patience if alarm.name in _OUTAGES else timedelta())
        if is_lasting and alarm.name not in (*despite, *alarms.OF_UPKEEP):
            raise MoorlogError(alarm.detail)


def _raise_if_stuck(db: Connection, stuck: list[UUID]) -> None:
    if stuck:
        (first,) = read_logs(db, stuck[:1])
        others = f" (and {len(stuck) - 1:,} more: see `moorlog status`)" if stuck[1:] else ""
        raise MoorlogError(f"the log of {first.owner} is {first.state}: {first.reason}{others}")
