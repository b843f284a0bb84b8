"""Settle: learn what became of each transaction in flight, and move its batches accordingly."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import structlog
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.anchoring import failure
from moorlog.anchoring.context import Context
from moorlog.anchoring.finalize import count_anchored
from moorlog.anchoring.survey import expect_cluster
from moorlog.chain import reading
from moorlog.chain.gateway import Status
from moorlog.chain.program import UserCommit
from moorlog.chain.transport import RefusedError
from moorlog.proof.tree import Span
from moorlog.store import attempts, backlog, batches, logs, nodes, tallies
from moorlog.store.attempts import Pending
from moorlog.store.batches import Batch
from moorlog.store.encryption import DamageError

log = structlog.get_logger()

_PAGE_SIZE = 256  # as many statuses as one request gives


def settle(context: Context) -> None:
    """Look once at each transaction in flight. This never waits for one."""
    with context.engine.connect() as db:
        began = backlog.now(db)
    while context.may_use_chain():
        with context.engine.begin() as db:
            page = attempts.claim_pending(db, began, _PAGE_SIZE, context.settings.claim_timeout)
        if not page:
            return
        try:
            with context.using_chain():
                _settle_page(context, page)
        finally:
            with context.engine.begin() as db:
                attempts.unclaim(db, [attempt.signature for attempt in page])


def _settle_page(context: Context, page: Sequence[Pending]) -> None:
    unseen = _follow_statuses(context, page, history=False)
    if not unseen:
        return
    expect_cluster(context)  # another cluster would have seen none of them either
    final = context.gateway.position("finalized")
    expired = [each for each in unseen if each.last_valid_block_height < final.block_height]
    with suppress(RefusedError):  # not every node keeps history
        expired = _follow_statuses(context, expired, history=True)
    for attempt in expired:
        _judge_by_accounts(context, attempt, final.absolute_slot)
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
        confirmed: dict[Batch, int | None] = {}
        finalized: dict[Batch, int | None] = {}
        for batch in batches.in_flight(db, landed):
            assert batch.tx_signature is not None
            if batch.tx_signature in final:
                finalized[batch] = landed[batch.tx_signature].slot
            elif batch.state == "submitted":
                confirmed[batch] = landed[batch.tx_signature].slot
        if confirmed or final:
            logs.lock(db, [batch.user_id for batch in (*confirmed, *finalized)])
            batches.land(db, confirmed, "confirmed")
            _finalize(db, final, finalized)


def _finalize(
    db: Connection, signatures: Collection[str], slots: Mapping[Batch, int | None]
) -> None:
    moved = batches.land(db, slots, "finalized")
    closed, fees, rent = attempts.close(db, signatures, "finalized")
    counts = {batch.user_id: batch.to_count for batch in sorted(moved, key=lambda b: b.to_count)}
    spent = {("transactions", "finalized"): closed, ("fees", ""): fees, ("rent", ""): rent}
    count_anchored(db, counts, len(moved), spent)
    if closed:
        log.info("finalized", transactions=closed, batches=len(moved))


def _judge_by_accounts(context: Context, attempt: Pending, min_slot: int) -> None:
    """It can no longer land, and the node has no record of it: the accounts say whether it did."""
    with context.engine.connect() as db:
        carried = batches.in_flight(db, [attempt.signature])
    owners = [Pubkey.from_string(batch.owner) for batch in carried]
    accounts = reading.read_user_commits(
        context.gateway, context.program, owners, "finalized", min_slot
    )
    with context.engine.begin() as db:
        logs.lock(db, [batch.user_id for batch in carried])
        slots: dict[Batch, int | None] = {}
        for batch, account in zip(carried, accounts, strict=True):
            if account and reading.tip_of(account) == batch.tip:
                slots[batch] = account.slot
            elif account and batch.state == "confirmed" and _has_grown_past(db, batch, account):
                slots[batch] = batch.slot
            else:  # dropped, or confirmed on a fork that lost
                batches.send_back(db, batch, expired=True)
        if slots:
            _finalize(db, [attempt.signature], slots)
        else:
            closed, _, _ = attempts.close(db, [attempt.signature], "expired")
            tallies.add(db, {("transactions", "expired"): closed})
            log.warning("transaction_expired", signature=attempt.signature)


def _has_grown_past(db: Connection, batch: Batch, account: UserCommit) -> bool:
    tip = reading.tip_of(account)
    if tip.size <= batch.to_count:
        return False
    try:
        stored = nodes.read(db, {batch.user_id: [Span(0, tip.size)]})[batch.user_id]
        return stored.tip(tip.size) == tip
    except DamageError:
        return False  # `submit` will look closer, and stall the log


def _resend(context: Context, alive: Sequence[Pending]) -> None:
    """The same bytes again: whatever happens to the copies, at most one lands."""
    with context.engine.begin() as db:
        transactions = attempts.take_to_resend(db, [each.signature for each in alive])
    for transaction in transactions:
        with suppress(RefusedError):  # an earlier copy may still land, so only expiry is final
            context.gateway.send(transaction)
