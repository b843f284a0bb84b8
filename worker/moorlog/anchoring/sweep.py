"""The sweep: from new leaves to finalized batches.

Each step claims a page of work in Postgres, does it, and records it there. So a sweep can die at
any line, run twice, or run beside any number of others.
"""

from collections.abc import Callable
from uuid import UUID

from moorlog.anchoring.archive import archive
from moorlog.anchoring.context import Context, MovedError
from moorlog.anchoring.erase import erase
from moorlog.anchoring.seal import seal
from moorlog.anchoring.settle import settle
from moorlog.anchoring.submit import submit
from moorlog.store import clock, tallies


def sweep(
    context: Context,
    only: UUID | None = None,
    *,
    settles: bool = True,
    call_for_help: Callable[[], object] = lambda: None,
) -> bool:
    """Move on a page of changed logs, or `only` one. Returns whether more is ready right now."""
    if settles:
        with context.engine.begin() as db:
            clock.forget_future(db, context.settings.claim_timeout)
    more_to_archive = archive(context, only)  # check new memories, copy them out, hash them
    if more_to_archive:
        call_for_help()
    more_to_erase = erase(context, only)  # destroy the archive's keys of erased memories
    if settles:
        settle(context)  # learn what became of earlier transactions, which frees their logs
    try:
        claims = seal(context, only)  # one new batch for each log that has grown
        more_to_submit = submit(context, claims)  # prove, pack, sign, store, send
    except MovedError:
        return True
    with context.engine.begin() as db:
        tallies.put(db, {("last_sweep", ""): clock.now(db).timestamp()})
    return more_to_archive or more_to_erase or more_to_submit
