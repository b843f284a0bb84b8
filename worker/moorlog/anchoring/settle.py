"""Settle: learn what became of each transaction in flight, and move its batches accordingly."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from moorlog.anchoring import failure
from moorlog.anchoring.backend import backend_of
from moorlog.anchoring.cluster import expect_cluster, is_registry_of
from moorlog.anchoring.context import Context
from moorlog.anchoring.expiry import close_expired
from moorlog.chain.errors import NoAnswerError, RefusedError
from moorlog.chain.gateway import Status
from moorlog.store import attempts, clock, deployment
from moorlog.store.attempts import Pending

_PAGE_SIZE = 256  # as many statuses as one request gives
_SECONDS_TO_RESEND = 5.0


def settle(context: Context, *, sparingly: bool = False) -> None:
    """Look once at each transaction in flight. This never waits for one.

    A caller that comes often asks for it `sparingly`, which lets the back end skip some looks.
    """
    timeout = context.settings.claim_timeout
    with context.engine.begin() as db:
        if not is_registry_of(deployment.read(db), context.program):
            return  # this worker's node may be another cluster's, or gone
        began, ease = clock.now(db), backend_of(db).EASE if sparingly else 0
    while context.may_use_chain():
        with context.engine.begin() as db:
            page = attempts.claim_pending(db, began, _PAGE_SIZE, timeout, ease)
        if not page:
            return
        try:
            with context.using_chain():
                _settle_page(context, page)
                context.clear("rpc_unavailable")
        finally:
            with context.engine.begin() as db:
                attempts.unclaim(db, [attempt.signature for attempt in page])


def _settle_page(context: Context, page: Sequence[Pending]) -> None:
    unseen = _follow_statuses(context, page, history=False)
    if not unseen:
        return
    # Another cluster would have seen none of them either.
    expect_cluster(context.engine, context.gateway, context.program)
    final = context.gateway.position("finalized")
    expired = [each for each in unseen if each.last_valid_block_height < final.block_height]
    with suppress(RefusedError, NoAnswerError):  # not every node can search its history
        expired = _follow_statuses(context, expired, history=True)
    for attempt in expired:
        close_expired(context, attempt, final.absolute_slot)
    _resend(
        context, [each for each in unseen if each.last_valid_block_height >= final.block_height]
    )


def _follow_statuses(context: Context, page: Sequence[Pending], *, history: bool) -> list[Pending]:
    """Act on what the node knows. Returns the attempts that it has not seen."""
    statuses = context.gateway.statuses([each.signature for each in page], history=history)
    unseen, landed = [], {}
    for attempt, status in zip(page, statuses, strict=True):
        if status is None or status.confirmation_status not in ("confirmed", "finalized"):
            unseen.append(attempt)
        elif status.err is None:
            landed[attempt.signature] = status
        else:
            at_fault = failure.culprits(status.err, attempt.batch_ids)
            with context.engine.begin() as db:
                failure.fail(db, attempt.signature, "failed", status.err, at_fault)
    if landed:
        _record_landed(context, landed)
    return unseen


def _record_landed(context: Context, landed: Mapping[str, Status]) -> None:
    final = {each for each, status in landed.items() if status.confirmation_status == "finalized"}
    with context.engine.begin() as db:
        backend = backend_of(db)
        # Finality takes many looks, at most of which there is nothing new to read batches for.
        known = backend.confirmed_slots(db, landed)
        news = final | {each for each, status in landed.items() if status.slot != known[each]}
        slots = {b: landed[str(b.tx_signature)].slot for b in backend.in_flight(db, news)}
        # After a fork, the same transaction can be confirmed again in another slot.
        confirmed = {batch: slot for batch, slot in slots.items() if slot != batch.slot}
        finalized = {batch: slot for batch, slot in slots.items() if batch.tx_signature in final}
        if confirmed or final:
            backend.lock(db, [*confirmed, *finalized])
            backend.confirm(db, confirmed)
            backend.finalize(db, final, finalized)


def _resend(context: Context, alive: Sequence[Pending]) -> None:
    """The same bytes again: whatever happens to the copies, at most one lands."""
    with context.engine.begin() as db:
        due = attempts.due_to_resend(db, [each.signature for each in alive])
    deadline = time.monotonic() + _SECONDS_TO_RESEND
    for signature, transaction in due:
        if time.monotonic() > deadline:
            return  # the node limits sends, and the blockhashes must be looked at again
        with suppress(RefusedError):  # an earlier copy may still land, so only expiry is final
            context.gateway.send(transaction)
        with context.engine.begin() as db:
            attempts.mark_sent(db, [signature])
