"""A transaction that can no longer land, and that the node has no record of: did it land?

The accounts say whether its batches were committed. They don't say by which transaction, and a
signature is recorded on a batch only if it is the one that committed it.
"""

from collections.abc import Mapping
from contextlib import suppress

import structlog
from sqlalchemy import Connection

from moorlog.anchoring.adopt import commits_since
from moorlog.anchoring.context import Context
from moorlog.anchoring.finalize import finalize
from moorlog.chain import reading
from moorlog.chain.errors import NoAnswerError
from moorlog.chain.program import UserCommit
from moorlog.crypto.hashes import owner_of
from moorlog.errors import DamageError
from moorlog.proof.tree import Span, Tip
from moorlog.store import attempts, batches, logs, tallies, tiles
from moorlog.store.batches import Batch

log = structlog.get_logger()


def judge(context: Context, attempt: attempts.Pending, min_slot: int) -> None:
    """`min_slot` is a finalized slot that lies past the transaction's last valid block."""
    signature = attempt.signature
    with context.engine.connect() as db:
        carried = batches.in_flight(db, [signature])
    owners = {
        batch: owner
        for batch in carried
        if (owner := owner_of(batch.user_id, batch.owner)) is not None
    }
    accounts = reading.read_user_commits(
        context.gateway, context.program, list(owners.values()), "finalized", min_slot
    )
    slots: dict[Batch, int | None] = {}
    with context.engine.connect() as db:
        for batch, account in zip(owners, accounts, strict=True):
            if account and reading.tip_of(account) == batch.tip:
                slots[batch] = account.slot
            elif account and batch.state == "confirmed" and _has_grown_past(db, batch, account):
                slots[batch] = batch.slot
    if slots and not _is_committer(context, signature, slots, min_slot):
        slots = {}  # once they are sealed again, `adopt` records what is known

    with context.engine.begin() as db:
        logs.lock(db, [batch.user_id for batch in carried])
        for batch in carried:
            if batch not in slots:  # dropped, or confirmed on a fork that lost
                # A transaction that no node took was not outbid, so its price is not raised.
                batches.send_back(db, batch, outbid=attempt.was_sent)
        if slots:
            finalize(db, [signature], slots)
        else:
            closed, _, _ = attempts.close(db, [signature], "expired")
            tallies.add(db, {("transactions", "expired"): closed})
            log.warning("transaction_expired", signature=signature)


def _has_grown_past(db: Connection, batch: Batch, account: UserCommit) -> bool:
    tip = reading.tip_of(account)
    if tip.size <= batch.to_count:
        return False
    try:
        stored = tiles.read(db, {batch.user_id: [Span(0, tip.size)]})[batch.user_id]
        return stored.tip(tip.size) == tip
    except DamageError:
        return False  # `submit` will look closer, and stall the log


def _is_committer(
    context: Context, signature: str, slots: Mapping[Batch, int | None], min_slot: int
) -> bool:
    """A transaction lands whole or not at all, so one batch's history speaks for all."""
    first = next(iter(slots))
    with suppress(NoAnswerError):  # one log's history must not hold up the page
        for past in commits_since(context, first, min_slot):
            if Tip(past.commit.new_count, past.commit.new_root) == first.tip:
                return past.signature == signature
    with context.engine.connect() as db:
        return not attempts.has_rival(db, signature, [batch.user_id for batch in slots])
